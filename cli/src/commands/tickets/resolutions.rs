//! Reads resolutions from the flags of `tickets resolve`, or from a JSON Lines file with the same keys.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use skillet_proto::v1::{ResolveTicketRequest, StepOutput, resolve_ticket_request::Resolution};
use skillet_skill::{Code, Problem, Retry, text};

use crate::{args::Resolve, commands::arguments::json_text};

const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    #[serde(alias = "ticket_id", alias = "invocation_id", alias = "request_id")]
    id: String,
    #[serde(default, deserialize_with = "as_written")]
    output: Option<String>,
    step: Option<String>,
    #[serde(default)]
    whole_call: bool,
    fail: Option<String>,
    #[serde(default)]
    rerun: bool,
    note: Option<String>,
}

impl Resolve {
    /// The request that the flags make, without its ticket.
    pub(super) fn request(&self) -> Result<ResolveTicketRequest, Problem> {
        let line = Line {
            id: String::new(),
            output: self.output.as_deref().map(json_text).transpose()?,
            step: self.step.clone(),
            whole_call: self.whole_call,
            fail: self.fail.clone(),
            rerun: self.rerun,
            note: None,
        };
        line.into_request(&self.note).map_err(|why| invalid(why.into()))
    }
}

/// Reads a request from each line. Its `ticket_id` is the line's id, which can be a call's. `note` is the default note.
pub(super) fn read_file(path: &Path, note: &str) -> Result<Vec<ResolveTicketRequest>, Problem> {
    let refuse = |why: String| invalid(format!("{} {why}.", path.display()));
    let source: io::Result<Box<dyn Read>> = if path == "-" {
        Ok(Box::new(io::stdin()))
    } else {
        File::open(path).map(|file| Box::new(file) as _)
    };
    let mut bytes = Vec::new();
    let read = source.and_then(|source| source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| refuse(format!("cannot be read: {error}")))? as u64 > MAX_FILE_BYTES {
        return Err(refuse(format!("is over the limit of {}", text::size(MAX_FILE_BYTES))));
    }
    let text = text::decode(&bytes).map_err(|why| refuse(why.to_string()))?;
    let parse = |(index, line): (usize, &str)| {
        let in_line = |why: &str| refuse(format!("has an error in line {}: {why}", index + 1));
        let line: Line = serde_json::from_str(line)
            .map_err(|error| in_line(&error.to_string().replace(" at line 1 column", " at column")))?;
        line.into_request(note).map_err(in_line)
    };
    text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).map(parse).collect()
}

impl Line {
    fn into_request(self, default_note: &str) -> Result<ResolveTicketRequest, &'static str> {
        let Self { id, output, step, whole_call, fail, rerun, note } = self;
        let resolution = match (output, fail, rerun) {
            (Some(output_json), None, false) => match (step, whole_call) {
                (None, false) => Resolution::OutputJson(output_json),
                (None, true) => Resolution::WholeOutputJson(output_json),
                (Some(path), false) => Resolution::StepOutput(StepOutput { path, output_json }),
                (Some(_), true) => return Err("it has both `step` and `whole_call`"),
            },
            (None, ..) if step.is_some() || whole_call => {
                return Err("`step` and `whole_call` need an `output`");
            }
            (None, Some(message), false) => Resolution::Fail(message),
            (None, None, true) => Resolution::Rerun(()),
            _ => return Err("it must have exactly one of `output`, `fail` and `rerun`"),
        };
        let note = note.unwrap_or_else(|| default_note.into());
        Ok(ResolveTicketRequest { ticket_id: id, resolution: Some(resolution), note })
    }
}

/// Keeps the digits of numbers, and takes `null` as an output like any other.
fn as_written<'de, D: Deserializer<'de>>(value: D) -> Result<Option<String>, D::Error> {
    Box::<RawValue>::deserialize(value).map(|json| Some(json.get().into()))
}

fn invalid(message: String) -> Problem {
    Problem::new(Code::REQUEST_INVALID, message, "Correct that. No ticket was resolved.", Retry::SameId)
}

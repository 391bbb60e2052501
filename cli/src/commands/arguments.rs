//! Gathers a call's arguments from flags and files.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use itertools::Itertools;
use serde_json::Value;
use skillet_skill::{Code, Problem, Retry, arguments::RawArguments, json, limits, text};

use super::transfers::FileStore;
use crate::args::Arguments;

impl Arguments {
    /// Returns the arguments as JSON text, after uploading the files among them. With no files the text is passed on as
    /// typed, for the router to repair.
    pub async fn text(&self, store: FileStore<'_>) -> Result<String, Problem> {
        let typed = json_text(&self.args)?;
        if self.file.is_empty() && self.upload.is_empty() {
            return Ok(typed);
        }
        let mut arguments = RawArguments::parse(&typed)?.into_value();
        let uploaded = self.upload.iter().map(|(name, _)| name).unique().collect_vec();
        let given =
            json::fields(&arguments).map(|(name, _)| name).chain(self.file.iter().map(|(name, _)| name));
        if let Some(name) = given.chain(uploaded.iter().copied()).duplicates().next() {
            let message = format!("The argument `{name}` is given more than once.");
            let fix = "Give each name with only one of --args, --file and --upload.";
            return Err(Problem::new(Code::PARAM_INVALID, message, fix, Retry::SameId));
        }
        for (name, path) in &self.file {
            arguments[name] = Value::String(read(path)?);
        }
        for name in uploaded {
            let paths =
                self.upload.iter().filter(|(own, _)| own == name).map(|(_, path)| &**path).collect_vec();
            arguments[name] = store.upload_all(&paths).await?;
        }
        Ok(arguments.to_string())
    }
}

/// Returns the flag's value, or the text of a file for `@FILE`, or of stdin for `-`.
pub fn json_text(flag: &str) -> Result<String, Problem> {
    match flag.strip_prefix('@').or((flag == "-").then_some(flag)) {
        Some(path) => read(Path::new(path)),
        None => Ok(flag.into()),
    }
}

fn read(path: &Path) -> Result<String, Problem> {
    let refuse =
        |code, why: String, fix| Problem::new(code, format!("{} {why}.", path.display()), fix, Retry::SameId);
    // The file may be UTF-16, in which ASCII text takes twice the bytes.
    let max_bytes = 2 * limits::ARGUMENT_BYTES;
    let source: io::Result<Box<dyn Read>> = if path == "-" {
        Ok(Box::new(io::stdin()))
    } else {
        File::open(path).map(|file| Box::new(file) as _)
    };
    let mut bytes = Vec::new();
    source.and_then(|source| source.take(max_bytes as u64 + 1).read_to_end(&mut bytes)).map_err(|error| {
        refuse(Code::PARAM_INVALID, format!("cannot be read: {error}"), "Check the path.")
    })?;
    if bytes.len() > max_bytes {
        let why = format!("is over the limit of {} on arguments", text::size(limits::ARGUMENT_BYTES as u64));
        return Err(refuse(Code::REQUEST_TOO_LARGE, why, "Split it over several calls."));
    }
    let decoded = text::decode(&bytes).map(Into::into);
    decoded.map_err(|why| refuse(Code::PARAM_INVALID, why.to_string(), "Save it as UTF-8."))
}

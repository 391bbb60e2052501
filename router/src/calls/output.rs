//! Reads a finished call's output: all of it in pages of bytes, or the part that a path selects.

use skillet_engine::{InvocationId, Record, StoredOutput};
use skillet_isolate::skills as isolated;
use skillet_skill::{Code, Problem, Retry, limits, select::Selection};
use skillet_store::Error;

use super::{Calls, call_not_found};
use crate::{access::Caller, problems::invalid};

const DEFAULT_PAGE_BYTES: u32 = 256 << 10;
/// A page ends before a character that would not fit, so it must have room for the longest character.
const MIN_PAGE_BYTES: u32 = 4;
const MAX_PAGE_BYTES: u32 = 1 << 20;

/// Part of an output's text.
pub struct OutputPage {
    pub text: String,
    pub next_offset: Option<u64>,
    pub total_bytes: u64,
}

/// Which part of an output to select.
pub struct OutputQuery<'a> {
    pub path: &'a str,
    /// How many of the selected items, keys or characters to skip.
    pub offset: u64,
    /// In bytes. 0 stands for the default.
    pub limit: u32,
    /// Hides the calls of all other sessions, for a caller that lets a model name the call.
    pub session_id: Option<&'a str>,
}

impl Calls {
    /// Reads up to `limit` bytes of a call's whole output. A `limit` of 0 stands for the default.
    pub async fn read_output(
        &self,
        caller: &Caller,
        id: &InvocationId,
        offset: u64,
        limit: u32,
    ) -> Result<OutputPage, Problem> {
        let record = self.find(caller, id).await?.record;
        let total_bytes = total_bytes(output_of(&record)?);
        let bad_offset = || {
            let message = format!(
                "The offset {offset} is not at a character of this output, which has {total_bytes} bytes."
            );
            invalid(message, "Use 0, or the next_offset of the page before.")
        };
        if offset > total_bytes {
            return Err(bad_offset());
        }
        let bytes = self.read_bytes(&record, offset, page_bytes(limit).into()).await?;
        let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()).to_owned();
        match bytes.first() {
            // This byte continues a UTF-8 character.
            Some(0x80..0xC0) => return Err(bad_offset()),
            Some(_) if text.is_empty() => return Err(damaged(id)),
            _ => {}
        }
        let end = offset + text.len() as u64;
        Ok(OutputPage { text, next_offset: (end < total_bytes).then_some(end), total_bytes })
    }

    /// Returns a page of what the query selects, and the size of the whole output in bytes.
    pub async fn select_output(
        &self,
        caller: &Caller,
        id: &InvocationId,
        OutputQuery { path, offset, limit, session_id }: OutputQuery<'_>,
    ) -> Result<(Selection, u64), Problem> {
        if path.len() > limits::PATH_BYTES {
            let message =
                format!("The path is {} bytes, over the limit of {}.", path.len(), limits::PATH_BYTES);
            return Err(Problem::new(Code::REQUEST_TOO_LARGE, message, "Use a shorter one.", Retry::SameId));
        }
        let record = self.find(caller, id).await?.record;
        if session_id.is_some() && session_id != record.call.session_id.as_deref() {
            return Err(call_not_found());
        }
        let total_bytes = total_bytes(output_of(&record)?);
        let whole = async {
            String::from_utf8(self.read_bytes(&record, 0, total_bytes).await?).map_err(|_| damaged(id))
        };
        let selection =
            isolated::select(&caller.name, whole, path, offset, page_bytes(limit) as usize).await?;
        Ok((selection, total_bytes))
    }

    /// `offset` must be within the output.
    async fn read_bytes(&self, record: &Record, offset: u64, length: u64) -> Result<Vec<u8>, Problem> {
        let output = output_of(record)?;
        Ok(match &output.shortened {
            Some(shortened) => {
                self.store.blobs.read_output(&record.call, shortened.whole, offset, length).await?.into()
            }
            None => {
                let rest = &output.json.as_str().as_bytes()[offset as usize..];
                rest[..rest.len().min(length as usize)].to_vec()
            }
        })
    }
}

fn output_of(record: &Record) -> Result<&StoredOutput, Problem> {
    record.outcome().and_then(|outcome| outcome.ending.output()).ok_or_else(|| {
        let message = "The call has not succeeded, so it has no output.";
        let fix = "Get the invocation: wait if it is still going, and read its problem if it has ended.";
        Problem::new(Code::NO_OUTPUT, message, fix, Retry::SameId)
    })
}

fn total_bytes(output: &StoredOutput) -> u64 {
    output.shortened.as_ref().map_or(output.json.as_str().len() as u64, |shortened| shortened.whole.bytes)
}

fn page_bytes(limit: u32) -> u32 {
    if limit == 0 { DEFAULT_PAGE_BYTES } else { limit.clamp(MIN_PAGE_BYTES, MAX_PAGE_BYTES) }
}

fn damaged(id: &InvocationId) -> Problem {
    Error::Damaged(format!("the output of {id}")).into()
}

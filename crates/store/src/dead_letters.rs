//! Jobs that were taken out of the queue because no worker could run them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_engine::{InvocationId, Record};
use skillet_skill::{Digest, Name, text::clip};

use crate::{
    Error, layout,
    stream::{Stream, decode, encode},
};

const FORMAT: u32 = 1;
const PREFIX: &str = "dl_";
const KEPT_CHARS: usize = 1000;

#[derive(Clone)]
pub struct DeadLetters {
    stream: Stream,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeadLetter {
    format: u32,
    pub id: String,
    pub at: Timestamp,
    pub pool: Name,
    pub cause: Cause,
    pub detail: String,
    pub invocation: Option<InvocationId>,
    /// The start of the job as it was queued.
    pub payload: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Corrupt,
    KillsWorkers,
}

impl DeadLetter {
    /// Letters with the same `origin` are stored once.
    pub(crate) fn new(
        origin: &str,
        pool: Name,
        cause: Cause,
        detail: String,
        invocation: Option<InvocationId>,
        payload: &[u8],
    ) -> Self {
        Self {
            format: FORMAT,
            id: format!("{PREFIX}{}", &Digest::of(origin.as_bytes()).to_string()[..16]),
            at: Timestamp::now(),
            pool,
            cause,
            detail: clip(&detail, KEPT_CHARS).into(),
            invocation,
            payload: clip(&String::from_utf8_lossy(payload), KEPT_CHARS).into(),
        }
    }

    /// The dead letter of a call that was ended because its workers kept dying.
    pub fn of_crash_loop(Record { call, crashes, .. }: &Record) -> Self {
        let detail = format!(
            "{crashes} workers in turn were lost while running {}@{}",
            call.pin.name, call.pin.version
        );
        Self::new(
            &call.acceptance,
            call.pin.pool.clone(),
            Cause::KillsWorkers,
            detail,
            Some(call.id.clone()),
            b"",
        )
    }
}

impl DeadLetters {
    pub(crate) fn new(stream: Stream) -> Self {
        Self { stream }
    }

    pub async fn add(&self, letter: &DeadLetter) -> Result<(), Error> {
        let message = encode(letter).expected_last_subject_sequence(0);
        self.stream.write(format!("{}.{}", layout::DEAD, letter.id), message).await.map(drop)
    }

    /// The first dead letter after `position`, with its own position.
    pub async fn next(&self, position: u64) -> Result<Option<(u64, Result<DeadLetter, Error>)>, Error> {
        let message = self.stream.next(">", position).await?;
        Ok(message.map(|message| (message.sequence, decode(&message.subject, &message.payload, FORMAT))))
    }

    pub async fn count(&self) -> Result<u64, Error> {
        Ok(self.stream.state().await?.messages)
    }

    /// Removes one dead letter, or with `None` all of them. Returns how many were removed.
    pub async fn discard(&self, id: Option<&str>) -> Result<u64, Error> {
        let is_an_id = |id: &str| {
            id.strip_prefix(PREFIX).is_some_and(|rest| rest.bytes().all(|b| b.is_ascii_hexdigit()))
        };
        if id.is_some_and(|id| id.len() > 32 || !is_an_id(id)) {
            return Ok(0);
        }
        self.stream.remove_matching(format!("{}.{}", layout::DEAD, id.unwrap_or(">"))).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_and_written_unchanged() {
        let stored = include_str!("../formats/dead-letter-1.json").trim();
        let letter: DeadLetter = decode("s", stored.as_bytes(), FORMAT).unwrap();
        assert_eq!(serde_json::to_string(&letter).unwrap(), stored);
    }
}

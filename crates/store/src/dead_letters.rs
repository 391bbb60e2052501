//! Jobs that were taken out of the queue because no worker could run them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_engine::{InvocationId, Pin, Record};
use skillet_skill::{Digest, Name, text::clip};

use crate::{
    Result,
    stream::{Stream, document},
};

const FORMAT: u32 = 1;
const PREFIX: &str = "dl_";
const KEPT_CHARS: usize = 1000;

#[derive(Clone)]
pub struct DeadLetters(pub(crate) Stream);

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

#[derive(Clone, Copy, Debug, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    Corrupt,
    KillsWorkers,
}

impl DeadLetter {
    /// Letters with the same `origin` are stored once.
    pub(crate) fn new(origin: &str, pool: &Name, cause: Cause, detail: &str, payload: &[u8]) -> Self {
        Self {
            format: FORMAT,
            id: format!("{PREFIX}{}", &Digest::of(origin.as_bytes()).to_string()[..16]),
            at: Timestamp::now(),
            pool: pool.clone(),
            cause,
            detail: clip(detail, KEPT_CHARS).into(),
            invocation: None,
            payload: clip(&String::from_utf8_lossy(payload), KEPT_CHARS).into(),
        }
    }

    /// The dead letter of a call that was ended because its workers kept dying.
    pub fn of_crash_loop(Record { call, crashes, .. }: &Record) -> Self {
        let Pin { name, version, pool, .. } = &call.pin;
        let detail = format!("{crashes} workers in turn were lost while running {name}@{version}");
        let letter = Self::new(&call.acceptance, pool, Cause::KillsWorkers, &detail, b"");
        Self { invocation: Some(call.id.clone()), ..letter }
    }
}

impl DeadLetters {
    pub async fn add(&self, letter: &DeadLetter) -> Result<()> {
        self.0.put_if(&letter.id, letter, 0).await.map(drop)
    }

    /// The first dead letter after `position`, with its own position.
    pub async fn next(&self, position: u64) -> Result<Option<(u64, Result<DeadLetter>)>> {
        let message = self.0.log.next(">", position).await?;
        Ok(message.map(|message| (message.sequence, document(&message, FORMAT))))
    }

    pub async fn count(&self) -> Result<u64> {
        Ok(self.0.log.state().await?.messages)
    }

    /// Removes one dead letter, or with `None` all of them. Returns how many were removed.
    pub async fn discard(&self, id: Option<&str>) -> Result<u64> {
        let is_hex = |digits: &str| digits.bytes().all(|b| b.is_ascii_hexdigit());
        if id.is_some_and(|id| id.len() > 32 || !id.strip_prefix(PREFIX).is_some_and(is_hex)) {
            return Ok(0);
        }
        self.0.log.remove_matching(self.0.subject(id.unwrap_or(">"))).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stream::decode;

    #[test]
    fn format_1_is_read_and_written_unchanged() {
        let stored = include_str!("../formats/dead-letter-1.json").trim();
        let letter: DeadLetter = decode("s", stored.as_bytes(), FORMAT).unwrap();
        assert_eq!(serde_json::to_string(&letter).unwrap(), stored);
    }
}

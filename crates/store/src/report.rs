//! What JetStream says of a stream. The client's own type leaves out the server's time.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use serde::Deserialize;

use crate::room::Quota;

#[derive(Deserialize)]
pub(crate) struct Report {
    pub created: Timestamp,
    pub config: Config,
    pub state: State,
    /// The server's clock.
    ts: Timestamp,
    /// This process's clock, just before the question and just after the answer.
    #[serde(skip)]
    pub asked_between: (Timestamp, Timestamp),
}

#[derive(Deserialize)]
pub(crate) struct Config {
    max_bytes: i64,
    pub num_replicas: u64,
}

#[derive(Deserialize)]
pub(crate) struct State {
    pub bytes: u64,
    #[serde(default)]
    subjects: HashMap<String, u64>,
}

impl Report {
    /// Of a subject that the report was asked for.
    pub fn count(&self, subject: &str) -> u64 {
        self.state.subjects.get(subject).copied().unwrap_or(0)
    }

    pub fn quota(&self) -> Option<Quota> {
        let limit = u64::try_from(self.config.max_bytes).ok().filter(|limit| *limit > 0)?;
        Some(Quota { used: self.state.bytes, limit })
    }

    /// How far the two clocks differ at the least, so a slow answer shows no skew.
    pub fn clock_skew(&self) -> Duration {
        let (before, after) = self.asked_between;
        let skew = before.duration_since(self.ts).max(self.ts.duration_since(after));
        skew.try_into().unwrap_or_default()
    }
}

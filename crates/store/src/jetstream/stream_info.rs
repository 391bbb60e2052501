//! JetStream's description of a stream. The client's own type leaves out the server's time.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct StreamInfo {
    pub created: Timestamp,
    pub config: Config,
    pub state: State,
    /// The server's clock.
    ts: Timestamp,
    /// This process's clock, just before the request and just after the reply.
    #[serde(skip)]
    pub asked_between: (Timestamp, Timestamp),
}

#[derive(Deserialize)]
pub(super) struct Config {
    max_bytes: i64,
    pub num_replicas: u64,
}

#[derive(Deserialize)]
pub(super) struct State {
    pub bytes: u64,
    #[serde(default)]
    subjects: HashMap<String, u64>,
}

/// A limit on storage, and how much of it is used.
#[derive(Clone, Copy)]
pub(super) struct Quota {
    pub used: u64,
    pub limit: u64,
}

impl StreamInfo {
    /// The number of messages of a subject that the request asked about.
    pub fn count(&self, subject: &str) -> u64 {
        self.state.subjects.get(subject).copied().unwrap_or(0)
    }

    pub fn quota(&self) -> Option<Quota> {
        let limit = u64::try_from(self.config.max_bytes).ok().filter(|limit| *limit > 0)?;
        Some(Quota { used: self.state.bytes, limit })
    }

    /// A lower bound on the difference between the two clocks, so that a slow reply shows no skew.
    pub fn clock_skew(&self) -> Duration {
        let (before, after) = self.asked_between;
        let skew = before.duration_since(self.ts).max(self.ts.duration_since(after));
        skew.try_into().unwrap_or_default()
    }
}

//! The idempotency key of a guest whose work is verified by asking a server about that key.
//!
//! The key of a guest's write is normally derived from the write's content, which the verifying skill cannot know. So
//! the first write gets the run's own key. An answer about that key says nothing of a write under another, so such a
//! write is logged first, and a doubt then goes to a person.

use std::sync::{Arc, OnceLock};

use http::HeaderValue;

use crate::WriteLog;

const OTHER_KEY: &str = "another key";

pub(crate) struct SoleKey {
    log: Arc<dyn WriteLog>,
    step: String,
    run_key: String,
    /// The key that the first write would otherwise have had, by which a repeat of that write is recognised.
    first_write: OnceLock<String>,
}

impl SoleKey {
    pub fn new(log: Arc<dyn WriteLog>, step: &str, run_key: &str) -> Self {
        Self { log, step: step.into(), run_key: run_key.into(), first_write: OnceLock::new() }
    }

    pub fn in_place_of(&self, derived: String) -> String {
        if *self.first_write.get_or_init(|| derived.clone()) == derived {
            self.run_key.clone()
        } else {
            derived
        }
    }

    pub async fn before_sending(&self, key: &HeaderValue) {
        if *key != self.run_key && !self.log.add(&self.step, OTHER_KEY).await {
            // A worker that has lost its lease drops the run, so the request only has to wait.
            std::future::pending().await
        }
    }
}

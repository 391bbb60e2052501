//! Tells the routers which skills have succeeded recently. Routing uses that to break ties.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use skillet_skill::Name;
use skillet_store::Feedback;
use tokio::time::Instant;

/// A skill's success is stored at most this often, so that a busy skill costs almost no extra writes.
const INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct RecentSuccesses {
    feedback: Feedback,
    last_stored: Mutex<HashMap<Name, Instant>>,
}

impl RecentSuccesses {
    pub fn new(feedback: Feedback) -> Self {
        Self { feedback, last_stored: Mutex::default() }
    }

    pub fn record(&self, skill: &Name) {
        let mut last_stored = self.last_stored.lock();
        if last_stored.get(skill).is_none_or(|at| at.elapsed() >= INTERVAL) {
            last_stored.insert(skill.clone(), Instant::now());
            let skill = skill.clone();
            let feedback = self.feedback.clone();
            tokio::spawn(async move { feedback.note_success(skill).await });
        }
    }
}

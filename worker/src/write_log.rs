//! Where a call's HTTP writes are remembered between attempts: in its record, or in memory for a local run.

use std::collections::HashMap;

use async_trait::async_trait;
use parking_lot::Mutex;
use skillet_sandbox::WriteLog;
use skillet_skill::limits;

use crate::journal::Claimed;

#[derive(Default)]
pub(crate) struct InMemory(Mutex<HashMap<String, Vec<String>>>);

#[async_trait]
impl WriteLog for Claimed {
    fn entries(&self, step: &str) -> Vec<String> {
        self.read(|record| record.writes.get(step).cloned().unwrap_or_default())
    }

    async fn add(&self, step: &str, entry: &str) -> bool {
        let stored = self.change(|record, claim| record.log_write(claim, step, entry)).await;
        stored.is_ok_and(|record| record.is_some_and(|record| record.is_held_by(&self.claim)))
    }

    async fn remove(&self, step: &str, entry: &str) {
        // An entry that stays can only make a later attempt more careful.
        let _ = self.change(|record, claim| record.forget_write(claim, step, entry)).await;
    }
}

#[async_trait]
impl WriteLog for InMemory {
    fn entries(&self, step: &str) -> Vec<String> {
        self.0.lock().get(step).cloned().unwrap_or_default()
    }

    async fn add(&self, step: &str, entry: &str) -> bool {
        let mut steps = self.0.lock();
        let entries = steps.entry(step.into()).or_default();
        entries.push(entry.into());
        entries.truncate(limits::LOGGED_WRITES);
        true
    }

    async fn remove(&self, step: &str, entry: &str) {
        self.0.lock().entry(step.into()).or_default().retain(|logged| logged != entry);
    }
}

//! Runs a case's attempts until the call ends, with the journal and the write log in memory.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;
use skillet_engine::{
    Attempt, AttemptOutcome, Ending, Host, Interrupted, InvocationId, Journal, Progress, ReadError,
};
use skillet_sandbox::WriteLog;
use skillet_skill::{FileRef, JsonText, limits};

use super::fixtures::Fixtures;
use crate::executors::{AttemptContext, Capabilities, LoadedPlan, MeteredAttempt};

pub(super) struct CaseRun {
    pub ending: Ending,
    /// Present when the ending holds only a shortened form of the output.
    pub whole_output: Option<JsonText>,
    pub progress: Progress,
    pub logs: String,
    /// Whether the call failed where a worker would have opened a ticket.
    pub needs_human: bool,
}

/// With fixtures, the pauses between retries are skipped and only counted.
pub(super) async fn run_to_end(
    capabilities: &Arc<Capabilities>,
    skills: &LoadedPlan,
    fixtures: Option<&Fixtures>,
    id: &InvocationId,
    arguments: &JsonText,
) -> anyhow::Result<CaseRun> {
    let journal = Arc::new(MemoryJournal::default());
    let mut so_far = Progress::default();
    let mut number = 0;
    loop {
        number += 1;
        let context = AttemptContext {
            fixtures,
            write_log: Some(journal.clone()),
            ..AttemptContext::new(capabilities, skills, id)
        };
        let attempt = Attempt { number, ..context.first_attempt(arguments, &*journal) };
        let report = attempt.run(so_far).await.map_err(|_| anyhow::anyhow!("the run was interrupted"))?;
        let now = context.now();
        let MeteredAttempt { outcome, progress, meter } = context.finish(report);
        let needs_human = matches!(outcome, AttemptOutcome::NeedsHuman(_));
        let (ending, whole_output) = match outcome {
            AttemptOutcome::Ended { ending, whole_output } => (*ending, whole_output),
            AttemptOutcome::NeedsHuman(cause) => {
                let message = format!("{} With a server, this would open a ticket.", cause.message);
                (Ending::Failed(cause.saying(message)), None)
            }
            AttemptOutcome::RetryAt(due) => {
                let pause = due.duration_since(now).try_into().unwrap_or_default();
                match fixtures {
                    Some(fixtures) => fixtures.mocks.skip(pause),
                    None => tokio::time::sleep(pause).await,
                }
                so_far = progress;
                continue;
            }
        };
        return Ok(CaseRun { ending, whole_output, progress, logs: meter.logs, needs_human });
    }
}

#[derive(Default)]
struct MemoryJournal {
    blobs: Mutex<HashMap<FileRef, JsonText>>,
    /// The write log of each step.
    writes: Mutex<HashMap<String, Vec<String>>>,
}

#[async_trait]
impl Journal for MemoryJournal {
    async fn save(&self, _: &Progress) -> Result<(), Interrupted> {
        Ok(())
    }

    async fn put(&self, file: FileRef, output: &JsonText) -> Result<(), Interrupted> {
        self.blobs.lock().insert(file, output.clone());
        Ok(())
    }

    async fn get(&self, file: FileRef) -> Result<Vec<u8>, ReadError> {
        self.blobs.lock().get(&file).map(|output| output.as_str().into()).ok_or(ReadError::Interrupted)
    }
}

#[async_trait]
impl WriteLog for MemoryJournal {
    fn entries(&self, step: &str) -> Vec<String> {
        self.writes.lock().get(step).cloned().unwrap_or_default()
    }

    async fn add(&self, step: &str, entry: &str) -> bool {
        let mut writes = self.writes.lock();
        let entries = writes.entry(step.into()).or_default();
        entries.push(entry.into());
        entries.truncate(limits::LOGGED_WRITES);
        true
    }

    async fn remove(&self, step: &str, entry: &str) {
        self.writes.lock().entry(step.into()).or_default().retain(|logged| logged != entry);
    }
}

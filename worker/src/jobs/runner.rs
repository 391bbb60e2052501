//! Runs single attempts on the guest threads, for jobs and for the fast path.

use std::{collections::HashMap, sync::Arc, time::Duration};

use metrics::{Histogram, histogram};
use parking_lot::Mutex;
use skillet_engine::{Ending, Interrupted, InvocationId, Outcome, Record, Usage};
use skillet_skill::Name;
use skillet_store::Keyring;
use tokio::time::Instant;

use super::{admission::Assignment, claimed::ClaimedCall, tokens::CallTokens};
use crate::executors::{AttemptContext, CallFiles, Capabilities, Guards, LoadedPlan, Meter, MeteredAttempt};

/// A skill's success is stored at most this often, so that a busy skill costs almost no extra writes.
const SUCCESS_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) struct AttemptRunner {
    capabilities: Arc<Capabilities>,
    keyring: Keyring,
    /// When each skill's success was last stored.
    successes: Mutex<HashMap<Name, Instant>>,
    pub(super) guards: Guards,
    pub(super) queue_waits: Histogram,
}

impl AttemptRunner {
    pub fn new(capabilities: Arc<Capabilities>, keyring: Keyring, guards: Guards, pool: &Name) -> Self {
        let queue_waits = histogram!("skillet_queue_wait_seconds", "pool" => pool.to_string());
        Self { capabilities, keyring, successes: Mutex::default(), guards, queue_waits }
    }

    pub(super) fn context<'a>(
        &'a self,
        skills: &'a LoadedPlan,
        id: &'a InvocationId,
        caller: &'a str,
    ) -> AttemptContext<'a> {
        let context = AttemptContext::new(&self.capabilities, skills, id);
        AttemptContext { caller, guards: Some(&self.guards), ..context }
    }

    /// Builds the outcome of a call that has ended.
    pub fn conclude(&self, skill: &Name, ending: Ending, meter: Meter, queue_wait: Duration) -> Outcome {
        if matches!(ending, Ending::Succeeded { .. }) {
            self.report_success(skill);
        }
        let usage = Usage { queue_wait_micros: queue_wait.as_micros() as u64, ..meter.usage };
        Outcome {
            ending,
            finished_at: self.guards.store.now(),
            usage: Some(usage),
            logs: meter.logs,
            files: meter.files,
        }
    }

    /// Routers prefer a skill that has succeeded recently, when they must break a tie.
    fn report_success(&self, skill: &Name) {
        let mut successes = self.successes.lock();
        if successes.get(skill).is_none_or(|at| at.elapsed() >= SUCCESS_INTERVAL) {
            successes.insert(skill.clone(), Instant::now());
            let skill = skill.clone();
            let feedback = self.guards.store.feedback.clone();
            tokio::spawn(async move { feedback.record_success(skill).await });
        }
    }

    /// Runs an attempt at a claimed call. The caller spawns this on the guest threads.
    pub(super) async fn run(
        self: Arc<Self>,
        claimed: Arc<ClaimedCall>,
        record: Record,
        assignment: Assignment,
    ) -> Result<MeteredAttempt, Interrupted> {
        let progress = record.progress.clone();
        let prepared = match assignment {
            Assignment::Run(prepared) => prepared,
            Assignment::Fail(problem) => {
                let outcome = Ending::Failed(problem).into();
                return Ok(MeteredAttempt { outcome, progress, meter: Meter::default() });
            }
        };
        let call = &record.call;
        let tokens = CallTokens { claimed: &claimed, keyring: &self.keyring, admitted: &prepared.tokens };
        let context = AttemptContext {
            globals: call.scope(),
            conditions: call.conditions.clone(),
            tokens: Some(&tokens),
            files: CallFiles::new(Some(&self.guards.store.files)),
            number: record.attempts,
            record: Some(&record),
            lease: Some(claimed.clone()),
            write_log: Some(claimed.clone()),
            request_log: Some(claimed.clone()),
            ..self.context(&prepared.skills, &call.id, &call.caller)
        };
        context.run(&call.arguments, &*claimed, progress).await
    }
}

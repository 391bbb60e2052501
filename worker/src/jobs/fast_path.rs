//! The fast path: runs the quick calls of pure skills that a router sends before it has stored them. The worker
//! declines any call that would need a wait or a write, and the router then queues that call as a job.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{Stream, StreamExt};
use skillet_engine::{AttemptOutcome, Progress};
use skillet_skill::template::Scope;
use skillet_store::{FastPathCall, FastPathRequest, FastPathResult};
use tokio::time::{Instant, timeout_at};
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::{admission::AdmissionControl, runner::AttemptRunner};
use crate::{
    executors::{AttemptContext, LoadedPlan, MemoryJournal, MeteredAttempt},
    limits::Slots,
    store::time_between,
};

pub(crate) struct FastPath {
    pub slots: Arc<Slots>,
    pub admission: Arc<AdmissionControl>,
    pub runner: Arc<AttemptRunner>,
    pub timeout: Duration,
}

impl FastPath {
    pub async fn serve(self: Arc<Self>, requests: impl Stream<Item = FastPathRequest>, running: TaskTracker) {
        let mut requests = pin!(requests);
        while let Some(request) = requests.next().await {
            let this = self.clone();
            let deadline = Instant::now() + self.timeout;
            self.runner.guards.threads.normal.spawn(running.track_future(async move {
                let mut results = Vec::new();
                let _ = timeout_at(deadline, this.run_batch(&request, deadline, &mut results)).await;
                request.reply(results).await;
            }));
        }
    }

    /// Adds to `results` as it goes, so that the calls that ended before a timeout keep their results.
    async fn run_batch(
        &self,
        request: &FastPathRequest,
        deadline: Instant,
        results: &mut Vec<Option<FastPathResult>>,
    ) {
        let Some(_slot) = self.slots.try_acquire() else { return };
        let Ok(batch) = request.batch() else { return };
        let Some(prepared) = self.admission.admit_to_fast_path(&batch.pin).await else { return };
        // Quick guests never yield, so the timeout alone would not end this loop.
        for call in batch.calls.iter().take_while(|_| Instant::now() < deadline) {
            results.push(self.run_call(&prepared.skills, call).instrument(call.span(&batch.pin.pool)).await);
        }
    }

    /// `None` declines the call.
    async fn run_call(&self, skills: &LoadedPlan, call: &FastPathCall) -> Option<FastPathResult> {
        let FastPathCall { id, caller, subject, arguments, accepted_at, .. } = call;
        let runner = &self.runner;
        let skill = &skills.plan.root;
        // The probe call that an open circuit lets through must not be cut short by the fast path's timeout.
        if runner.guards.breakers.has_open(skills.package(skill).digest, caller) {
            return None;
        }
        tracing::debug!(invocation = %id, skill = %skill.name, "fast-path call started");
        let queue_wait = time_between(*accepted_at, runner.guards.store.now());
        let globals = Scope::of_call(subject.as_deref());
        let context = AttemptContext { globals, ..runner.context(skills, id, caller) };
        // The progress travels with the result. Blobs and files cannot, so an attempt that needs one is interrupted.
        let journal = MemoryJournal::default();
        let MeteredAttempt { outcome, progress, meter } =
            context.run(arguments, &journal, Progress::default()).await.ok()?;
        let AttemptOutcome::Ended { ending, whole_output: None } = outcome else { return None };
        runner.queue_waits.record(queue_wait);
        Some(FastPathResult { progress, outcome: runner.conclude(&skill.name, *ending, meter, queue_wait) })
    }
}

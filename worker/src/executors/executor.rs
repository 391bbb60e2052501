//! The trait behind every step type, and what happens around each execution: injected faults, metering and circuit
//! breakers.

use futures::FutureExt;
use skillet_engine::Task;
use skillet_skill::{Failure, SentRequest};
use tokio::time::Instant;

use super::host::{RequestEntry, StepContext};

/// Executes one type of step, in two phases. Between the phases the engine checks the circuit breaker and stores the
/// marker of irreversible work. The engine also journals the output and runs the fallbacks, so an executor does neither.
pub(super) trait StepExecutor: Send + Sync {
    /// The step's config, with its templates filled in.
    type Filled: Send;

    /// Fills in and checks the config. This must change nothing: after a failure here, the step has not started.
    fn fill(&self, step: &StepContext) -> impl Future<Output = Result<Self::Filled, Failure>> + Send;

    /// Describes the request that a step with effects will send, for the person who may have to find out what it did.
    fn describe(&self, _: &Self::Filled, _: &StepContext) -> Result<Option<SentRequest>, Failure> {
        Ok(None)
    }

    /// Does the work within [`StepContext::timeout`], and returns its output as JSON. Work that writes must confirm
    /// [`StepContext::lease`] first, and must mark a failure as in doubt if the write may have taken effect.
    fn execute(
        &self,
        filled: Self::Filled,
        step: &StepContext,
    ) -> impl Future<Output = Result<Vec<u8>, Failure>> + Send;
}

/// Runs the executor's first phase, and returns its second phase as a task that has not started.
pub(super) async fn prepare<'a>(
    executor: impl StepExecutor + 'a,
    mut step: StepContext<'a>,
) -> Result<Task<'a>, Failure> {
    let filled = executor.fill(&step).await?;
    if let Some(log) = step.request_log() {
        let request = executor.describe(&filled, &step)?;
        step.request = request.map(|request| RequestEntry::new(log, step.work.path, request));
    }
    let task = async move {
        step.request.iter_mut().for_each(RequestEntry::start);
        let started = Instant::now();
        let result = match step.inject_faults().await {
            Ok(()) => executor.execute(filled, &step).await,
            Err(timed_out) => Err(timed_out),
        };
        step.record(started.elapsed(), result.as_ref().err());
        result
    };
    Ok(task.boxed())
}

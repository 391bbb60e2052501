//! Counts the failures of a skill, a step or a verification, and schedules the next try.

use std::time::Duration;

use jiff::Timestamp;
use skillet_skill::{
    Code, Effects, Failure, FailureKind, Manifest,
    manifest::{RetryPolicy, Step},
};

use super::{
    interpreter::{Interpreter, StepRun},
    stop::Stop,
};
use crate::{
    FallbackKind,
    progress::{FallbackState, Marker},
};

/// If a server asks for a longer wait than this, and than the policy's own longest backoff, there is no retry.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);

/// One try of something that a policy may repeat.
pub(super) struct Try<'a> {
    pub policy: &'a RetryPolicy,
    pub path: &'a str,
    /// The entry of the progress's `chains` that counts the failures.
    pub counter: &'a str,
    /// The first try is number 1.
    pub number: u32,
    /// The skill whose fallbacks follow the retries.
    pub skill: &'a Manifest,
}

impl Interpreter<'_> {
    /// The number of the try that is to start, unless its pause is not over.
    pub async fn next_try(&self, counter: &str) -> Result<u32, Stop> {
        match self.progress.lock().await.chains.get(counter) {
            Some(&FallbackState::Retrying { not_before, .. }) if not_before > self.now() => {
                Err(Stop::RetryAt(not_before))
            }
            Some(FallbackState::Retrying { failures, .. }) => Ok(failures + 1),
            Some(FallbackState::Degrading { .. }) | None => Ok(1),
        }
    }

    /// Returns when the failed try is to be repeated, or `None` if it is not.
    pub async fn schedule_retry(&self, failed: Try<'_>, failure: &Failure) -> Option<Timestamp> {
        let Try { policy, path, counter, number: failures, skill } = failed;
        let can_degrade = skill.fallback.degrades.iter().any(|degrade| degrade.on_error.applies_to(failure));
        let now = self.now();
        let backoff = policy.pause(failures, self.attempt.host.jitter());
        let retry_after =
            Duration::from_secs(failure.retry_after_seconds.map_or(0, |seconds| seconds.get().into()));
        let not_before = now.checked_add(backoff.max(retry_after)).ok()?;
        let mut progress = self.progress.lock().await;
        if failures >= policy.max_attempts
            || failure.kind == FailureKind::NeedsHuman
            || !policy.applies_to(failure)
            || not_before >= self.attempt.deadline
            || retry_after > policy.max_backoff.max(MAX_RETRY_AFTER)
            || (can_degrade && failure.problem.code == Code::CIRCUIT_OPEN)
            || progress.has_marker(path, |marker| matches!(marker, Marker::Failed(_)))
        {
            return None;
        }
        progress.reset_chains(path);
        progress.chains.insert(counter.into(), FallbackState::Retrying { failures, not_before });
        progress.record_fallback(FallbackKind::Retry, path, &failure.problem, now);
        Some(not_before)
    }

    /// Turns a step's failure into a pause, if the step's own `retry` applies.
    pub async fn retry_step(&self, run: StepRun<'_>, number: u32, mut failure: Failure) -> Stop {
        let Some(policy) = self.retry_of(run.step) else { return failure.into() };
        let (path, skill) = (&run.at.path, run.frame.run.skill);
        let failed = Try { policy, path, counter: &retry_counter(path), number, skill };
        // The policy's `on_error` may name the step's own type.
        failure.within.push(run.step.kind());
        let due = self.schedule_retry(failed, &failure).await;
        failure.within.pop();
        due.map_or(failure.into(), Stop::RetryAt)
    }

    /// A called skill may have become irreversible since the step was published.
    fn retry_of<'a>(&self, step: &'a Step) -> Option<&'a RetryPolicy> {
        step.retry.as_ref().filter(|_| self.attempt.plan.effects_of_step(step) != Effects::Irreversible)
    }
}

/// The counter lies beside the path and not within it, so that the retries of a called skill do not reset it.
pub(super) fn retry_counter(path: &str) -> String {
    format!("{path}#retry")
}

//! Runs one skill with its fallback chain: retry, degrade to another skill, then ask a person.

use std::time::Duration;

use futures::{FutureExt, future::BoxFuture};
use jiff::Timestamp;
use serde_json::Value;
use skillet_skill::{
    Code, Failure, FailureKind, JsonText,
    manifest::{Degrade, Execution, StepType},
    output::Output,
};

use super::{
    interpreter::{Interpreter, Position, SkillRun},
    stop::{Produced, StepResult, Stop},
};
use crate::{
    Degraded, FallbackKind,
    progress::{DEGRADE, FallbackState, Marker},
};

/// If a server asks for a longer wait than this, and than the skill's own longest backoff, the next fallback is used.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);

impl Interpreter<'_> {
    /// The future is boxed because skills call each other recursively.
    pub fn run_skill<'a>(&'a self, run: SkillRun<'a>) -> BoxFuture<'a, StepResult<Output>> {
        self.in_skill_span(run, self.run_chain(run)).boxed()
    }

    async fn run_chain(&self, run: SkillRun<'_>) -> StepResult<Output> {
        let state = self.progress.lock().await.chains.get(&run.at.path).cloned();
        let failures = match state {
            Some(FallbackState::Degrading { index, cause }) => {
                return self.fall_back(run, Some(index), cause).await;
            }
            Some(FallbackState::Retrying { not_before, .. }) if not_before > self.now() => {
                return Err(Stop::RetryAt(not_before));
            }
            Some(FallbackState::Retrying { failures, .. }) => failures + 1,
            None => 1,
        };
        let failure = match self.run_primary(run).await {
            Err(Stop::Failed(failure)) => failure,
            other => return other,
        };
        if failure.kind == FailureKind::NeedsHuman {
            return Err(Stop::NeedsHuman(failure.problem));
        }
        match self.schedule_retry(run, failures, &failure).await {
            Some(due) => Err(Stop::RetryAt(due)),
            None => self.fall_back(run, None, failure).await,
        }
    }

    /// Runs the skill's own work, without its fallbacks.
    async fn run_primary(&self, run: SkillRun<'_>) -> StepResult<Output> {
        let host = self.attempt.host;
        host.admit_skill(run.skill)?;
        let Produced { output, degraded } = match &run.skill.execution {
            Execution::Steps { steps, output } => self.run_composite(run, steps, output.as_ref()).await?,
            _ => Produced { output: self.execute(run, None).await?, degraded: None },
        };
        match host.check_output(run.skill, run.arguments, output).await {
            Ok(output) => Ok(Produced { output, degraded }),
            Err(problem) => Err(self.fail(&run.at.path, Failure::permanent(problem).doubted(true)).await),
        }
    }

    /// Returns when the skill is to be tried again, or `None` if it is not.
    async fn schedule_retry(&self, run: SkillRun<'_>, failures: u32, failure: &Failure) -> Option<Timestamp> {
        let (chain, at) = (&run.skill.fallback, run.at);
        let retry = chain.retry.as_ref().filter(|it| failures < it.max_attempts && it.applies_to(failure))?;
        let can_degrade = chain.degrades.iter().any(|degrade| degrade.on_error.applies_to(failure));
        let now = self.now();
        let backoff = retry.pause(failures, self.attempt.host.jitter());
        let retry_after =
            Duration::from_secs(failure.retry_after_seconds.map_or(0, |seconds| seconds.get().into()));
        let not_before = now.checked_add(backoff.max(retry_after)).ok()?;
        let mut progress = self.progress.lock().await;
        if not_before >= self.attempt.deadline
            || retry_after > retry.max_backoff.max(MAX_RETRY_AFTER)
            || (can_degrade && failure.problem.code == Code::CIRCUIT_OPEN)
            || progress.has_marker(&at.path, |marker| matches!(marker, Marker::Failed(_)))
        {
            return None;
        }
        progress.reset_chains(&at.path);
        progress.chains.insert(at.path.clone(), FallbackState::Retrying { failures, not_before });
        progress.record_fallback(FallbackKind::Retry, &at.path, &failure.problem, now);
        Some(not_before)
    }

    /// Tries the fallbacks that follow the retries. `resumed` is the index of the degrade that an earlier attempt reached.
    async fn fall_back(
        &self,
        SkillRun { skill, arguments, at }: SkillRun<'_>,
        resumed: Option<usize>,
        mut cause: Failure,
    ) -> StepResult<Output> {
        for (index, degrade) in skill.fallback.degrades.iter().enumerate().skip(resumed.unwrap_or(0)) {
            let position = at.child(&format!("{DEGRADE}{}", degrade.action));
            if resumed != Some(index) {
                let mut progress = self.progress.lock().await;
                // A fallback skill might repeat irreversible work that has already taken effect.
                if !degrade.on_error.applies_to(&cause) || progress.may_have_acted(&at.path) {
                    continue;
                }
                let stored = if at.path.is_empty() { cause.clone() } else { cause.brief() };
                progress.chains.insert(at.path.clone(), FallbackState::Degrading { index, cause: stored });
                progress.record_fallback(FallbackKind::Degrade, &position.path, &cause.problem, self.now());
            }
            match self.run_degrade(degrade, arguments, position).await {
                Ok(Produced { output, degraded: inner }) => {
                    let target = &degrade.action.name;
                    let message = degrade.message.clone().unwrap_or_else(|| {
                        format!("`{}` failed, so this comes from `{target}`.", skill.name)
                    });
                    let why = Degraded { skill: target.clone(), message, cause: cause.problem.brief() };
                    let degraded = Some(inner.into_iter().fold(why, Degraded::merge));
                    return Ok(Produced { output, degraded });
                }
                Err(Stop::Failed(also)) => {
                    let (first, then) = (&cause.problem, also.problem.brief());
                    cause.problem = first.saying(format!(
                        "{} Then `{}` failed too, with {}: {}",
                        first.message, degrade.action, then.code, then.message
                    ));
                }
                Err(stop) => return Err(stop),
            }
        }
        match &skill.fallback.human {
            Some(filter) if filter.applies_to(&cause) => Err(Stop::NeedsHuman(cause.problem)),
            _ => Err(cause.into()),
        }
    }

    async fn run_degrade(
        &self,
        degrade: &Degrade,
        arguments: &JsonText,
        mut at: Position,
    ) -> StepResult<Output> {
        let target = self.attempt.plan.skill(&degrade.action);
        at.run =
            self.save(|progress| progress.start(&at.path, StepType::Skill, Some(target), self.now())).await?;
        let call = async {
            let mut given = arguments.to_value();
            if let Some(config) = &degrade.arguments {
                let scope = self.attempt.globals.clone().with("input", given.into());
                given = self.attempt.host.fill(&scope, config).await?;
            } else if let (Value::Object(given), Some(declared)) = (&mut given, target.parameters()) {
                given.retain(|name, _| declared.contains_key(name));
            }
            self.call_skill(target, given, &at).await
        };
        let result = call.await;
        self.progress.lock().await.record_result(&at.path, &result, self.now());
        result
    }
}

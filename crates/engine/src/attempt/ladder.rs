//! One skill with its fallbacks: retry, degrade, a person.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use serde_json::Value;
use skillet_skill::{
    Code, Failure, FailureKind, JsonText, Manifest,
    manifest::{Degrade, Execution, StepType},
    output::Output,
    template::Scope,
};

use super::{Done, Place, Run, Stop};
use crate::{
    Degraded, Rung,
    progress::{Climb, DEGRADE, Marker},
};

/// A caller is better served by the next rung than by a longer wait, unless the skill's own backoff is longer.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);

impl Run<'_> {
    pub(super) fn skill<'a>(
        &'a self,
        skill: &'a Arc<Manifest>,
        arguments: &'a JsonText,
        at: Place,
    ) -> BoxFuture<'a, Done<Output>> {
        async move { self.as_a_tool(skill, arguments, &at, self.climb(skill, arguments, &at)).await }.boxed()
    }

    async fn climb(&self, skill: &Arc<Manifest>, arguments: &JsonText, at: &Place) -> Done<Output> {
        let climb = self.progress.lock().await.ladders.get(&at.path).cloned();
        let failures = match climb {
            Some(Climb::Degrading { rung, cause }) => {
                return self.descend(skill, arguments, at, Some(rung), cause).await;
            }
            Some(Climb::Retrying { not_before, .. }) if not_before > self.now() => {
                return Err(Stop::Later(not_before));
            }
            Some(Climb::Retrying { failures, .. }) => failures + 1,
            None => 1,
        };
        let failure = match self.own_work(skill, arguments, at).await {
            Err(Stop::Failed(failure)) => failure,
            other => return other,
        };
        if failure.kind == FailureKind::NeedsHuman {
            return Err(Stop::Person(failure.problem));
        }
        self.retry(skill, at, failures, &failure).await?;
        self.descend(skill, arguments, at, None, failure).await
    }

    async fn own_work(&self, skill: &Arc<Manifest>, arguments: &JsonText, at: &Place) -> Done<Output> {
        let host = self.attempt.host;
        host.admit_skill(skill)?;
        let (returned, degraded) = match &skill.execution {
            Execution::Component { path, effects } => {
                (self.component(skill, path, *effects, arguments, at).await?, None)
            }
            Execution::Instructions => (host.instructions(skill, arguments)?, None),
            Execution::Steps { steps, output } => {
                self.composite(skill, steps, output.as_ref(), arguments, at).await?
            }
        };
        match host.check(skill, arguments, returned).await {
            Ok(output) => Ok((output, degraded)),
            Err(problem) => Err(self.settle(&at.path, Failure::permanent(problem).doubted(true)).await),
        }
    }

    /// Stops the attempt if the skill is to be tried again.
    async fn retry(
        &self,
        skill: &Manifest,
        at: &Place,
        failures: u32,
        failure: &Failure,
    ) -> Result<(), Stop> {
        let ladder = &skill.fallback;
        let Some(retry) =
            ladder.retry.as_ref().filter(|retry| failures < retry.max_attempts && retry.applies_to(failure))
        else {
            return Ok(());
        };
        let stand_in = ladder.degrades.iter().any(|rung| rung.on_error.applies_to(failure));
        let now = self.now();
        let pause = retry.pause(failures, self.attempt.host.chance());
        let asked =
            Duration::from_secs(failure.retry_after_seconds.map_or(0, |seconds| seconds.get().into()));
        let due = now.checked_add(pause.max(asked)).ok();
        let mut progress = self.progress.lock().await;
        let futile = asked > retry.max_backoff.max(LONGEST_RETRY_AFTER)
            || (stand_in && failure.problem.code == Code::CIRCUIT_OPEN)
            || progress.has_marker(&at.path, |marker| matches!(marker, Marker::Failed(_)));
        let Some(not_before) = due.filter(|due| *due < self.attempt.deadline && !futile) else {
            return Ok(());
        };
        progress.reset_ladders(&at.path);
        progress.ladders.insert(at.path.clone(), Climb::Retrying { failures, not_before });
        progress.note(Rung::Retry, &at.path, &failure.problem, now);
        Err(Stop::Later(not_before))
    }

    /// The rungs after retry. `resumed` is the degrade that an earlier attempt had reached.
    async fn descend(
        &self,
        skill: &Manifest,
        arguments: &JsonText,
        at: &Place,
        resumed: Option<usize>,
        mut cause: Failure,
    ) -> Done<Output> {
        for (index, rung) in skill.fallback.degrades.iter().enumerate().skip(resumed.unwrap_or(0)) {
            let place = at.child(&format!("{DEGRADE}{}", rung.action));
            if resumed != Some(index) {
                let mut progress = self.progress.lock().await;
                // A stand-in might do again what cannot be undone.
                if !rung.on_error.applies_to(&cause) || progress.may_have_acted(&at.path) {
                    continue;
                }
                let kept = if at.path.is_empty() { cause.clone() } else { cause.brief() };
                progress.ladders.insert(at.path.clone(), Climb::Degrading { rung: index, cause: kept });
                progress.note(Rung::Degrade, &place.path, &cause.problem, self.now());
            }
            match self.degrade(rung, arguments, place).await {
                Ok((output, inner)) => {
                    let target = &rung.action.name;
                    let own = rung.message.clone().unwrap_or_else(|| {
                        format!("`{}` failed, so this comes from `{target}`.", skill.name)
                    });
                    let why = Degraded { skill: target.clone(), message: own, cause: cause.problem.brief() };
                    return Ok((output, Some(inner.into_iter().fold(why, Degraded::and))));
                }
                Err(Stop::Failed(also)) => {
                    let (first, then) = (&cause.problem, also.problem.brief());
                    cause.problem = first.saying(format!(
                        "{} Then `{}` failed too, with {}: {}",
                        first.message, rung.action, then.code, then.message
                    ));
                }
                Err(stop) => return Err(stop),
            }
        }
        match &skill.fallback.human {
            Some(filter) if filter.applies_to(&cause) => Err(Stop::Person(cause.problem)),
            _ => Err(cause.into()),
        }
    }

    async fn degrade(&self, rung: &Degrade, arguments: &JsonText, mut at: Place) -> Done<Output> {
        let target = self.attempt.plan.skill(&rung.action);
        at.run = self
            .record(|progress| progress.start(&at.path, StepType::Skill, Some(target), self.now()))
            .await?;
        let called = async {
            let mut given = arguments.to_value();
            if let Some(config) = &rung.arguments {
                given = self.attempt.host.fill(&Scope::default().with("input", given.into()), config).await?;
            } else if let (Value::Object(given), Some(declared)) = (&mut given, target.parameters()) {
                given.retain(|name, _| declared.contains_key(name));
            }
            self.call(target, given, at.clone()).await
        };
        let done = called.await;
        self.progress.lock().await.close(&at.path, &done, self.now());
        done
    }
}

impl Degraded {
    /// A result can be second best for several reasons.
    pub(super) fn and(mut self, other: Self) -> Self {
        if !self.message.contains(&other.message) && self.message.len() < 600 {
            self.message = format!("{} {}", self.message, other.message);
        }
        self
    }
}

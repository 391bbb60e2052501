//! Refuses to start a call's irreversible work when a later step is known to fail.

use futures::{FutureExt, future::BoxFuture};
use skillet_skill::{
    Failure, Manifest,
    manifest::{Action, Execution, Step, StepType},
};

use super::{
    host::OutputsByStep,
    interpreter::{Frame, Interpreter},
};
use crate::progress::Marker;

impl Interpreter<'_> {
    /// Checks the steps that remain in the skill that `next` belongs to. Each enclosing skill has already checked its own.
    pub(super) async fn preflight(
        &self,
        frame: &Frame<'_>,
        next: &Step,
        outputs: &OutputsByStep,
    ) -> Result<(), Failure> {
        let Execution::Steps { steps, .. } = &frame.skill.execution else { return Ok(()) };
        let all_can_run =
            self.attempt.plan.members().all(|skill| self.attempt.host.admit_skill(skill).is_ok());
        // Once irreversible work has started, the call should get as far as it can.
        if all_can_run
            || self.progress.lock().await.has_marker("", |marker| !matches!(marker, Marker::Failed(_)))
        {
            return Ok(());
        }
        for step in self.steps_left(frame, steps, outputs).await {
            let Some(called) = step.skill().filter(|_| step.name != next.name) else { continue };
            if let Some(mut failure) = self.known_failure(self.attempt.plan.skill(called)) {
                failure.within.push(StepType::Skill);
                failure.problem = failure.problem.saying(format!(
                    "Step `{}` cannot run, so the irreversible step `{}` was not started: {}",
                    step.name, next.name, failure.problem.message
                ));
                return Err(failure);
            }
        }
        Ok(())
    }

    /// Lists the steps that have yet to run, without the branches of a choice that are already known not to be taken.
    fn steps_left<'a>(
        &'a self,
        frame: &'a Frame,
        steps: &'a [Step],
        outputs: &'a OutputsByStep,
    ) -> BoxFuture<'a, Vec<&'a Step>> {
        async move {
            let mut left = Vec::new();
            for step in steps {
                let at = frame.at.child(&step.name);
                if self.progress.lock().await.is_done(&at.path) {
                    continue;
                }
                let mut branches = Vec::new();
                match &step.action {
                    Action::Parallel { steps } => branches.push(steps),
                    Action::Choice { cases, default } => 'choice: {
                        for case in cases {
                            let holds = match waits_for_a_step(&case.when, frame.skill, outputs) {
                                true => None,
                                false => self
                                    .attempt
                                    .host
                                    .holds(&self.scope(frame, outputs, &at), &case.when)
                                    .await
                                    .ok(),
                            };
                            branches.extend((holds != Some(false)).then_some(&case.steps));
                            if holds == Some(true) {
                                break 'choice;
                            }
                        }
                        branches.push(default);
                    }
                    _ => left.push(step),
                }
                for branch in branches {
                    left.extend(self.steps_left(frame, branch, outputs).await);
                }
            }
            left
        }
        .boxed()
    }

    /// Says why a skill cannot run, unless one of its fallback skills can. The arguments are not known yet, so every
    /// branch counts.
    fn known_failure(&self, skill: &Manifest) -> Option<Failure> {
        let plan = self.attempt.plan;
        let of_a_step = || {
            let mut called = skill.steps().into_iter().filter_map(Step::skill);
            let mut failure = called.find_map(|called| self.known_failure(plan.skill(called)))?;
            failure.within.push(StepType::Skill);
            Some(failure)
        };
        let failure = self.attempt.host.admit_skill(skill).err().or_else(of_a_step)?;
        let mut fallbacks =
            skill.fallback.degrades.iter().filter(|degrade| degrade.on_error.applies_to(&failure));
        let has_a_fallback =
            fallbacks.any(|degrade| self.known_failure(plan.skill(&degrade.action)).is_none());
        (!has_a_fallback).then_some(failure)
    }
}

/// Whether a condition may read a step that has no output yet. The answer errs towards yes.
fn waits_for_a_step(condition: &str, skill: &Manifest, outputs: &OutputsByStep) -> bool {
    let is_awaited = |step: &&Step| !outputs.contains_key(&step.name) && condition.contains(&step.name);
    condition.contains("steps") && skill.steps().iter().any(is_awaited)
}

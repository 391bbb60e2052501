//! Refuses to start a call's irreversible work when a later step, or a verifier, is known to fail.

use skillet_skill::{
    Failure, Manifest,
    manifest::{Action, Branch, Execution, Step, StepType},
};

use super::{
    host::OutputsByStep,
    interpreter::{Interpreter, StepRun},
};

impl Interpreter<'_> {
    /// Checks the steps that remain in the skill that `next` belongs to. Each enclosing skill has already checked its own.
    pub async fn preflight(&self, next: StepRun<'_>) -> Result<(), Failure> {
        let all_can_run =
            self.attempt.plan.members().all(|skill| self.attempt.host.admit_skill(skill).is_ok());
        // Once irreversible work has started, the call should get as far as it can.
        if all_can_run || self.progress.lock().await.has_started_irreversible_work() {
            return Ok(());
        }
        for step in self.steps_left(next).await {
            if let Some(failure) = self.failure_of_verifier(step) {
                let message = format!(
                    "Step `{}` could not be verified, so the irreversible step `{}` was not started: {}",
                    step.name, next.step.name, failure.problem.message
                );
                return Err(Failure { problem: failure.problem.saying(message), ..failure });
            }
            let Some(called) = step.skill().filter(|_| step.name != next.step.name) else { continue };
            if let Some(mut failure) = self.known_failure(self.attempt.plan.skill(called)) {
                failure.within.push(StepType::Skill);
                failure.problem = failure.problem.saying(format!(
                    "Step `{}` cannot run, so the irreversible step `{}` was not started: {}",
                    step.name, next.step.name, failure.problem.message
                ));
                return Err(failure);
            }
        }
        Ok(())
    }

    /// Lists the steps that have yet to run, without the branches of a choice that are already known not to be taken.
    async fn steps_left<'a>(&self, next: StepRun<'a>) -> Vec<&'a Step> {
        let Execution::Steps { steps, .. } = &next.frame.run.skill.execution else { return Vec::new() };
        let mut unvisited = Vec::from_iter(steps.iter().rev());
        let mut left = Vec::new();
        while let Some(step) = unvisited.pop() {
            let at = &next.frame.run.at.child(&step.name);
            let is_done = self.progress.lock().await.is_done(&at.path);
            match &step.action {
                _ if is_done => {}
                Action::Parallel { steps } => unvisited.extend(steps.iter().rev()),
                Action::Choice { cases, default } => {
                    let possible = self.possible_steps(StepRun { step, at, ..next }, cases, default).await;
                    unvisited.extend(possible.into_iter().rev());
                }
                _ => left.push(step),
            }
        }
        left
    }

    /// The steps of each branch that a choice may still take.
    async fn possible_steps<'a>(
        &self,
        StepRun { frame, outputs, at, .. }: StepRun<'_>,
        branches: &'a [Branch],
        default: &'a [Step],
    ) -> Vec<&'a Step> {
        let mut possible = Vec::new();
        for Branch { when, steps } in branches {
            let holds = match waits_for_a_step(when, frame.run.skill, outputs) {
                true => None,
                false => self.attempt.host.holds(&self.scope(frame, outputs, at), when).await.ok(),
            };
            possible.extend(steps.iter().filter(|_| holds != Some(false)));
            if holds == Some(true) {
                return possible;
            }
        }
        possible.extend(default);
        possible
    }

    /// Says why a skill cannot run, unless one of its fallback skills can. The arguments are not known yet, so every
    /// branch counts.
    fn known_failure(&self, skill: &Manifest) -> Option<Failure> {
        let plan = self.attempt.plan;
        let of_a_step = || {
            let mut failure = skill.steps().into_iter().find_map(|step| {
                self.failure_of_verifier(step).or_else(|| self.known_failure(plan.skill(step.skill()?)))
            })?;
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

    /// Says why a step's verifier cannot run. No fallback makes up for that, because its answer would not count.
    fn failure_of_verifier(&self, step: &Step) -> Option<Failure> {
        let plan = self.attempt.plan;
        let mut unvisited = vec![&step.verify.as_ref()?.skill];
        while let Some(skill) = unvisited.pop().map(|reference| plan.skill(reference)) {
            if let Err(failure) = self.attempt.host.admit_skill(skill) {
                return Some(failure);
            }
            unvisited.extend(skill.steps().into_iter().filter_map(Step::skill));
        }
        None
    }
}

/// Whether a condition may read a step that has no output yet. The answer errs towards yes.
fn waits_for_a_step(condition: &str, skill: &Manifest, outputs: &OutputsByStep) -> bool {
    let is_awaited = |step: &&Step| !outputs.contains_key(&step.name) && condition.contains(&step.name);
    condition.contains("steps") && skill.steps().iter().any(is_awaited)
}

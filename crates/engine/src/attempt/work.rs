//! Hands units of work to the host, and makes sure that irreversible work starts at most once.

use jiff::Timestamp;
use serde_json::Value;
use skillet_skill::{Effects, Failure, JsonText, manifest::Execution};

use super::{
    host::{OutputsByStep, Work, time_left},
    interpreter::{Interpreter, SkillRun, StepRun},
    stop::Stop,
};
use crate::{
    doubt::{NO_RESULT, ended_with, leaves_doubt},
    progress::Marker,
};

impl Interpreter<'_> {
    /// Executes a step that is not control flow. The output is also returned as JSON text.
    pub async fn execute_step(&self, step: StepRun<'_>) -> Result<(Value, JsonText), Stop> {
        let returned = self.execute(step.frame.run, Some(step)).await?;
        match self.attempt.host.parse_step_output(returned).await {
            Ok(output) => Ok(output),
            Err(problem) => Err(self.fail(&step.at.path, Failure::permanent(problem).doubted(true)).await),
        }
    }

    /// Records the failure in the work's marker, if it has one. Irreversible work that may have taken effect goes to
    /// a person instead.
    pub async fn fail(&self, path: &str, failure: Failure) -> Stop {
        let mut progress = self.progress.lock().await;
        match progress.markers.get_mut(path).filter(|marker| **marker == Marker::Open) {
            Some(_) if leaves_doubt(&failure) => {
                return Stop::NeedsHuman(progress.doubt(path, &ended_with(&failure.problem)));
            }
            Some(marker) => *marker = Marker::Failed(failure.brief()),
            None => {}
        }
        progress.verifications.remove(path);
        failure.into()
    }

    /// Executes `step`, or with `None` the whole of a skill that has no steps.
    pub async fn execute(&self, run: SkillRun<'_>, step: Option<StepRun<'_>>) -> Result<Vec<u8>, Stop> {
        let at = step.map_or(run.at, |step| step.at);
        // `None` for a type of work that cannot change anything, such as a template.
        let effects = match run.skill.execution {
            Execution::Component { effects, .. } => Some(effects),
            _ => step.and_then(|run| run.step.effects),
        };
        let at_most_once = effects.is_some_and(|effects| effects == Effects::Irreversible || at.at_most_once);
        let verifier = at.verifier.as_deref().filter(|_| at_most_once);
        // Once irreversible work has started, a composite's timeout would only leave the call half done.
        let has_acted = self.progress.lock().await.has_started_irreversible_work();
        let deadline = if has_acted { Timestamp::MAX } else { at.deadline };
        let no_outputs = OutputsByStep::new();
        let work = Work {
            skill: run.skill,
            step: step.map(|run| run.step),
            path: &at.path,
            arguments: run.arguments,
            outputs: step.map_or(&no_outputs, |step| step.outputs),
            scope: &step.map(|step| self.scope(step.frame, step.outputs, at)).unwrap_or_default(),
            idempotency_key: self.idempotency_key(at.key_path()),
            attempt: at.run,
            effects: effects.unwrap_or_default(),
            at_most_once,
            is_verified_by_key: verifier.is_some_and(|verifier| verifier.verify.reads_the_idempotency_key()),
            // Cutting irreversible work short for a composite's timeout would only leave the work in doubt.
            deadline: if at_most_once { Timestamp::MAX } else { deadline },
        };
        let task = self.attempt.host.prepare(&work).await?;
        self.check_not_started(&at.path).await?;
        time_left(deadline, self.now())?;
        self.attempt.host.admit_work(&work)?;
        if at_most_once {
            let verification = match verifier {
                Some(verifier) => Some(Box::pin(self.prepare_verification(verifier, &work)).await?),
                None => None,
            };
            self.save(|progress| {
                progress.markers.insert(at.path.clone(), Marker::Open);
                progress.verifications.extend(verification.map(|it| (at.path.clone(), it)));
            })
            .await?;
        }
        match self.run_under_keys(&work, task).await? {
            Ok(returned) => Ok(returned),
            Err(failure) => Err(self.fail(&at.path, failure).await),
        }
    }

    /// Refuses irreversible work that an earlier attempt has started.
    async fn check_not_started(&self, path: &str) -> Result<(), Stop> {
        let mut progress = self.progress.lock().await;
        match progress.markers.get(path) {
            None => Ok(()),
            Some(Marker::Failed(failure)) => Err(failure.clone().into()),
            Some(_) => Err(Stop::NeedsHuman(progress.doubt(path, NO_RESULT))),
        }
    }
}

//! Runs a composite skill's steps in series, in parallel and by choice, and journals each step when it ends.

use std::sync::Arc;

use futures::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use jiff::Timestamp;
use serde_json::Value;
use skillet_skill::{
    Code, Effects, Failure, FailureKind, JsonText, Manifest, Problem, Retry, json, limits,
    manifest::{Action, Branch, Step},
    output::Output,
    text::size,
};

use super::{
    host::{OutputsByStep, ReadError},
    interpreter::{Frame, Interpreter, OutputBudget, Position, SkillRun, StepRun},
    retry::retry_counter,
    stop::{Produced, StepResult, Stop},
};
use crate::{Degraded, StepOutput, StepState, progress::Marker};

impl Interpreter<'_> {
    /// `output` is the template of the skill's output. Without one, the skill's output is that of its last step.
    pub async fn run_composite(
        &self,
        run: SkillRun<'_>,
        steps: &[Step],
        output: Option<&Value>,
    ) -> StepResult<Vec<u8>> {
        let own_deadline = self.now().checked_add(run.skill.limits.timeout).unwrap_or(Timestamp::MAX);
        let at = &Position { deadline: own_deadline.min(run.at.deadline), ..run.at.clone() };
        let input = run.arguments.to_value().into();
        let frame = Frame { run: SkillRun { at, ..run }, input, degraded: Default::default() };
        let mut outputs = OutputsByStep::new();
        if let (None, [earlier @ .., step]) = (output, steps)
            && self.needs_no_journal(run, step).await
        {
            self.run_series(&frame, earlier, &mut outputs).await?;
            let last = StepRun { frame: &frame, step, outputs: &outputs, at: &at.child(&step.name) };
            let output = self.run_unjournalled(last).await?;
            return Ok(Produced { output, degraded: frame.degraded.into_inner() });
        }
        let last = self.run_series(&frame, steps, &mut outputs).await?;
        let returned = match output {
            Some(config) => {
                self.attempt.host.fill(&self.scope(&frame, &outputs, at), config).await?.to_string()
            }
            None => last.to_string(),
        };
        Ok(Produced { output: returned.into_bytes(), degraded: frame.degraded.into_inner() })
    }

    /// Runs another skill with its own grants, limits and fallback chain. That skill sees only what it is `given`.
    pub async fn call_skill(&self, skill: &Arc<Manifest>, given: Value, at: &Position) -> StepResult<Output> {
        let Value::Object(arguments) = given else {
            return Err(Failure::of_template("`arguments` must give a map").into());
        };
        let checked = self.attempt.host.check_arguments(skill, arguments).await;
        let arguments = checked.map_err(|problem| Failure::new(FailureKind::InvalidInput, problem))?;
        self.require_confirmation(skill, &arguments, at).await?;
        self.run_skill(SkillRun { skill, arguments: &arguments, at }).await
    }

    /// Adds each step's output to `outputs`, and returns the last step's output.
    fn run_series<'a>(
        &'a self,
        frame: &'a Frame,
        steps: &'a [Step],
        outputs: &'a mut OutputsByStep,
    ) -> BoxFuture<'a, Result<Arc<Value>, Stop>> {
        async move {
            let mut last = Arc::default();
            for step in steps {
                let mut at = frame.run.at.child(&step.name);
                at.at_most_once |= step.skill().is_some() && step.effects == Some(Effects::Irreversible);
                at.verifier = self.verifier_of(StepRun { frame, step, outputs, at: &at });
                if at.at_most_once || self.attempt.plan.effects_of_step(step) == Effects::Irreversible {
                    self.preflight(StepRun { frame, step, outputs, at: &at }).await?;
                }
                let result = match &step.action {
                    Action::Parallel { steps } => {
                        self.run_group(step, &at, self.run_parallel(frame, steps, outputs)).await
                    }
                    Action::Choice { cases, default } => {
                        self.run_group(step, &at, self.run_choice(frame, cases, default, outputs, &at)).await
                    }
                    _ => self.run_or_replay(StepRun { frame, step, outputs, at: &at }).await,
                };
                last = result.map_err(|stop| stop.in_step(step))?;
                outputs.insert(step.name.clone(), last.clone());
            }
            Ok(last)
        }
        .boxed()
    }

    /// A group stores no output of its own, so its state is saved along with that of its steps.
    async fn run_group(
        &self,
        step: &Step,
        at: &Position,
        children: impl Future<Output = Result<Arc<Value>, Stop>>,
    ) -> Result<Arc<Value>, Stop> {
        if self.progress.lock().await.is_done(&at.path) {
            return children.await;
        }
        self.progress.lock().await.start(&at.path, step.kind(), None, self.now());
        let result = children.await;
        self.progress.lock().await.record_result(&at.path, &result, self.now());
        result
    }

    /// Every branch runs to its end, even after another has failed, so that no branch is left in doubt.
    async fn run_parallel(
        &self,
        frame: &Frame<'_>,
        steps: &[Step],
        outputs: &mut OutputsByStep,
    ) -> Result<Arc<Value>, Stop> {
        let mut visible = vec![outputs.clone(); steps.len()];
        let branches = steps.chunks(1).zip(&mut visible);
        let results = join_all(branches.map(|(step, visible)| self.run_series(frame, step, visible))).await;
        if let Some(stop) = results.into_iter().filter_map(Result::err).reduce(Stop::more_severe) {
            return Err(stop);
        }
        outputs.extend(visible.into_iter().flatten());
        let by_name = steps.iter().map(|step| (step.name.clone(), Value::clone(&outputs[&step.name])));
        Ok(Arc::new(by_name.collect()))
    }

    async fn run_choice(
        &self,
        frame: &Frame<'_>,
        branches: &[Branch],
        default: &[Step],
        outputs: &mut OutputsByStep,
        at: &Position,
    ) -> Result<Arc<Value>, Stop> {
        for branch in branches {
            if self.attempt.host.holds(&self.scope(frame, outputs, at), &branch.when).await? {
                return self.run_series(frame, &branch.steps, outputs).await;
            }
        }
        self.run_series(frame, default, outputs).await
    }

    /// Gives the journalled output of a step that an earlier attempt finished, and otherwise runs the step.
    async fn run_or_replay(&self, run: StepRun<'_>) -> Result<Arc<Value>, Stop> {
        let journalled = self.progress.lock().await.step(&run.at.path).map(|step| step.state.clone());
        let Produced { output, degraded } = match journalled {
            Some(StepState::Done { output: Some(stored), degraded }) => {
                Produced { output: self.read_output(&stored).await?, degraded }
            }
            _ => self.run_and_journal(run).await?,
        };
        let mut so_far = run.frame.degraded.lock();
        *so_far = so_far.take().into_iter().chain(degraded).reduce(Degraded::merge);
        Ok(output.into())
    }

    async fn run_and_journal(&self, run: StepRun<'_>) -> StepResult<Value> {
        let StepRun { step, at, .. } = run;
        let called = step.skill().map(|skill| &**self.attempt.plan.skill(skill));
        let tries = if step.retry.is_some() { self.next_try(&retry_counter(&at.path)).await? } else { 1 };
        let number = self.save(|progress| progress.start(&at.path, step.kind(), called, self.now())).await?;
        let run = StepRun { at: &Position { run: number, ..at.clone() }, ..run };
        let result = match self.traced(&run.span(), self.run_step(run)).await {
            Err(Stop::Failed(failure)) => Err(self.retry_step(run, tries, failure).await),
            result => result,
        };
        if result.is_err() {
            self.progress.lock().await.record_result(&at.path, &result, self.now());
        }
        let (produced, json) = result?;
        let stored = self.store_output(&json).await?;
        let state = StepState::Done { output: Some(stored), degraded: produced.degraded.clone() };
        self.save(|progress| progress.finish_step(&at.path, state, self.now())).await?;
        Ok(produced)
    }

    /// Stores a value that is too large for the record as a blob.
    pub async fn store_output(&self, json: &JsonText) -> Result<StepOutput, Stop> {
        let stored = StepOutput::of(json);
        if let StepOutput::Blob(file) = stored {
            // The flag is saved before the blob, so that the blob is removed even if this attempt gets no further.
            if !self.progress.lock().await.has_blobs {
                self.save(|progress| progress.has_blobs = true).await?;
            }
            self.attempt.journal.put(file, json).await?;
        }
        Ok(stored)
    }

    pub async fn read_output(&self, stored: &StepOutput) -> Result<Value, Stop> {
        let file = match stored {
            StepOutput::Inline(json) => return Ok(json.to_value()),
            StepOutput::Blob(file) => *file,
        };
        let read = match self.attempt.journal.get(file).await {
            Ok(json) => self.attempt.host.parse_step_output(json).await,
            Err(ReadError::Unreadable(problem)) => Err(problem),
            Err(ReadError::Interrupted) => return Err(Stop::Interrupted),
        };
        let (output, _) = read.map_err(Failure::permanent)?;
        self.budget.lock().spend(file.bytes as usize, &output)?;
        Ok(output)
    }

    /// Runs a step that is not a group. The output is also returned as JSON text.
    async fn run_step(&self, run: StepRun<'_>) -> Result<(Produced<Value>, JsonText), Stop> {
        let StepRun { frame, step, outputs, at } = run;
        let ((output, json), degraded) = if let Action::Skill { skill, arguments } = &step.action {
            let given = self.attempt.host.fill(&self.scope(frame, outputs, at), arguments).await?;
            let called = self.call_skill(self.attempt.plan.skill(skill), given, at).await?;
            ((called.output.whole.to_value(), called.output.whole), called.degraded)
        } else {
            (self.execute_step(run).await?, None)
        };
        self.keep_within_budget(at, &json, &output).await?;
        Ok((Produced { output, degraded }, json))
    }

    /// Irreversible work whose output cannot be kept has still taken effect, so it goes to a person.
    async fn keep_within_budget(&self, at: &Position, json: &JsonText, output: &Value) -> Result<(), Stop> {
        let Err(failure) = self.budget.lock().spend(json.as_str().len(), output) else { return Ok(()) };
        let mut progress = self.progress.lock().await;
        match progress.has_marker(&at.path, |marker| *marker == Marker::Open) {
            true => Err(Stop::NeedsHuman(progress.doubt(&at.path, "Its output was too large to keep."))),
            false => Err(failure.into()),
        }
    }
}

impl OutputBudget {
    pub fn spend(&mut self, bytes: usize, output: &Value) -> Result<(), Failure> {
        let mut values = self.values;
        if bytes <= self.bytes && json::is_small(output, &mut values) {
            *self = Self { bytes: self.bytes - bytes, values };
            return Ok(());
        }
        let message = format!(
            "The outputs of the steps are together over the limit of {} or {} values.",
            size(limits::STEP_OUTPUT_BYTES as u64),
            limits::STEP_OUTPUT_VALUES
        );
        let fix = "Ask for less, or split the work over several calls.";
        Err(Failure::permanent(Problem::new(Code::OUTPUT_TOO_LARGE, message, fix, Retry::NewId)))
    }
}

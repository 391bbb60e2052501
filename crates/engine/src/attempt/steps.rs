//! Runs a composite skill's steps in series, in parallel and by choice, and journals each step when it ends.

use std::sync::Arc;

use futures::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use parking_lot::Mutex;
use serde_json::Value;
use skillet_skill::{
    Code, Effects, Failure, FailureKind, JsonText, Manifest, Problem, Retry, json, limits,
    manifest::{Action, Branch, Step},
    output::{self, Output},
    text::size,
};

use super::{
    host::OutputsByStep,
    interpreter::{Frame, Interpreter, OutputBudget, Position},
    stop::{Produced, StepResult, Stop},
};
use crate::{Degraded, StepOutput, StepState, progress::Marker};

impl Interpreter<'_> {
    /// `output` is the template of the skill's output. Without one, the skill's output is that of its last step.
    pub(super) async fn run_composite(
        &self,
        skill: &Manifest,
        steps: &[Step],
        output: Option<&Value>,
        arguments: &JsonText,
        at: &Position,
    ) -> StepResult<Vec<u8>> {
        let deadline =
            self.now().checked_add(skill.limits.timeout).map_or(at.deadline, |own| own.min(at.deadline));
        let frame = Frame {
            skill,
            arguments,
            input: arguments.to_value().into(),
            at: Position { deadline, ..at.clone() },
            degraded: Mutex::default(),
        };
        let mut outputs = OutputsByStep::new();
        let last = self.run_series(&frame, steps, &mut outputs).await?;
        let returned = match output {
            Some(config) => {
                self.attempt.host.fill(&self.scope(&frame, &outputs, at), config).await?.to_string()
            }
            None => last.to_string(),
        };
        Ok(Produced { output: returned.into_bytes(), degraded: frame.degraded.into_inner() })
    }

    /// Runs another skill with its own grants, limits and fallback chain. That skill sees nothing but `arguments`.
    pub(super) async fn call_skill(
        &self,
        skill: &Arc<Manifest>,
        arguments: Value,
        at: Position,
    ) -> StepResult<Output> {
        let Value::Object(arguments) = arguments else {
            return Err(Failure::of_template("`arguments` must give a map").into());
        };
        let checked = self.attempt.host.check_arguments(skill, arguments).await;
        let arguments = checked.map_err(|problem| Failure::new(FailureKind::InvalidInput, problem))?;
        self.run_skill(skill, &arguments, at).await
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
                let mut at = frame.at.child(&step.name);
                at.at_most_once |= step.skill().is_some() && step.effects == Some(Effects::Irreversible);
                if at.at_most_once || self.attempt.plan.effects_of_step(step) == Effects::Irreversible {
                    self.preflight(frame, step, outputs).await?;
                }
                let result = match &step.action {
                    Action::Parallel { steps } => {
                        self.run_group(step, &at, self.run_parallel(frame, steps, outputs)).await
                    }
                    Action::Choice { cases, default } => {
                        self.run_group(step, &at, self.run_choice(frame, cases, default, outputs, &at)).await
                    }
                    _ => self.run_or_replay(frame, step, outputs, at).await,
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
        Ok(Arc::new(
            steps.iter().map(|step| (step.name.clone(), Value::clone(&outputs[&step.name]))).collect(),
        ))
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
    async fn run_or_replay(
        &self,
        frame: &Frame<'_>,
        step: &Step,
        outputs: &OutputsByStep,
        at: Position,
    ) -> Result<Arc<Value>, Stop> {
        let journalled = self.progress.lock().await.step(&at.path).map(|step| step.state.clone());
        let Produced { output, degraded } = match journalled {
            Some(StepState::Done { output: Some(StepOutput::Inline(json)), degraded }) => {
                Produced { output: json.to_value(), degraded }
            }
            Some(StepState::Done { output: Some(StepOutput::Blob(file)), degraded }) => {
                let output =
                    output::parse(&self.attempt.journal.get(file).await?).map_err(Failure::permanent)?;
                self.budget.lock().spend(file.bytes as usize, &output)?;
                Produced { output, degraded }
            }
            _ => self.run_and_journal(frame, step, outputs, at).await?,
        };
        let mut so_far = frame.degraded.lock();
        *so_far = so_far.take().into_iter().chain(degraded).reduce(Degraded::merge);
        Ok(output.into())
    }

    async fn run_and_journal(
        &self,
        frame: &Frame<'_>,
        step: &Step,
        outputs: &OutputsByStep,
        mut at: Position,
    ) -> StepResult<Value> {
        let called = step.skill().map(|skill| &**self.attempt.plan.skill(skill));
        at.run = self.save(|progress| progress.start(&at.path, step.kind(), called, self.now())).await?;
        let run = async {
            let produced = self.run_step(frame, step, outputs, &at).await?;
            let json = JsonText::new(&produced.output);
            self.keep_within_budget(&at, &json, &produced.output).await?;
            Ok((produced, json))
        };
        let result = self.in_step_span(step, &at, run).await;
        if result.is_err() {
            self.progress.lock().await.record_result(&at.path, &result, self.now());
        }
        let (produced, json) = result?;
        let stored = StepOutput::of(&json);
        if let StepOutput::Blob(file) = stored {
            // The flag is saved before the blob, so that the blob is removed even if this attempt gets no further.
            if !self.progress.lock().await.has_blobs {
                self.save(|progress| progress.has_blobs = true).await?;
            }
            self.attempt.journal.put(file, &json).await?;
        }
        let state = StepState::Done { output: Some(stored), degraded: produced.degraded.clone() };
        self.save(|progress| progress.finish_step(&at.path, state, self.now())).await?;
        Ok(produced)
    }

    /// Runs a step that is not a group.
    async fn run_step(
        &self,
        frame: &Frame<'_>,
        step: &Step,
        outputs: &OutputsByStep,
        at: &Position,
    ) -> StepResult<Value> {
        let Action::Skill { skill, arguments } = &step.action else {
            return self.execute_step(frame, step, outputs, at).await.map(Produced::new);
        };
        let arguments = self.attempt.host.fill(&self.scope(frame, outputs, at), arguments).await?;
        let produced = self.call_skill(self.attempt.plan.skill(skill), arguments, at.clone()).await?;
        Ok(produced.map(|output| output.whole.to_value()))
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
    fn spend(&mut self, bytes: usize, output: &Value) -> Result<(), Failure> {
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

//! A composite's steps: in series, in parallel and by choice, each journalled when it ends.

use std::{collections::BTreeMap, sync::Arc};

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
    template::Scope,
    text::size,
};

use super::{Done, Place, Run, Stop};
use crate::{Degraded, Kept, Progress, StepState, progress::Marker};

pub(super) type Outputs = BTreeMap<String, Arc<Value>>;

/// What the steps of one run of a skill share.
pub(super) struct Frame<'a> {
    pub skill: &'a Manifest,
    pub input: Arc<Value>,
    pub at: Place,
    degraded: Mutex<Option<Degraded>>,
}

impl Run<'_> {
    pub(super) async fn composite(
        &self,
        skill: &Manifest,
        steps: &[Step],
        output: Option<&Value>,
        arguments: &JsonText,
        at: &Place,
    ) -> Done<Vec<u8>> {
        let until = self.now().checked_add(skill.limits.timeout).map_or(at.until, |own| own.min(at.until));
        let frame = Frame {
            skill,
            input: arguments.to_value().into(),
            at: Place { until, ..at.clone() },
            degraded: Mutex::default(),
        };
        let mut outputs = Outputs::new();
        let last = self.series(&frame, steps, &mut outputs).await?;
        let returned = match output {
            Some(config) => {
                self.attempt.host.fill(&self.scope(&frame, &outputs, at), config).await?.to_string()
            }
            None => last.to_string(),
        };
        Ok((returned.into_bytes(), frame.degraded.into_inner()))
    }

    /// Runs another skill with its own grants, limits and ladder. It sees nothing but `arguments`.
    pub(super) async fn call(&self, skill: &Arc<Manifest>, arguments: Value, at: Place) -> Done<Output> {
        let Value::Object(arguments) = arguments else {
            return Err(Failure::of_template("`arguments` must give a map").into());
        };
        let arguments = self
            .attempt
            .host
            .hand_over(skill, arguments)
            .await
            .map_err(|problem| Failure::new(FailureKind::InvalidInput, problem))?;
        self.skill(skill, &arguments, at).await
    }

    pub(super) fn scope(&self, frame: &Frame, outputs: &Outputs, at: &Place) -> Scope {
        let key = Value::from(self.idempotency_key(&at.path));
        Scope::default()
            .with("input", frame.input.clone())
            .with("idempotency_key", key.into())
            .with_steps(outputs)
    }

    /// Adds each step's output to `outputs`, and returns the last.
    fn series<'a>(
        &'a self,
        frame: &'a Frame,
        steps: &'a [Step],
        outputs: &'a mut Outputs,
    ) -> BoxFuture<'a, Result<Arc<Value>, Stop>> {
        async move {
            let mut last = Arc::default();
            for step in steps {
                let mut at = frame.at.child(&step.name);
                at.once |= step.skill().is_some() && step.effects == Some(Effects::Irreversible);
                if at.once || self.attempt.plan.effects_of_step(step) == Effects::Irreversible {
                    self.preflight(frame, step, outputs).await?;
                }
                let done = match &step.action {
                    Action::Parallel { steps } => {
                        self.group(step, &at, self.parallel(frame, steps, outputs)).await
                    }
                    Action::Choice { cases, default } => {
                        self.group(step, &at, self.choice(frame, cases, default, outputs, &at)).await
                    }
                    _ => self.single(frame, step, outputs, at).await,
                };
                last = done.map_err(|stop| stop.out_of(step))?;
                outputs.insert(step.name.clone(), last.clone());
            }
            Ok(last)
        }
        .boxed()
    }

    /// A group has no output of its own to keep, and is journalled along with its steps.
    async fn group(
        &self,
        step: &Step,
        at: &Place,
        inner: impl Future<Output = Result<Arc<Value>, Stop>>,
    ) -> Result<Arc<Value>, Stop> {
        let mut progress = self.progress.lock().await;
        if progress.step(&at.path).is_some_and(|step| matches!(step.state, StepState::Done { .. })) {
            drop(progress);
            return inner.await;
        }
        progress.start(&at.path, step.kind(), None, self.now());
        drop(progress);
        let done = inner.await.map(|output| (output, None));
        self.progress.lock().await.close(&at.path, &done, self.now());
        done.map(|(output, _)| output)
    }

    /// Every branch runs to its end, even after one has failed, so that none is left in doubt.
    async fn parallel(
        &self,
        frame: &Frame<'_>,
        steps: &[Step],
        outputs: &mut Outputs,
    ) -> Result<Arc<Value>, Stop> {
        let mut seen = vec![outputs.clone(); steps.len()];
        let branches =
            join_all(steps.chunks(1).zip(&mut seen).map(|(step, seen)| self.series(frame, step, seen))).await;
        if let Some(stop) = branches.into_iter().filter_map(Result::err).reduce(Stop::more_pressing) {
            return Err(stop);
        }
        outputs.extend(seen.into_iter().flatten());
        Ok(Arc::new(
            steps.iter().map(|step| (step.name.clone(), Value::clone(&outputs[&step.name]))).collect(),
        ))
    }

    async fn choice(
        &self,
        frame: &Frame<'_>,
        cases: &[Branch],
        default: &[Step],
        outputs: &mut Outputs,
        at: &Place,
    ) -> Result<Arc<Value>, Stop> {
        for case in cases {
            if self.attempt.host.holds(&self.scope(frame, outputs, at), &case.when).await? {
                return self.series(frame, &case.steps, outputs).await;
            }
        }
        self.series(frame, default, outputs).await
    }

    async fn single(
        &self,
        frame: &Frame<'_>,
        step: &Step,
        outputs: &Outputs,
        at: Place,
    ) -> Result<Arc<Value>, Stop> {
        let journalled = self.progress.lock().await.step(&at.path).map(|step| step.state.clone());
        let (output, degraded) = match journalled {
            Some(StepState::Done { output: Some(Kept::Inline(json)), degraded }) => {
                (json.to_value(), degraded)
            }
            Some(StepState::Done { output: Some(Kept::Blob(file)), degraded }) => {
                let stored = self.attempt.journal.get(file).await?.and_then(|stored| output::parse(&stored));
                let output = stored.map_err(Failure::permanent)?;
                self.make_room(file.bytes as usize, &output)?;
                (output, degraded)
            }
            _ => self.run_and_journal(frame, step, outputs, at).await?,
        };
        let mut all = frame.degraded.lock();
        *all = all.take().into_iter().chain(degraded).reduce(Degraded::and);
        Ok(output.into())
    }

    async fn run_and_journal(
        &self,
        frame: &Frame<'_>,
        step: &Step,
        outputs: &Outputs,
        mut at: Place,
    ) -> Done<Value> {
        let calls = step.skill().map(|skill| &**self.attempt.plan.skill(skill));
        at.run = self.record(|progress| progress.start(&at.path, step.kind(), calls, self.now())).await?;
        let acted = async {
            let (output, degraded) = self.act(frame, step, outputs, &at).await?;
            let json = JsonText::new(&output);
            match self.make_room(json.as_str().len(), &output) {
                Ok(()) => Ok(((output, json), degraded)),
                Err(_)
                    if self.progress.lock().await.has_marker(&at.path, |marker| *marker == Marker::Open) =>
                {
                    Err(Stop::Person(
                        self.progress.lock().await.doubt(&at.path, "Its output was too large to keep."),
                    ))
                }
                Err(failure) => Err(failure.into()),
            }
        };
        let done = self.as_a_step(step, &at, acted).await;
        if done.is_err() {
            self.progress.lock().await.close(&at.path, &done, self.now());
        }
        let ((output, json), degraded) = done?;
        let kept = Kept::of(&json);
        if let Kept::Blob(file) = kept {
            // Said first, so that the blob is removed even if this attempt gets no further.
            if !self.progress.lock().await.has_blobs {
                self.record(|progress| progress.has_blobs = true).await?;
            }
            self.attempt.journal.put(file, &json).await?;
        }
        let state = StepState::Done { output: Some(kept), degraded: degraded.clone() };
        self.record(|progress| progress.end(&at.path, state, self.now())).await?;
        Ok((output, degraded))
    }

    fn make_room(&self, bytes: usize, output: &Value) -> Result<(), Failure> {
        let mut room = self.room.lock();
        let mut values_left = room.1;
        *room = room
            .0
            .checked_sub(bytes)
            .filter(|_| json::is_small(output, &mut values_left))
            .map(|bytes_left| (bytes_left, values_left))
            .ok_or_else(|| {
                let (most, values) = (size(limits::STEP_OUTPUT_BYTES as u64), limits::STEP_OUTPUT_VALUES);
                let message = format!(
                    "The outputs of the steps are together over the limit of {most} or {values} values."
                );
                Failure::permanent(Problem::new(
                    Code::OUTPUT_TOO_LARGE,
                    message,
                    "Ask for less, or split the work over several calls.",
                    Retry::NewId,
                ))
            })?;
        Ok(())
    }
}

impl Progress {
    /// Notes how a step ended, without its output.
    pub(super) fn close<T>(&mut self, path: &str, done: &Done<T>, now: jiff::Timestamp) {
        let state = match done {
            Ok(_) => return self.time(path, StepState::Done { output: None, degraded: None }, now),
            Err(Stop::Failed(Failure { problem, .. }) | Stop::Person(problem)) => {
                StepState::Failed(problem.brief())
            }
            Err(Stop::Later(_) | Stop::Interrupted) => return,
        };
        self.time(path, state, now);
    }
}

impl Stop {
    fn more_pressing(self, other: Self) -> Self {
        let rank = |stop: &Self| match stop {
            Self::Later(_) => 0,
            Self::Failed(_) => 1,
            Self::Person(cause) => 2 + u8::from(cause.code == Code::OUTCOME_UNKNOWN),
            Self::Interrupted => 4,
        };
        match (self, other) {
            (Self::Later(one), Self::Later(other)) => Self::Later(one.min(other)),
            (one, other) if rank(&other) > rank(&one) => other,
            (one, _) => one,
        }
    }

    /// Says which step it came out of. A question for the user stays as it was asked.
    fn out_of(self, step: &Step) -> Self {
        let locate = |problem: Problem| match step.kind().is_group() || problem.code == Code::OUTCOME_UNKNOWN
        {
            true => problem,
            false => problem.saying(format!("Step `{}`: {}", step.name, problem.message)),
        };
        match self {
            Self::Failed(mut failure) if failure.kind != FailureKind::NeedsInput => {
                failure.within.push(step.kind());
                Self::Failed(Failure { problem: locate(failure.problem), ..failure })
            }
            Self::Person(cause) => Self::Person(locate(cause)),
            other => other,
        }
    }
}

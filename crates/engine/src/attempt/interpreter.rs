//! The entry to an attempt, and the state that all its steps share. The sibling modules add [`Interpreter`]'s methods.

use std::sync::Arc;

use futures::lock::Mutex;
use jiff::Timestamp;
use serde_json::Value;
use skillet_skill::{
    Conditions, Demand, Digest, FailureKind, JsonText, Manifest, Plan, Problem, limits,
    manifest::{Step, Verify},
    template::Scope,
};

use super::{
    host::{Host, Interrupted, Journal, OutputsByStep},
    stop::{Produced, Stop},
};
use crate::{Degraded, Ending, InvocationId, Progress, StepCall, progress::child_path};

pub struct Attempt<'a> {
    pub id: &'a InvocationId,
    pub plan: &'a Plan,
    pub arguments: &'a JsonText,
    /// The values that every template of the call can read, in the skills that it calls too.
    pub globals: &'a Scope,
    /// The conditions under which a called skill waits for confirmation.
    pub conditions: &'a Conditions,
    /// The first attempt is number 1.
    pub number: u32,
    /// The call's deadline. No retry is scheduled after it.
    pub deadline: Timestamp,
    pub host: &'a dyn Host,
    pub journal: &'a dyn Journal,
}

#[derive(Debug)]
pub struct AttemptReport {
    pub outcome: AttemptOutcome,
    /// Not saved yet: the caller stores it in the same write as the outcome.
    pub progress: Progress,
}

#[derive(Debug)]
pub enum AttemptOutcome {
    Ended {
        ending: Box<Ending>,
        /// Present when `ending` holds only a shortened form of the output.
        whole_output: Option<JsonText>,
    },
    RetryAt(Timestamp),
    /// The call needs a ticket, with this cause.
    NeedsHuman(Problem),
    /// The step has not started, and must be confirmed first.
    NeedsConfirmation(Box<(Demand, StepCall)>),
}

pub(super) struct Interpreter<'a> {
    pub attempt: Attempt<'a>,
    /// The lock is held during a save, so that parallel steps save one at a time.
    pub progress: Mutex<Progress>,
    pub budget: parking_lot::Mutex<OutputBudget>,
}

/// How much more the outputs of the call's steps may hold.
pub(super) struct OutputBudget {
    pub bytes: usize,
    pub values: usize,
}

/// A position in the call, with what it inherits from the steps around it.
#[derive(Clone)]
pub(super) struct Position {
    pub path: String,
    /// When the composite skills around this position run out of time.
    pub deadline: Timestamp,
    /// Whether a step around this position is declared irreversible.
    pub at_most_once: bool,
    pub verifier: Option<Arc<Verifier>>,
    /// How often this position has been run, this time included.
    pub run: u32,
}

/// The `verify` of a step, for the one piece of irreversible work at or under that step.
pub(super) struct Verifier {
    pub step: String,
    /// The path whose idempotency key all of the step shares, so that its arguments, its work and its verifier agree.
    pub key_path: String,
    pub verify: Verify,
    /// The values that the step's templates can read.
    pub scope: Scope,
}

/// One run of a skill, with its fallback chain.
#[derive(Clone, Copy)]
pub(super) struct SkillRun<'a> {
    pub skill: &'a Arc<Manifest>,
    pub arguments: &'a JsonText,
    pub at: &'a Position,
}

/// What the steps of one run of a composite skill share.
pub(super) struct Frame<'a> {
    pub run: SkillRun<'a>,
    /// The arguments, parsed once for all the templates.
    pub input: Arc<Value>,
    pub degraded: parking_lot::Mutex<Option<Degraded>>,
}

/// One step of a frame, with the outputs that it can see.
#[derive(Clone, Copy)]
pub(super) struct StepRun<'a> {
    pub frame: &'a Frame<'a>,
    pub step: &'a Step,
    pub outputs: &'a OutputsByStep,
    pub at: &'a Position,
}

impl Attempt<'_> {
    /// Runs the call onward from `progress`.
    pub async fn run(self, progress: Progress) -> Result<AttemptReport, Interrupted> {
        let root = Position {
            path: String::new(),
            deadline: Timestamp::MAX,
            at_most_once: false,
            verifier: None,
            run: self.number,
        };
        let budget = OutputBudget { bytes: limits::STEP_OUTPUT_BYTES, values: limits::STEP_OUTPUT_VALUES };
        let run = SkillRun { skill: &self.plan.root, arguments: self.arguments, at: &root };
        let must_verify = !progress.verifications.is_empty();
        let this = Interpreter { attempt: self, progress: Mutex::new(progress), budget: budget.into() };
        let result = if must_verify {
            Err(Box::pin(this.run_verifications()).await)
        } else {
            this.run_skill(run).await
        };
        let result = match result {
            Err(stop) => Err(this.unless_verifiable(stop).await),
            produced => produced,
        };
        let outcome = match result {
            Ok(Produced { output, degraded }) => {
                let (ending, whole_output) = Ending::with_output(output, degraded);
                AttemptOutcome::Ended { ending: ending.into(), whole_output }
            }
            Err(Stop::RetryAt(due)) => AttemptOutcome::RetryAt(due),
            Err(Stop::Failed(failure)) if failure.kind == FailureKind::NeedsInput => {
                Ending::NeedsInput(failure.problem).into()
            }
            Err(Stop::Failed(failure)) => Ending::Failed(failure.problem).into(),
            Err(Stop::NeedsHuman(cause)) => AttemptOutcome::NeedsHuman(cause),
            Err(Stop::NeedsConfirmation(asked)) => AttemptOutcome::NeedsConfirmation(asked),
            Err(Stop::Interrupted) => return Err(Interrupted),
        };
        Ok(AttemptReport { outcome, progress: this.progress.into_inner() })
    }
}

impl From<Ending> for AttemptOutcome {
    fn from(ending: Ending) -> Self {
        Self::Ended { ending: ending.into(), whole_output: None }
    }
}

impl Interpreter<'_> {
    pub fn now(&self) -> Timestamp {
        self.attempt.host.now()
    }

    /// Changes the progress, and saves it before the attempt goes on.
    pub async fn save<T>(&self, change: impl FnOnce(&mut Progress) -> T) -> Result<T, Interrupted> {
        let mut progress = self.progress.lock().await;
        let changed = change(&mut progress);
        self.attempt.journal.save(&progress).await.map(|()| changed)
    }

    pub fn idempotency_key(&self, path: &str) -> String {
        match path {
            "" => self.attempt.id.to_string(),
            _ => format!("{}.{}", self.attempt.id, &Digest::of(path.as_bytes()).to_string()[..16]),
        }
    }

    /// The values that a template at this position can read.
    pub fn scope(&self, frame: &Frame, outputs: &OutputsByStep, at: &Position) -> Scope {
        let key = Value::from(self.idempotency_key(at.key_path())).into();
        let globals = self.attempt.globals.keeping_settings(&frame.run.skill.settings);
        globals.with("input", frame.input.clone()).with("idempotency_key", key).with_steps(outputs)
    }
}

impl Position {
    /// The path from which the idempotency key is derived.
    pub fn key_path(&self) -> &str {
        self.verifier.as_ref().map_or(&self.path, |verifier| &verifier.key_path)
    }

    pub fn child(&self, name: &str) -> Self {
        Self { path: child_path(&self.path, name), ..self.clone() }
    }
}

//! One attempt at a call. It starts from the top each time, and passes over what the journal holds.

mod ladder;
mod preflight;
mod spans;
mod steps;
#[cfg(test)]
mod tests;
mod work;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::lock::Mutex;
use jiff::Timestamp;
use serde_json::{Map, Value};
use skillet_skill::{
    Code, Digest, Effects, Failure, FailureKind, FileRef, JsonText, Manifest, Plan, Problem, Schema,
    arguments::Sent,
    limits,
    output::{self, Output},
    template::Scope,
};

use crate::{Degraded, Ending, InvocationId, Progress, progress::child_path};

pub struct Attempt<'a> {
    pub id: &'a InvocationId,
    pub plan: &'a Plan,
    pub arguments: &'a JsonText,
    pub number: u32,
    /// The call's. No retry is planned beyond it.
    pub deadline: Timestamp,
    pub host: &'a dyn Host,
    pub journal: &'a dyn Journal,
}

/// What comes of an attempt.
#[derive(Debug)]
pub enum Attempted {
    /// With the output's whole text, when the ending holds only a shortened form.
    Ended(Box<Ending>, Option<JsonText>),
    RetryAt(Timestamp),
    NeedsAPerson(Problem),
}

/// Does the work that steps ask for.
#[async_trait]
pub trait Host: Sync {
    fn now(&self) -> Timestamp;
    /// From 0 to 1.
    fn chance(&self) -> f64;
    /// Refuses a skill that lacks a grant.
    fn admit_skill(&self, skill: &Manifest) -> Result<(), Failure>;
    /// Refuses work that is sure or likely to fail, before it counts as started.
    fn admit_work(&self, work: &Work) -> Result<(), Failure>;
    /// Returns what should be JSON.
    async fn perform(&self, work: Work<'_>) -> Result<Vec<u8>, Failure>;
    /// The output of a skill that only instructs, as JSON.
    fn instructions(&self, skill: &Manifest, arguments: &JsonText) -> Result<Vec<u8>, Failure>;

    /// Whether spans may hold arguments and outputs.
    fn traces_data(&self) -> bool {
        false
    }

    // A manifest can make the following costly, so a host that serves several callers runs them within limits.

    async fn check(
        &self,
        skill: &Arc<Manifest>,
        arguments: &JsonText,
        returned: Vec<u8>,
    ) -> Result<Output, Problem> {
        output::check(skill, arguments, &returned)
    }

    async fn hand_over(
        &self,
        skill: &Arc<Manifest>,
        arguments: Map<String, Value>,
    ) -> Result<JsonText, Problem> {
        Sent::hand_over(arguments, skill)
    }

    async fn fill(&self, scope: &Scope, config: &Value) -> Result<Value, Failure> {
        scope.fill(config).map_err(Failure::of_template)
    }

    async fn holds(&self, scope: &Scope, condition: &str) -> Result<bool, Failure> {
        scope.holds(condition).map_err(Failure::of_template)
    }
}

/// Keeps a call's progress where the next attempt finds it.
#[async_trait]
pub trait Journal: Sync {
    async fn save(&self, progress: &Progress) -> Result<(), Interrupted>;
    async fn put(&self, file: FileRef, output: &JsonText) -> Result<(), Interrupted>;
    async fn get(&self, file: FileRef) -> Result<Result<Vec<u8>, Problem>, Interrupted>;
}

/// The attempt lost its claim or its store, and must do nothing more.
#[derive(Debug)]
pub struct Interrupted;

pub struct Work<'a> {
    /// Whose grants and limits apply.
    pub skill: &'a Manifest,
    /// Empty for the skill's own component.
    pub step: &'a str,
    pub path: &'a str,
    /// The same in every attempt, and different for each path.
    pub idempotency_key: String,
    pub attempt: u32,
    pub effects: Effects,
    /// It is irreversible, or part of a step that is, and its marker is stored before it starts.
    pub once: bool,
    pub task: Task<'a>,
    /// When the composites around it run out of time.
    until: Timestamp,
}

impl Work<'_> {
    /// How long it may take, if it starts now.
    pub fn timeout(&self, now: Timestamp) -> Result<Duration, Failure> {
        let left = Duration::try_from(self.until.duration_since(now)).ok().filter(|left| !left.is_zero());
        let used_up =
            || Failure::transient(Code::TIMEOUT, "Other steps used up the composite's `timeout_seconds`.");
        Ok(left.ok_or_else(used_up)?.min(self.skill.limits.timeout))
    }
}

pub enum Task<'a> {
    Component { path: &'a str, arguments: JsonText },
    Template { path: &'a str, scope: Scope },
    Query { database: String, sql: String, params: Vec<Value>, max_rows: usize },
    Llm { prompt: String, output_schema: Option<&'a Schema> },
}

struct Run<'a> {
    attempt: Attempt<'a>,
    /// Held while it is saved, so that parallel steps save in turn.
    progress: Mutex<Progress>,
    /// The bytes and values that outputs of steps may still take up.
    room: parking_lot::Mutex<(usize, usize)>,
}

/// A place in the call, with what it inherits from those around it.
#[derive(Clone)]
struct Place {
    path: String,
    /// When the composites around it run out of time.
    until: Timestamp,
    /// A step around it is irreversible.
    once: bool,
    /// How often this place has been run, this time included.
    run: u32,
}

/// Why a part of the call gave no output, from the least pressing to the most.
enum Stop {
    Later(Timestamp),
    Failed(Failure),
    Person(Problem),
    Interrupted,
}

/// An output, and why it is second best if it is.
type Done<T> = Result<(T, Option<Degraded>), Stop>;

impl Attempt<'_> {
    /// The progress that comes back is not saved yet: it goes with the record's next change.
    pub async fn run(self, progress: Progress) -> Result<(Attempted, Progress), Interrupted> {
        let top = Place { path: String::new(), until: Timestamp::MAX, once: false, run: self.number };
        let run = Run {
            attempt: self,
            progress: Mutex::new(progress),
            room: (limits::STEP_OUTPUT_BYTES, limits::STEP_OUTPUT_VALUES).into(),
        };
        let ended = |ending: Ending| Attempted::Ended(ending.into(), None);
        let attempted = match run.skill(&run.attempt.plan.root, run.attempt.arguments, top).await {
            Ok((output, degraded)) => {
                let (ending, whole) = Ending::with_output(output, degraded);
                Attempted::Ended(ending.into(), whole)
            }
            Err(Stop::Later(at)) => Attempted::RetryAt(at),
            Err(Stop::Failed(failure)) if failure.kind == FailureKind::NeedsInput => {
                ended(Ending::NeedsInput(failure.problem))
            }
            Err(Stop::Failed(failure)) => ended(Ending::Failed(failure.problem)),
            Err(Stop::Person(cause)) => Attempted::NeedsAPerson(cause),
            Err(Stop::Interrupted) => return Err(Interrupted),
        };
        Ok((attempted, run.progress.into_inner()))
    }
}

impl Run<'_> {
    fn now(&self) -> Timestamp {
        self.attempt.host.now()
    }

    async fn record<T>(&self, change: impl FnOnce(&mut Progress) -> T) -> Result<T, Interrupted> {
        let mut progress = self.progress.lock().await;
        let answer = change(&mut progress);
        self.attempt.journal.save(&progress).await.map(|()| answer)
    }

    fn idempotency_key(&self, path: &str) -> String {
        match path {
            "" => self.attempt.id.to_string(),
            _ => format!("{}.{}", self.attempt.id, &Digest::of(path.as_bytes()).to_string()[..16]),
        }
    }
}

impl Place {
    fn child(&self, name: &str) -> Self {
        Self { path: child_path(&self.path, name), ..self.clone() }
    }
}

impl From<Interrupted> for Stop {
    fn from(_: Interrupted) -> Self {
        Self::Interrupted
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

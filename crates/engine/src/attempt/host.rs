//! What an attempt needs from the outside world: a host that executes work, and a journal that stores progress.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::future::BoxFuture;
use jiff::Timestamp;
use serde_json::{Map, Value};
use skillet_skill::{
    Code, Effects, Failure, FileRef, JsonText, Manifest, Name, Problem, Schema,
    manifest::{Once, Step},
    output::Output,
    template::Scope,
};

use crate::{Hold, OnceKey, Progress};

/// Executes the work of one attempt.
///
/// A manifest can make its schemas and templates costly, so a host that serves several callers applies them within
/// limits of time and memory.
#[async_trait]
pub trait Host: Sync {
    fn now(&self) -> Timestamp;
    /// A random number from 0 to 1, which spreads out the pauses between retries.
    fn jitter(&self) -> f64;
    /// Whether spans may hold arguments and outputs.
    fn traces_data(&self) -> bool;

    /// Refuses a skill that cannot run here, such as one that is disabled or lacks a grant.
    fn admit_skill(&self, skill: &Manifest) -> Result<(), Failure>;
    /// Refuses work that is likely to fail, before the work counts as started.
    fn admit_work(&self, work: &Work) -> Result<(), Failure>;
    /// Fills in the templates of the work's config. Nothing may take effect until the task is awaited, because the
    /// marker of irreversible work is stored in between.
    async fn prepare<'a>(&'a self, work: &'a Work<'a>) -> Result<Task<'a>, Failure>;

    /// Repairs and validates the arguments that one skill passes to another.
    async fn check_arguments(
        &self,
        skill: &Arc<Manifest>,
        arguments: Map<String, Value>,
    ) -> Result<JsonText, Problem>;
    /// Parses what a step returned, and gives it as compact text too.
    async fn parse_step_output(&self, returned: Vec<u8>) -> Result<(Value, JsonText), Problem>;
    /// Validates, summarises and shortens what a skill returned.
    async fn check_output(
        &self,
        skill: &Arc<Manifest>,
        arguments: &JsonText,
        returned: Vec<u8>,
    ) -> Result<Output, Problem>;
    /// Says how `value` breaks `schema`, if it does.
    async fn validate(&self, schema: &Schema, value: &Value) -> Result<(), String>;
    /// Evaluates each template in `config`.
    async fn fill(&self, scope: &Scope, config: &Value) -> Result<Value, Failure>;
    /// Evaluates the condition of a choice's branch.
    async fn holds(&self, scope: &Scope, condition: &str) -> Result<bool, Failure>;
}

/// Work that is ready to start. It resolves to bytes that should be JSON, which the engine then checks.
pub type Task<'a> = BoxFuture<'a, Result<Vec<u8>, Failure>>;

/// The outputs of a skill's finished steps, by step name.
pub type OutputsByStep = BTreeMap<String, Arc<Value>>;

/// One unit of work for the host: a step that is not control flow, or the whole of a skill that has no steps.
pub struct Work<'a> {
    /// The skill whose grants and limits apply.
    pub skill: &'a Manifest,
    /// `None` for a skill that has no steps.
    pub step: Option<&'a Step>,
    /// The work's position in the call. See [`Progress`].
    pub path: &'a str,
    /// The arguments of `skill`.
    pub arguments: &'a JsonText,
    pub outputs: &'a OutputsByStep,
    /// The values that the step's templates can read.
    pub scope: &'a Scope,
    /// The same in every attempt, and different for each path. The work under a verified step has that step's key.
    pub idempotency_key: String,
    /// How often this work has been started, this time included.
    pub attempt: u32,
    pub effects: Effects,
    /// Whether the work is irreversible, or is part of an irreversible step. Its marker is then stored before it starts.
    pub at_most_once: bool,
    /// Whether a doubt is verified by asking about `idempotency_key`. A component's write must then carry exactly that
    /// key, and a write under any other key must first be logged where [`Journal::has_logged_writes`] finds it.
    pub is_verified_by_key: bool,
    /// When the composite skills around the work run out of time.
    pub(super) deadline: Timestamp,
}

/// Stores a call's progress where the next attempt finds it.
#[async_trait]
pub trait Journal: Sync {
    async fn save(&self, progress: &Progress) -> Result<(), Interrupted>;
    /// Stores a step's output that is too large for the record.
    async fn put(&self, file: FileRef, output: &JsonText) -> Result<(), Interrupted>;
    async fn get(&self, file: FileRef) -> Result<Vec<u8>, ReadError>;
    /// Whether the write log has an entry for the work at `path`.
    fn has_logged_writes(&self, path: &str) -> bool;
    /// The `once` rule that the skill's live version had when the call was accepted.
    fn live_once(&self, skill: &Name) -> Option<&Once>;
    /// Takes a business key for the call, unless another call holds it.
    async fn start_key(&self, key: &OnceKey) -> Result<Option<Hold>, Interrupted>;
}

/// The attempt has lost its claim or its store, and must do nothing more.
#[derive(Debug)]
pub struct Interrupted;

/// Why a step's stored output was not read.
#[derive(Debug)]
pub enum ReadError {
    /// The store is unavailable. A later attempt may succeed.
    Interrupted,
    /// The output is missing or damaged, so the step fails.
    Unreadable(Problem),
}

impl Work<'_> {
    /// Empty for a skill that has no steps.
    pub fn step_name(&self) -> &str {
        self.step.map_or("", |step| &step.name)
    }

    /// How long the work may take if it starts at `now`.
    pub fn timeout(&self, now: Timestamp) -> Result<Duration, Failure> {
        Ok(time_left(self.deadline, now)?.min(self.skill.limits.timeout))
    }
}

pub(super) fn time_left(deadline: Timestamp, now: Timestamp) -> Result<Duration, Failure> {
    let left = Duration::try_from(deadline.duration_since(now)).ok().filter(|left| !left.is_zero());
    left.ok_or_else(|| {
        Failure::transient(Code::TIMEOUT, "Other steps used up the composite's `timeout_seconds`.")
    })
}

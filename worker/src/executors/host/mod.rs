//! What the executors run in: the worker's side of the engine's [`Host`] trait.

mod call_files;
mod capabilities;
mod context;
mod files;
mod journal;
mod meter;
mod package;
mod request;
mod tokens;

use std::sync::Arc;

use async_trait::async_trait;
pub(crate) use call_files::{CallFiles, LocalFile};
pub use capabilities::Capabilities;
pub(crate) use context::{AttemptContext, Guards, MeteredAttempt, StepContext};
pub(crate) use files::{disk_failure, label_of};
use jiff::Timestamp;
pub(crate) use journal::MemoryJournal;
pub(crate) use meter::Meter;
pub(crate) use package::{LoadedPackage, LoadedPlan};
pub(crate) use request::RequestEntry;
use serde_json::{Map, Value};
use skillet_engine::{Host, Record, Task, Work};
use skillet_isolate::skills as isolated;
use skillet_skill::{
    Code, Failure, Grant, JsonText, Manifest, Problem, Retry, Schema,
    output::Output,
    template::{Absent, Scope},
};
use skillet_store::FaultKind;
pub(crate) use tokens::TokenSource;

#[async_trait]
impl Host for AttemptContext<'_> {
    fn now(&self) -> Timestamp {
        let now = self.guards.map_or_else(Timestamp::now, |guards| guards.store.now());
        self.fixtures.and_then(|fixtures| now.checked_add(fixtures.mocks.skipped()).ok()).unwrap_or(now)
    }

    /// A test case has no jitter, so that its timing is the same in every run.
    fn jitter(&self) -> f64 {
        if self.fixtures.is_some() { 0.5 } else { fastrand::f64() }
    }

    fn traces_data(&self) -> bool {
        skillet_telemetry::with_data()
    }

    fn admit_skill(&self, skill: &Manifest) -> Result<(), Failure> {
        self.check_enabled(skill)?;
        check_cross_pool_grants(&self.skills.plan.root, skill)?;
        self.check_credentials(skill)?;
        let withheld = self.injections().is_some_and(|(injections, record)| {
            !skill.needs.is_empty()
                && injections.apply(&[FaultKind::MissingGrant], record, &skill.name).is_some()
        });
        let is_missing = |need: &&Grant| withheld || !self.capabilities.granted.contains(need);
        let missing: Vec<Grant> = skill.required_needs().filter(is_missing).cloned().collect();
        if !missing.is_empty() && self.fixtures.is_none() {
            return Err(Failure::not_granted(&skill.name, &missing));
        }
        let refusal = self.skills.package(skill).refusal();
        refusal.map_or(Ok(()), |problem| Err(Failure::permanent(problem.clone())))
    }

    fn admit_work(&self, work: &Work) -> Result<(), Failure> {
        self.check_enabled(work.skill)?;
        // A call that has had a ticket runs because a person asked for that, so an open circuit does not stop it. Nor
        // does it stop a verification, which has only a few tries before it needs a person.
        let is_exempt = |record: &Record| record.ticket.is_some() || record.progress.is_verifying();
        let guards = self.guards.filter(|_| !self.record.is_some_and(is_exempt));
        guards.map_or(Ok(()), |guards| guards.breakers.admit(&self.circuit(work), &work.skill.name))
    }

    async fn prepare<'a>(&'a self, work: &'a Work<'a>) -> Result<Task<'a>, Failure> {
        super::prepare(StepContext::new(self, work)).await
    }

    async fn check_arguments(
        &self,
        skill: &Arc<Manifest>,
        arguments: Map<String, Value>,
    ) -> Result<JsonText, Problem> {
        let effects = self.skills.plan.effects_of(skill);
        isolated::validate_step_arguments(&self.owner(), arguments, skill, effects).await
    }

    async fn parse_step_output(&self, returned: Vec<u8>) -> Result<(Value, JsonText), Problem> {
        isolated::parse_step_output(returned).await
    }

    async fn check_output(
        &self,
        skill: &Arc<Manifest>,
        arguments: &JsonText,
        returned: Vec<u8>,
    ) -> Result<Output, Problem> {
        isolated::check_output(&self.owner(), skill, arguments, &self.globals, returned).await
    }

    async fn validate(&self, schema: &Schema, value: &Value) -> Result<(), String> {
        isolated::validate_value(&self.owner(), schema, value).await
    }

    async fn fill(&self, scope: &Scope, config: &Value) -> Result<Value, Failure> {
        isolated::fill(&self.owner(), scope, config, Absent::Null).await
    }

    async fn holds(&self, scope: &Scope, condition: &str) -> Result<bool, Failure> {
        isolated::holds(&self.owner(), scope, condition).await
    }
}

/// A skill of another pool has other publishers, who must not get this pool's grants just by asking. Such a skill may
/// use only the grants that the root skill lists too.
fn check_cross_pool_grants(root: &Manifest, skill: &Manifest) -> Result<(), Failure> {
    let unlisted = skill.needs.difference(&root.needs).find(|grant| **grant != Grant::Llm);
    let Some(grant) = unlisted.filter(|_| skill.pool != root.pool) else { return Ok(()) };
    let message = format!(
        "`{}` is of the pool `{}`, and asks the pool `{}` for {grant}.",
        skill.name, skill.pool, root.pool
    );
    let fix =
        format!("If it may have that, the author of `{}` must list it under `dependencies` too.", root.name);
    Err(Failure::permanent(Problem::new(Code::CAPABILITY_DENIED, message, fix, Retry::Never)))
}

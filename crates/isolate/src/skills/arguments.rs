//! Repairs and checks arguments against a skill's `input_schema`.

use std::{sync::Arc, time::Duration};

use serde_json::{Map, Value};
use skillet_skill::{
    Code, Effects, JsonText, Manifest, Problem, Retry,
    arguments::{Arguments, RawArguments},
};

use super::{
    cheap::{is_cheap, is_cheap_schema},
    manifests::SharedManifest,
    pool::{POOL, SCHEMA_LIMITS, unavailable},
};
use crate::{JobError, job::job};

/// The wait is bounded, because a waiting request holds some of the router's capacity, which other callers need.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);

/// Validates a caller's arguments. `effects` come from `Plan::effects`.
pub async fn validate_arguments(
    owner: &str,
    raw: RawArguments,
    skill: &Arc<Manifest>,
    effects: Effects,
) -> Result<Arguments, Problem> {
    if is_cheap(raw.fields()) && is_cheap_schema(&skill.input_schema) {
        return raw.validate(skill, effects);
    }
    let slot = POOL.slot_unless_stalled(owner, STALL_TIMEOUT).await.ok_or_else(|| {
        let message = format!("Earlier arguments to `{}` are still being checked.", skill.name);
        Problem::new(Code::OVERLOADED, message, "Send it again shortly.", Retry::SameId)
    })?;
    slot.run(ValidateArguments { raw, skill: skill.into(), effects })
        .await
        .map_err(|error| too_costly(skill, &error))?
}

/// Validates what one skill passes to another. `effects` come from `Plan::effects_of` the called skill.
pub async fn validate_step_arguments(
    owner: &str,
    arguments: Map<String, Value>,
    skill: &Arc<Manifest>,
    effects: Effects,
) -> Result<JsonText, Problem> {
    if is_cheap(&arguments) && is_cheap_schema(&skill.input_schema) {
        return RawArguments::validate_for_step(arguments, skill, effects);
    }
    let validated = POOL.run(owner, ValidateStepArguments { arguments, skill: skill.into(), effects }).await;
    validated.map_err(|error| Problem { retry: Retry::NewId, ..too_costly(skill, &error) })?
}

/// Says what is wrong with the values that are present. Missing arguments do not count.
pub async fn invalid_values(
    owner: &str,
    raw: RawArguments,
    skill: &Arc<Manifest>,
    effects: Effects,
) -> Option<String> {
    let found = POOL.run(owner, InvalidValues { raw, skill: skill.into(), effects }).await;
    found.unwrap_or_else(|error| Some(format!("checking them {error}")))
}

fn too_costly(skill: &Manifest, error: &JobError) -> Problem {
    if let JobError::Unavailable(error) = error {
        return unavailable(error);
    }
    let message = format!("Checking these arguments against the schema of `{}` {error}.", skill.name);
    let fix = "Send fewer or less deeply nested values. If that does not help, the skill's author must simplify its schema.";
    Problem::new(Code::PARAM_INVALID, message, fix, Retry::SameId)
}

job! {
    ValidateArguments(raw: RawArguments, skill: SharedManifest, effects: Effects) -> Result<Arguments, Problem>,
    SCHEMA_LIMITS,
    raw.validate(&skill, effects),
}

job! {
    ValidateStepArguments(arguments: Map<String, Value>, skill: SharedManifest, effects: Effects)
        -> Result<JsonText, Problem>,
    SCHEMA_LIMITS,
    RawArguments::validate_for_step(arguments, &skill, effects),
}

job! {
    InvalidValues(raw: RawArguments, skill: SharedManifest, effects: Effects) -> Option<String>,
    SCHEMA_LIMITS,
    raw.invalid_values(&skill, effects),
}

//! Repairs and checks a skill's arguments, and checks, summarises and shortens what it returned.

use std::{sync::Arc, time::Duration};

use serde_json::{Map, Value};
use skillet_skill::{
    Code, Effects, JsonText, Manifest, Problem, Retry, Schema,
    arguments::{Arguments, RawArguments},
    output::{self, Output},
    template::Scope,
};
use tokio::task::spawn_blocking;

use super::{
    cheap::{is_cheap, is_cheap_output, is_cheap_schema, is_cheap_value},
    jobs::{
        CheckOutput, InvalidValues, POOL, ValidateArguments, ValidateStepArguments, ValidateValue,
        unavailable,
    },
};
use crate::{JobError, process::INLINE_BYTES};

/// The wait is bounded, because a waiting request holds some of the router's capacity, which other callers need.
pub(super) const STALL_TIMEOUT: Duration = Duration::from_secs(2);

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
    let validated = slot.run(ValidateArguments { raw, skill: skill.into(), effects }).await;
    validated.map_err(|error| too_costly(skill, &error))?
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

/// The limits of an output bound this work, so a thread is enough to keep it from delaying other calls.
pub async fn parse_step_output(returned: Vec<u8>) -> Result<(Value, JsonText), Problem> {
    if returned.len() <= INLINE_BYTES {
        return output::parse_step(&returned);
    }
    spawn_blocking(move || output::parse_step(&returned)).await.map_err(|error| unavailable(&error.into()))?
}

pub async fn check_output(
    owner: &str,
    skill: &Arc<Manifest>,
    arguments: &JsonText,
    globals: &Scope,
    returned: Vec<u8>,
) -> Result<Output, Problem> {
    if is_cheap_output(skill, &returned) {
        return output::check(skill, arguments, &returned);
    }
    output::check_size(returned.len())?;
    let returned: Arc<str> = String::from_utf8(returned)
        .map_err(|error| output::invalid(format!("The skill's output is not JSON ({error}).")))?
        .into();
    let run = |summary_failure| {
        let (arguments, returned) = (arguments.clone(), returned.clone());
        POOL.run(
            owner,
            CheckOutput {
                skill: skill.into(),
                arguments,
                globals: globals.clone(),
                returned,
                summary_failure,
            },
        )
    };
    let checked = match run(None).await {
        // The work is done, so a costly summary must not fail the call.
        Err(error) if skill.result_summarizer.is_some() => run(Some(format!("it {error}"))).await,
        checked => checked,
    };
    checked.map_err(|error| match error {
        JobError::Unavailable(error) => unavailable(&error),
        _ => output::invalid(format!(
            "Checking the output against `output_schema` and `valid_result` {error}."
        )),
    })?
}

/// Says how `value` breaks `schema`, if it does.
pub async fn validate_value(owner: &str, schema: &Schema, value: &Value) -> Result<(), String> {
    if is_cheap_value(value) && is_cheap_schema(schema) {
        return output::conform(schema, value);
    }
    let checked =
        POOL.run(owner, ValidateValue { schema: schema.as_value().clone(), value: value.clone() }).await;
    checked.map_err(|error| format!("checking it {error}"))?
}

//! Checks, summarises and shortens what a skill returned.

use std::sync::Arc;

use serde_json::Value;
use skillet_skill::{
    JsonText, Manifest, Problem, Schema, limits,
    output::{self, Output},
};

use super::{
    cheap::{self, is_cheap_schema, is_cheap_value},
    manifests::SharedManifest,
    pool::{POOL, SCHEMA_LIMITS, TEMPLATE_LIMITS, unavailable},
};
use crate::{JobError, job::job};

pub async fn check_output(
    owner: &str,
    skill: &Arc<Manifest>,
    arguments: &JsonText,
    returned: Vec<u8>,
) -> Result<Output, Problem> {
    if is_cheap(skill, &returned) {
        return output::check(skill, arguments, &returned);
    }
    output::check_size(returned.len())?;
    let returned: Arc<str> = String::from_utf8(returned)
        .map_err(|error| output::invalid(format!("The skill's output is not JSON ({error}).")))?
        .into();
    let run = |summary_failure| {
        let (arguments, returned) = (arguments.clone(), returned.clone());
        POOL.run(owner, CheckOutput { skill: skill.into(), arguments, returned, summary_failure })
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

fn is_cheap(skill: &Manifest, returned: &[u8]) -> bool {
    if skill.valid_result.is_some() || skill.result_summarizer.is_some() {
        return false;
    }
    let Some(schema) = &skill.output_schema else { return returned.len() <= limits::INLINE_OUTPUT_BYTES };
    returned.len() <= cheap::MAX_BYTES
        && is_cheap_schema(schema)
        && output::parse(returned).ok().is_none_or(|value| is_cheap_value(&value))
}

// `summary_failure` says why `result_summarizer` failed in an earlier run. If it is set, the summarizer is skipped.
job! {
    CheckOutput(skill: SharedManifest, arguments: JsonText, returned: Arc<str>, summary_failure: Option<String>)
        -> Result<Output, Problem>,
    TEMPLATE_LIMITS,
    match summary_failure {
        Some(why) => output::check_with(&skill, &arguments, returned.as_bytes(), |_, _| Err(why)),
        None => output::check(&skill, &arguments, returned.as_bytes()),
    },
}

job! {
    ValidateValue(schema: Value, value: Value) -> Result<(), String>,
    SCHEMA_LIMITS,
    output::conform(&Schema::new(schema), &value),
}

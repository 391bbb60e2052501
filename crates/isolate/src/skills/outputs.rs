//! Checks, summarises and shortens what a skill returned.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillet_skill::{
    JsonText, Manifest, Problem, Schema, limits,
    output::{self, Output},
};

use super::{
    POOL, SCHEMA_LIMITS, TEMPLATE_LIMITS,
    light::{self, is_light_schema, is_light_value},
    manifests::SharedManifest,
    unavailable,
};
use crate::{Job, Limits, Stopped};

pub async fn check_output(
    owner: &str,
    skill: &Arc<Manifest>,
    arguments: &JsonText,
    returned: Vec<u8>,
) -> Result<Output, Problem> {
    if is_light(skill, &returned) {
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
        Err(stopped) if skill.result_summarizer.is_some() => run(Some(format!("it {stopped}"))).await,
        checked => checked,
    };
    checked.map_err(|stopped| match stopped {
        Stopped::Unavailable(error) => unavailable(&error),
        _ => output::invalid(format!(
            "Checking the output against `output_schema` and `valid_result` {stopped}."
        )),
    })?
}

/// Says how `value` breaks `schema`, if it does.
pub async fn conform(owner: &str, schema: &Schema, value: &Value) -> Result<(), String> {
    if is_light_value(value) && is_light_schema(schema) {
        return output::conform(schema, value);
    }
    let checked = POOL.run(owner, Conform { schema: schema.as_value().clone(), value: value.clone() }).await;
    checked.map_err(|stopped| format!("checking it {stopped}"))?
}

fn is_light(skill: &Manifest, returned: &[u8]) -> bool {
    if skill.valid_result.is_some() || skill.result_summarizer.is_some() {
        return false;
    }
    let Some(schema) = &skill.output_schema else { return returned.len() <= limits::INLINE_OUTPUT_BYTES };
    returned.len() <= light::MAX_BYTES
        && is_light_schema(schema)
        && output::parse(returned).ok().is_none_or(|value| is_light_value(&value))
}

#[derive(Deserialize, Serialize)]
pub(super) struct CheckOutput {
    skill: SharedManifest,
    arguments: JsonText,
    returned: Arc<str>,
    /// Why `result_summarizer` is not to be tried again.
    summary_failure: Option<String>,
}

impl Job for CheckOutput {
    const NAME: &'static str = "check_output";
    type Output = Result<Output, Problem>;

    fn limits(&self) -> Limits {
        TEMPLATE_LIMITS
    }

    fn run(self) -> Self::Output {
        let (skill, returned) = (&self.skill, self.returned.as_bytes());
        match self.summary_failure {
            Some(why) => output::check_with(skill, &self.arguments, returned, |_, _| Err(why)),
            None => output::check(skill, &self.arguments, returned),
        }
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct Conform {
    schema: Value,
    value: Value,
}

impl Job for Conform {
    const NAME: &'static str = "conform";
    type Output = Result<(), String>;

    fn limits(&self) -> Limits {
        SCHEMA_LIMITS
    }

    fn run(self) -> Self::Output {
        output::conform(&Schema::new(self.schema), &self.value)
    }
}

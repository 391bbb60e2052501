//! Evaluates templates, conditions, and the expressions of a skill's cases.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillet_skill::{
    Code, Failure, JsonText,
    cases::{Assertions, Expect, Observed},
    output,
    template::{Scope, has_templates},
};

use super::pool::{POOL, TEMPLATE_LIMITS, unavailable};
use crate::{JobError, job::job};

/// Renders a template file, and returns the text as a JSON string.
pub async fn render(owner: &str, scope: &Scope, file: &str, source: Arc<str>) -> Result<JsonText, Failure> {
    evaluate(owner, scope.narrowed_to(&source), Template::File { name: file.into(), source }).await
}

/// Evaluates each template in a step's config.
pub async fn fill(owner: &str, scope: &Scope, config: &Value) -> Result<Value, Failure> {
    if !has_templates(config) {
        return Ok(config.clone());
    }
    let filled =
        evaluate(owner, scope.narrowed_to(&config.to_string()), Template::Config(config.clone())).await?;
    Ok(filled.to_value())
}

pub async fn holds(owner: &str, scope: &Scope, condition: &str) -> Result<bool, Failure> {
    let truth = evaluate(owner, scope.narrowed_to(condition), Template::Condition(condition.into())).await?;
    Ok(truth.to_value() == true)
}

/// Lists how a run differs from what its case expects. The list is empty if the case passes.
pub async fn differences(owner: &str, expect: &Expect, seen: &Observed) -> Vec<String> {
    let (mut found, assertions) = expect.differences(seen);
    if let Some(assertions) = assertions {
        let failures = POOL.run(owner, Differences { assertions }).await;
        found.extend(failures.unwrap_or_else(|error| vec![format!("`expect.that` {error}")]));
    }
    found
}

async fn evaluate(owner: &str, scope: Scope, template: Template) -> Result<JsonText, Failure> {
    POOL.run(owner, Evaluate { scope, template }).await.map_err(|error| match error {
        JobError::Unavailable(error) => {
            Failure::transient(Code::SKILL_UNAVAILABLE, unavailable(&error).message)
        }
        _ => Failure::of_template(format!("it {error}")),
    })?
}

#[derive(Deserialize, Serialize)]
enum Template {
    File { name: String, source: Arc<str> },
    Config(Value),
    Condition(String),
}

job! {
    Evaluate(scope: Scope, template: Template) -> Result<JsonText, Failure>,
    TEMPLATE_LIMITS,
    template.evaluate(&scope),
}

job! {
    Differences(assertions: Assertions) -> Vec<String>,
    TEMPLATE_LIMITS,
    assertions.failures(),
}

impl Template {
    fn evaluate(&self, scope: &Scope) -> Result<JsonText, Failure> {
        let value = match self {
            Self::File { name, source } => scope.render(name, source).map(Value::from),
            Self::Config(config) => scope.fill(config),
            Self::Condition(condition) => scope.holds(condition).map(Value::from),
        };
        // The value that goes back to the worker is held to the limits of an output.
        output::bounded(&value.map_err(Failure::of_template)?).map_err(Failure::permanent)
    }
}

//! Evaluates templates, conditions, and the expressions of a skill's cases.

use std::sync::Arc;

use serde_json::Value;
use skillet_skill::{
    Code, Failure, JsonText,
    cases::{Expect, Observed},
    template::{Absent, Scope, has_templates},
};

use super::{
    cheap::is_cheap_config,
    jobs::{Differences, Evaluated, Fill, Holds, HoldsForRequest, POOL, Render, unavailable},
    values::STALL_TIMEOUT,
};
use crate::{Job, JobError};

/// Renders a template file, and returns the text as a JSON string.
pub async fn render(owner: &str, scope: &Scope, file: &str, source: Arc<str>) -> Result<JsonText, Failure> {
    evaluate(owner, Render { scope: scope.narrowed_to(&source), file: file.into(), source }).await
}

/// Evaluates each template in a step's config.
pub async fn fill(owner: &str, scope: &Scope, config: &Value, absent: Absent) -> Result<Value, Failure> {
    if !has_templates(config) {
        return Ok(config.clone());
    }
    let source = config.to_string();
    let job = Fill { scope: scope.narrowed_to(&source), config: config.clone(), absent };
    let is_cheap = is_cheap_config(config, source.len(), &job.scope);
    Ok(if is_cheap { job.run() } else { evaluate(owner, job).await }?.to_value())
}

pub async fn holds(owner: &str, scope: &Scope, condition: &str) -> Result<bool, Failure> {
    let job = Holds { scope: scope.narrowed_to(condition), condition: condition.into() };
    Ok(evaluate(owner, job).await?.to_value() == true)
}

/// As [`holds`], for a request that waits in a router. The limits are those of checking its arguments.
pub async fn holds_for_request(owner: &str, scope: Scope, condition: String) -> Result<bool, Failure> {
    let slot = POOL.slot_unless_stalled(owner, STALL_TIMEOUT).await.ok_or_else(|| {
        Failure::transient(Code::OVERLOADED, "Earlier calls of this skill are still being checked.")
    })?;
    let job = HoldsForRequest { scope: scope.narrowed_to(&condition), condition };
    Ok(slot.run(job).await.map_err(not_evaluated)??.to_value() == true)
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

async fn evaluate(owner: &str, job: impl Job<Output = Evaluated>) -> Evaluated {
    POOL.run(owner, job).await.map_err(not_evaluated)?
}

fn not_evaluated(error: JobError) -> Failure {
    match error {
        JobError::Unavailable(error) => {
            Failure::transient(Code::SKILL_UNAVAILABLE, unavailable(&error).message)
        }
        _ => Failure::of_template(format!("it {error}")),
    }
}

//! Executes any step named `mock` in unit tests, where no child process can run.

use std::time::Duration;

use skillet_skill::{Code, Failure};

use super::{executor::StepExecutor, host::StepContext};

/// Runs for the call's argument `seconds`, and fails transiently in as many attempts as the argument `failures` says.
pub(super) struct Mock;

impl StepExecutor for Mock {
    type Filled = serde_json::Value;

    async fn fill(&self, step: &StepContext<'_>) -> Result<Self::Filled, Failure> {
        Ok(step.work.arguments.to_value())
    }

    async fn execute(&self, script: Self::Filled, step: &StepContext<'_>) -> Result<Vec<u8>, Failure> {
        let number = |name: &str| script[name].as_f64().unwrap_or(0.0);
        tokio::time::sleep(Duration::from_secs_f64(number("seconds"))).await;
        if f64::from(step.work.attempt) <= number("failures") {
            return Err(Failure::transient(Code::SKILL_UNAVAILABLE, "The upstream is down."));
        }
        Ok(b"{}".into())
    }
}

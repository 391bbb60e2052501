//! The `llm` step: sends a prompt to the operator's model.

use serde_json::Value;
use skillet_skill::{Failure, Grant, manifest::LlmStep};

use super::{executor::StepExecutor, host::StepContext};

pub(super) struct Llm<'a>(pub &'a LlmStep);

impl StepExecutor for Llm<'_> {
    /// The prompt.
    type Filled = String;

    async fn fill(&self, step: &StepContext<'_>) -> Result<String, Failure> {
        Ok(match step.fill(&self.0.prompt).await? {
            Value::String(text) => text,
            other => other.to_string(),
        })
    }

    async fn execute(&self, prompt: String, step: &StepContext<'_>) -> Result<Vec<u8>, Failure> {
        let schema = self.0.output_schema.as_ref();
        if let Some(fixtures) = step.attempt.fixtures {
            return fixtures.llm_reply(step.work.step_name(), schema).await;
        }
        let llm = step.attempt.capabilities.llm.as_ref();
        let llm = llm.ok_or_else(|| Failure::not_granted(&step.work.skill.name, &[Grant::Llm]))?;
        let reply = llm.run_step(&step.attempt.owner(), &prompt, schema, step.timeout()?).await?;
        Ok(reply.to_string().into_bytes())
    }
}

//! The step type `llm`.

use serde_json::{Value, json};

use super::config::{StepCheck, StepConfig};
use crate::{
    Grant, Schema,
    manifest::{lint::lint, schemas::schema},
    yaml::{Fields, text},
};

#[derive(Debug)]
pub struct LlmStep {
    pub prompt: Value,
    pub output_schema: Option<Schema>,
}

impl StepConfig for LlmStep {
    fn read(config: &mut Fields) -> Option<Self> {
        let prompt = config.required("prompt", "Summarise {{ input.text }}", text().about("A template."));
        let about = "The schema of the answer. Without one, the answer is text.";
        let output_schema = config.optional("output_schema", schema().about(about));
        Some(Self { prompt: prompt?.into(), output_schema })
    }

    fn can_have_effects() -> bool {
        false
    }

    fn templates(&self) -> Vec<(&'static str, &Value)> {
        vec![("prompt", &self.prompt)]
    }

    fn output_schema(&self) -> Value {
        self.output_schema.as_ref().map_or(json!({"type": "string"}), |schema| schema.as_value().clone())
    }

    fn implied_grant(&self) -> Option<Grant> {
        Some(Grant::Llm)
    }

    fn check(&self, step: &mut StepCheck) {
        if let Some(schema) = &self.output_schema {
            lint(&step.path_of("output_schema"), schema, step.diagnostics);
        }
    }
}

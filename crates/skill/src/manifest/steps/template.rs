//! The step type `render_template`.

use serde_json::{Value, json};

use super::config::StepConfig;
use crate::yaml::{Fields, file};

#[derive(Debug)]
pub struct TemplateStep {
    pub path: String,
}

impl StepConfig for TemplateStep {
    fn read(config: &mut Fields) -> Option<Self> {
        let about = "The path of the template inside the skill's folder.";
        Some(Self { path: config.required("template", "report.md", file().about(about))? })
    }

    fn can_have_effects() -> bool {
        false
    }

    fn templates(&self) -> Vec<(&'static str, &Value)> {
        Vec::new()
    }

    fn output_schema(&self) -> Value {
        json!({"type": "string"})
    }
}

//! The step type `render_template`.

use serde_json::{Value, json};

use super::config::StepConfig;
use crate::yaml::{Fields, file, text};

#[derive(Debug)]
pub struct TemplateStep {
    pub path: String,
    /// The template of a file's name, if the text is saved as a file.
    pub save_as: Option<Value>,
}

impl StepConfig for TemplateStep {
    fn read(config: &mut Fields) -> Option<Self> {
        let about = "The path of the template inside the skill's folder.";
        let path = config.required("template", "report.md", file().about(about));
        let about = "Saves the text as a file with this name. The step's output is then the file's id.";
        let save_as = config.optional("save_as", text().about(about)).map(Value::from);
        Some(Self { path: path?, save_as })
    }

    fn can_have_effects() -> bool {
        false
    }

    fn templates(&self) -> Vec<(&'static str, &Value)> {
        self.save_as.iter().map(|name| ("save_as", name)).collect()
    }

    fn output_schema(&self) -> Value {
        json!({"type": "string"})
    }
}

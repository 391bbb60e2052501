//! The step type `component`.

use serde_json::{Value, json};

use super::config::StepConfig;
use crate::yaml::{Fields, Parser, any, file, invalid};

#[derive(Debug)]
pub struct ComponentStep {
    pub path: String,
    /// The source file that the component is built from, if the manifest names one.
    pub script: Option<String>,
    pub params: Value,
}

impl StepConfig for ComponentStep {
    fn read(config: &mut Fields) -> Option<Self> {
        let params = config.optional("params", any().about("What the component gets as `params`."));
        let (path, script) = config.either(
            config.has("script"),
            |config| {
                config.optional("script", script().about("A .rs, .py or .js file, in place of `component`."))
            },
            |config| {
                let about = "The path of a component that is already built.";
                config.required("component", "match.wasm", file().about(about)).map(|path| (path, None))
            },
        )?;
        Some(Self { path, script, params: params.unwrap_or(json!({})) })
    }

    fn can_have_effects() -> bool {
        true
    }

    fn templates(&self) -> Vec<(&'static str, &Value)> {
        vec![("params", &self.params)]
    }

    fn output_schema(&self) -> Value {
        Value::Null
    }
}

/// Gives the path of the component that is built from the script, and the script's own path.
fn script() -> Parser<(String, Option<String>)> {
    let fix = "Name a ready component under `component`.";
    file().and_then(move |path| match path.rsplit_once('.') {
        Some((stem, "py" | "js" | "ts" | "rs")) => Ok((format!("{stem}.wasm"), Some(path))),
        _ => invalid(format!("`{path}` does not end in .py, .js, .ts or .rs"), fix),
    })
}

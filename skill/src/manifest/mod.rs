//! `skill.yaml`.

mod fault;
mod fields;
mod lint;
mod read;
mod schemas;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use fault::{Fault, Faults};
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Name, Schema, template};

/// The newest manifest format that this build reads.
pub const FORMAT: u64 = 1;

#[derive(Debug)]
#[non_exhaustive]
pub struct Manifest {
    pub name: Name,
    pub version: Version,
    pub domain: String,
    pub author: Option<String>,
    pub description: String,
    pub negative_description: Option<String>,
    pub negative_keywords: Vec<String>,
    pub trigger_hints: Vec<String>,
    pub priority: i32,
    pub examples: Vec<Example>,
    pub input_schema: Schema,
    pub output_schema: Option<Schema>,
    pub valid_result: Option<String>,
    pub result_summarizer: Option<String>,
    /// The component's path inside the package.
    pub component: String,
    pub limits: RunLimits,
    pub effects: Effects,
    pub pool: Name,
    pub change: Option<Change>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Example {
    pub input: String,
    pub arguments: Option<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub why: Option<String>,
    pub impact: Option<String>,
}

/// What one run of a component may use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RunLimits {
    pub fuel: u64,
    pub memory_bytes: u64,
    pub timeout: Duration,
}

impl Default for RunLimits {
    fn default() -> Self {
        Self { fuel: 2_000_000_000, memory_bytes: 64 << 20, timeout: Duration::from_secs(10) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effects {
    #[default]
    None,
    Idempotent,
}

impl Effects {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Idempotent => "idempotent",
        }
    }
}

impl Manifest {
    /// Reads a manifest that passed [`Manifest::check`] before it was stored. Whatever this accepts
    /// once, it must always accept; stricter rules go in `check`.
    pub fn parse(source: &[u8]) -> Result<Self, Faults> {
        read::read(source)
    }

    /// Reads a manifest's keys from a JSON object.
    pub fn from_json(keys: Map<String, Value>) -> Result<Self, Faults> {
        read::from_keys(keys).map_err(Faults)
    }

    /// The schema of each top-level argument.
    pub fn parameters(&self) -> Option<&Map<String, Value>> {
        self.input_schema.as_value()["properties"].as_object()
    }

    pub fn required_parameters(&self) -> impl Iterator<Item = &str> {
        self.input_schema.as_value()["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// Reads a manifest from its author, and also compiles its schemas and templates.
    pub fn check(source: &[u8]) -> Result<Self, Faults> {
        let manifest = Self::parse(source)?;
        let mut faults = Vec::new();
        lint::lint("input_schema", &manifest.input_schema, &mut faults);
        if let Some(schema) = &manifest.output_schema {
            lint::lint("output_schema", schema, &mut faults);
        }
        if let Some(Err(why)) = manifest.valid_result.as_deref().map(template::check_expression) {
            let fix =
                "Write an expression over `input` and `output`, without braces: `output.rows | length > 0`.";
            faults.push(Fault::in_field("valid_result", why, fix));
        }
        if let Some(Err(why)) = manifest.result_summarizer.as_deref().map(template::check_template) {
            let fix = "Write a template over `input` and `output`, in quotes: \"{{ output.count }} found\".";
            faults.push(Fault::in_field("result_summarizer", why, fix));
        }
        if faults.is_empty() { Ok(manifest) } else { Err(read::located(source, faults)) }
    }
}

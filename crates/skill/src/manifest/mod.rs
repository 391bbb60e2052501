//! `skill.yaml`.

mod advice;
mod breaks;
mod execution;
mod fault;
mod feasibility;
pub(crate) mod fields;
mod ladder;
mod lint;
mod needs;
mod node;
#[cfg(test)]
mod properties;
mod read;
mod references;
mod schemas;
mod steps;
#[cfg(test)]
mod tests;
pub(crate) mod yaml;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

pub use execution::{Action, Case, Execution, Step, StepType};
pub use fault::{Fault, Faults};
pub use ladder::{Degrade, Filter, Ladder, Retries};
pub use references::CalledOutputs;
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Grant, JsonText, MANIFEST_FILE, Name, Schema, SkillRef,
    template::{self, Visible},
};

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
    pub execution: Execution,
    pub limits: RunLimits,
    /// The most calls that one worker runs at a time.
    pub concurrency: Option<u32>,
    /// Its `dependencies`, and an LLM if a step asks one.
    pub needs: BTreeSet<Grant>,
    /// Those of its `needs` that it uses if they are granted, and otherwise runs without.
    pub optional_needs: BTreeSet<Grant>,
    /// The strictest of its own and its steps'. [`crate::Plan`] adds those of other skills.
    pub effects: Effects,
    pub confirm: Confirm,
    pub ladder: Ladder,
    /// Only other skills can call it, and routing does not offer it.
    pub internal: bool,
    /// Routing may offer it. If not, it is called only by its name.
    pub routable: bool,
    pub pool: Name,
    pub change: Option<Change>,
    /// Its keys as JSON, from which another process can read it again.
    pub as_written: JsonText,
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
    /// What it may write to `/tmp`.
    pub scratch_bytes: u64,
    pub http_requests: u32,
    /// Bodies sent and received, together.
    pub http_bytes: u64,
    /// For one request, with its answer.
    pub http_timeout: Duration,
}

impl Default for RunLimits {
    fn default() -> Self {
        Self {
            fuel: 2_000_000_000,
            memory_bytes: 64 << 20,
            timeout: Duration::from_secs(10),
            scratch_bytes: 64 << 20,
            http_requests: 100,
            http_bytes: 16 << 20,
            http_timeout: Duration::from_secs(30),
        }
    }
}

/// From the mildest to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effects {
    #[default]
    None,
    Idempotent,
    Irreversible,
}

/// Who must agree before a call runs, from the mildest to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confirm {
    #[default]
    None,
    Caller,
    Operator,
}

impl Effects {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Idempotent => "idempotent",
            Self::Irreversible => "irreversible",
        }
    }
}

impl Confirm {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Caller => "caller",
            Self::Operator => "operator",
        }
    }
}

impl Manifest {
    /// What it cannot run without.
    pub fn required_needs(&self) -> impl Iterator<Item = &Grant> {
        self.needs.difference(&self.optional_needs)
    }

    /// Reads a manifest that passed [`Manifest::check`] before it was stored. Whatever this accepts
    /// once, it must always accept; stricter rules go in `check`.
    pub fn parse(source: &[u8]) -> Result<Self, Faults> {
        let (manifest, faults) = read::from_keys(read::keys(source)?);
        manifest.unless(source, faults)
    }

    /// The keys of a manifest as they are written, with no defaults.
    pub fn keys(source: &[u8]) -> Result<Map<String, Value>, Fault> {
        read::keys(source)
    }

    /// Reads a manifest's keys from a JSON object.
    pub fn from_json(keys: Map<String, Value>) -> Result<Self, Faults> {
        let (manifest, faults) = read::from_keys(keys);
        if faults.is_empty() { Ok(manifest) } else { Err(Faults(faults)) }
    }

    /// Whether `reference` would mean this version, were it the live one.
    pub fn is(&self, reference: &SkillRef) -> bool {
        self.name == reference.name
            && reference.version.as_ref().is_none_or(|version| *version == self.version)
    }

    /// The schema of each top-level argument.
    pub fn parameters(&self) -> Option<&Map<String, Value>> {
        self.input_schema.as_value()["properties"].as_object()
    }

    pub fn required_parameters(&self) -> impl Iterator<Item = &str> {
        self.input_schema.as_value()["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn steps(&self) -> Vec<&Step> {
        self.execution.steps()
    }

    pub fn only_instructs(&self) -> bool {
        matches!(self.execution, Execution::Instructions)
    }

    /// The paths of its components inside the package.
    pub fn components(&self) -> BTreeSet<&str> {
        if let Execution::Component { path, .. } = &self.execution {
            return [path.as_str()].into();
        }
        self.steps().into_iter().filter_map(Step::component).collect()
    }

    pub fn templates(&self) -> BTreeSet<&str> {
        self.steps().into_iter().filter_map(Step::template).collect()
    }

    /// The skills that it calls or degrades to.
    pub fn references(&self) -> impl Iterator<Item = &SkillRef> {
        self.steps()
            .into_iter()
            .filter_map(Step::skill)
            .chain(self.ladder.degrades.iter().map(|rung| &rung.action))
    }

    /// Checks the templates that steps name, given each file's text.
    pub(crate) fn check_templates<'a>(&self, text: impl Fn(&str) -> Option<&'a str>) -> Vec<Fault> {
        references::check_files(self, &CalledOutputs::new(), &text)
    }

    /// Finds the fields that its templates read, and that the skills which it calls cannot give.
    pub fn check_against(&self, called: &CalledOutputs, templates: &BTreeMap<String, String>) -> Vec<Fault> {
        let in_files = references::check_files(self, called, &|path| templates.get(path).map(String::as_str));
        references::check(self, called).into_iter().chain(in_files).collect()
    }

    /// Reads a manifest from its author, and also compiles its schemas and templates.
    pub fn check(source: &[u8]) -> Result<Self, Faults> {
        let (manifest, faults) = Self::examine(source)?;
        manifest.unless(source, faults)
    }

    fn unless(self, source: &[u8], faults: Vec<Fault>) -> Result<Self, Faults> {
        if faults.is_empty() { Ok(self) } else { Err(yaml::located(MANIFEST_FILE, source, faults)) }
    }

    /// Goes on past every fault that leaves something to read.
    pub(crate) fn examine(source: &[u8]) -> Result<(Self, Vec<Fault>), Fault> {
        let (manifest, mut faults) = read::from_keys(read::keys(source)?);
        // A step that could not be read would be reported again by each that refers to it.
        if !faults.iter().any(Fault::hides_steps) {
            faults.extend(references::check(&manifest, &CalledOutputs::new()));
            faults.extend(feasibility::check(&manifest));
        }
        let variables =
            [("input", Some(&manifest.input_schema)), ("output", manifest.output_schema.as_ref())];
        let visible = Visible::without_steps(&variables);
        lint::lint("input_schema", &manifest.input_schema, &mut faults);
        if let Some(schema) = &manifest.output_schema {
            lint::lint("output_schema", schema, &mut faults);
        }
        if let Some(Err(why)) =
            manifest.valid_result.as_deref().map(|rule| template::check_expression(rule, &visible))
        {
            let fix =
                "Write an expression over `input` and `output`, without braces: `output.rows | length > 0`.";
            faults.push(Fault::in_field("valid_result", why, fix));
        }
        if let Some(Err(why)) =
            manifest.result_summarizer.as_deref().map(|source| template::check_template(source, &visible))
        {
            let fix = "Write a template over `input` and `output`, in quotes: \"{{ output.count }} found\".";
            faults.push(Fault::in_field("result_summarizer", why, fix));
        }
        Ok((manifest, faults))
    }
}

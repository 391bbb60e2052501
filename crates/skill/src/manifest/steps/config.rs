//! What the manifest needs to know about a step type that an executor runs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    Diagnostic, Effects, Grant, Name,
    template::is_expression,
    yaml::{Fields, Parser, map},
};

/// The `config` of one step type.
pub(crate) trait StepConfig {
    /// Reads the keys of `config`, which also defines them for the JSON Schema. Stored manifests are read by this
    /// function too, so a stricter rule belongs in [`Self::check`].
    fn read(config: &mut Fields) -> Option<Self>
    where
        Self: Sized;

    /// Whether such a step can change something. If so, it may declare `effects`, and otherwise has its skill's.
    fn can_have_effects() -> bool
    where
        Self: Sized;

    /// The keys whose values may hold templates, with those values.
    fn templates(&self) -> Vec<(&'static str, &Value)>;

    /// The JSON Schema of the step's output, against which later templates are checked. Null means that it is unknown.
    fn output_schema(&self) -> Value;

    /// A grant that the step needs although `dependencies` does not list it.
    fn implied_grant(&self) -> Option<Grant> {
        None
    }

    /// Reports the mistakes that only `check` and `publish` refuse.
    fn check(&self, _step: &mut StepCheck) {}
}

/// The context in which [`StepConfig::check`] judges a step.
pub(crate) struct StepCheck<'a> {
    /// The step's path in the manifest.
    pub field: &'a str,
    pub effects: Option<Effects>,
    /// The grants that the skill asks for.
    pub needs: &'a BTreeSet<Grant>,
    pub credentials: &'a BTreeSet<Name>,
    pub diagnostics: &'a mut Vec<Diagnostic>,
}

impl StepCheck<'_> {
    pub fn path_of(&self, key: &str) -> String {
        format!("{}.config.{key}", self.field)
    }

    pub fn report(&mut self, key: &str, message: impl Into<String>, fix: &str) {
        self.diagnostics.push(Diagnostic::in_field(&self.path_of(key), message, fix));
    }

    /// Reports a grant that `key` uses, if the skill does not ask for it.
    pub fn require(&mut self, key: &str, grant: &Grant) {
        let (list, name) = match grant {
            _ if self.needs.contains(grant) => return,
            Grant::Http(origin) => ("http", origin.as_str()),
            Grant::Secret(name) => ("secrets", name.as_str()),
            Grant::Volume(name) => ("volumes", name.as_str()),
            Grant::Database(name) => ("databases", name.as_str()),
            Grant::Mcp(name) => ("mcp", name.as_str()),
            Grant::Llm => return,
        };
        self.report_unlisted(key, list, name);
    }

    /// Reports a credential that `key` uses, if the skill does not list it.
    pub fn require_credential(&mut self, key: &str, name: &Name) {
        if !self.credentials.contains(name) {
            self.report_unlisted(key, "credentials", name.as_str());
        }
    }

    fn report_unlisted(&mut self, key: &str, list: &str, name: &str) {
        let fix = format!("List it under `dependencies.{list}`.");
        self.report(key, format!("uses `{name}`, which is not among the skill's dependencies"), &fix);
    }
}

/// Named values, such as the arguments that one skill passes to another.
pub(crate) fn arguments() -> Parser<Value> {
    let parse = |value| if is_expression(&value) { Ok(value) } else { map().parse(value).map(Into::into) };
    Parser::new(json!({"type": ["object", "string"]}), parse)
        .about("A map, or one expression that gives a map.")
}

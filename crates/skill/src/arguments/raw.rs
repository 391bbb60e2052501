//! Arguments before and after validation.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    Repair,
    lenient::{self, invalid},
    names::DeclaredNames,
    policy::{Policy, Sender},
    refusal::{self, check_size},
    repair,
};
use crate::{
    Code, Effects, JsonText, Manifest, Problem, Retry, Schema, json, limits,
    schema::{Resolver, Violation},
    template::has_templates,
    text::clip,
};

/// Repairs past this number are counted in one last entry, to bound the size of the call's record.
const MAX_REPAIRS: usize = 50;

/// Arguments as they were sent: parsed, but not yet validated against any schema.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RawArguments {
    pub(super) value: Value,
    pub(super) repairs: Vec<Repair>,
}

/// Arguments that are valid under a skill's schema.
#[derive(Debug, Serialize, Deserialize)]
pub struct Arguments {
    pub json: JsonText,
    pub repairs: Vec<Repair>,
}

impl Default for RawArguments {
    fn default() -> Self {
        Self { value: Map::new().into(), repairs: Vec::new() }
    }
}

impl RawArguments {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        check_size(text.len(), limits::ARGUMENT_BYTES)?;
        let mut changes = Vec::new();
        let value = lenient::parse(text, &mut changes)?;
        if !value.is_object() {
            let message = format!("The arguments are {}, not a JSON object.", json::kind(&value));
            return Err(invalid(message, "Name each argument, as in {\"name\": \"value\"}."));
        }
        check_bounds(&value)?;
        let repairs =
            changes.into_iter().map(|change| Repair { path: String::new(), change: change.into() }).collect();
        Ok(Self { value, repairs })
    }

    /// The value is always an object.
    pub fn as_value(&self) -> &Value {
        &self.value
    }

    pub fn into_value(self) -> Value {
        self.value
    }

    pub fn fields(&self) -> &Map<String, Value> {
        self.value.as_object().expect("it was checked to be an object")
    }

    /// Adds arguments from another source, and reports each as a repair whose text is `how`.
    pub fn add(&mut self, more: Map<String, Value>, how: &str) {
        for (name, value) in more {
            self.value[&name] = value;
            self.repairs.push(Repair { path: clip(&name, 80).into(), change: how.into() });
        }
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        if let Some(value) = self.value.as_object_mut().and_then(|fields| fields.shift_remove(from)) {
            self.value[to] = value;
        }
    }

    /// Gives a text that is equal for two requests exactly when they sent the same values.
    pub fn canonical(&self) -> String {
        json::canonical(&self.value)
    }

    /// Says what is wrong with the values that are present, after repair. Missing arguments do not count.
    pub fn invalid_values(self, manifest: &Manifest, effects: Effects) -> Option<String> {
        self.violations(&manifest.input_schema, Policy { sender: Sender::Caller, effects })
    }

    fn violations(mut self, schema: &Schema, policy: Policy) -> Option<String> {
        repair::repair(&mut self.value, schema, policy, &mut self.repairs).ok()?;
        let names = self.value.as_object()?.keys();
        let violations: Vec<Violation> =
            names.filter_map(|name| schema.violation_in(&self.value, name)).collect();
        (!violations.is_empty()).then(|| Violation::join(&violations, false))
    }

    /// Repairs and validates a caller's arguments. `effects` come from [`crate::Plan::effects`].
    pub fn validate(self, manifest: &Manifest, effects: Effects) -> Result<Arguments, Problem> {
        self.validate_within(manifest, Policy { sender: Sender::Caller, effects }, limits::ARGUMENT_BYTES)
    }

    /// Repairs and validates the arguments that one skill passes to another, which may be as large as an output.
    /// `effects` come from [`crate::Plan::effects_of`] the called skill.
    pub fn validate_for_step(
        arguments: Map<String, Value>,
        manifest: &Manifest,
        effects: Effects,
    ) -> Result<JsonText, Problem> {
        let raw = Self { value: arguments.into(), repairs: Vec::new() };
        let valid =
            raw.validate_within(manifest, Policy { sender: Sender::Skill, effects }, limits::OUTPUT_BYTES);
        valid.map(|arguments| arguments.json).map_err(|problem| Problem { retry: Retry::NewId, ..problem })
    }

    fn validate_within(self, skill: &Manifest, policy: Policy, limit: usize) -> Result<Arguments, Problem> {
        let Self { mut value, mut repairs } = self;
        let schema = &skill.input_schema;
        let unknown = repair::repair(&mut value, schema, policy, &mut repairs)?;
        check_bounds(&value)?;
        let (violations, more) = schema.violations(&value).map_err(|why| {
            let message = format!("The schema of `{}` is broken: {why}.", skill.name);
            let fix = "Publish a version with a valid schema.";
            Problem::new(Code::PACKAGE_INVALID, message, fix, Retry::Never)
        })?;
        if !violations.is_empty() || !unknown.is_empty() {
            return Err(refusal::refuse(skill, &value, (violations, more), &unknown));
        }
        let json = JsonText::new(&value);
        check_size(json.as_str().len(), limit)?;
        if repairs.len() > MAX_REPAIRS {
            let change = format!("and {} more repairs", repairs.split_off(MAX_REPAIRS).len());
            repairs.push(Repair { path: String::new(), change });
        }
        Ok(Arguments { json, repairs })
    }
}

/// Says why `skill` would always refuse a step's arguments: for a name, or for a value that is not a template.
pub(crate) fn check_constant_arguments(mut given: Map<String, Value>, skill: &Manifest) -> Option<String> {
    let schema = &skill.input_schema;
    let policy = Policy { sender: Sender::Skill, effects: Effects::Idempotent };
    let resolver = Resolver::new(schema);
    let declared = DeclaredNames::new(&resolver, &resolver.top());
    if let Some(fix) = declared.unknown(&given, "", false, policy).first().map(|unknown| unknown.fix()) {
        return Some(format!("`{}` has no such argument. {}", skill.name, fix.trim_end_matches('.')));
    }
    given.retain(|_, value| !has_templates(value));
    RawArguments { value: given.into(), repairs: Vec::new() }.violations(schema, policy)
}

fn check_bounds(value: &Value) -> Result<(), Problem> {
    json::within_bounds(value, limits::ARGUMENT_DEPTH)
        .map_err(|why| invalid(format!("In the arguments, {why}."), "Send a flatter or smaller value."))
}

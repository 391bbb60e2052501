//! From the text that a model wrote to arguments that fit the skill's schema.

#[cfg(test)]
mod ambiguity_tests;
mod lenient;
mod literal;
mod names;
#[cfg(test)]
mod properties;
mod reading;
mod refusal;
mod repair;
mod repeated;
#[cfg(test)]
mod tests;

pub(crate) use names::is_misspelling;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Code, Effects, JsonText, Manifest, Problem, Retry, Schema, json, limits,
    schema::{Guide, Violation},
    text::{clip, size},
};

/// Repairs past this many are counted in one last entry, to bound the record.
const MAX_REPAIRS: usize = 50;

/// One change made to the caller's arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repair {
    /// Such as `filters.days`; empty for the arguments as a whole.
    pub path: String,
    pub change: String,
}

/// Arguments as they were sent: read, but not yet held against any schema.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sent {
    value: Value,
    repairs: Vec<Repair>,
}

/// Arguments that fit a skill's schema.
#[derive(Debug, Serialize, Deserialize)]
pub struct Arguments {
    pub json: JsonText,
    pub repairs: Vec<Repair>,
}

/// What decides how far a repair may go.
#[derive(Clone, Copy)]
struct Policy {
    sender: Sender,
    effects: Effects,
}

#[derive(Clone, Copy, PartialEq)]
enum Sender {
    Caller,
    /// A step of another skill. Nobody reads the repairs of its arguments.
    Skill,
}

impl Policy {
    fn has_effects(self) -> bool {
        self.effects != Effects::None
    }

    /// Changing an amount is not ours to do when the skill acts on it, or when no caller would hear of it.
    fn may_clamp(self) -> bool {
        self.sender == Sender::Caller && !self.has_effects()
    }
}

impl Default for Sent {
    fn default() -> Self {
        Self { value: Map::new().into(), repairs: Vec::new() }
    }
}

impl Sent {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        check_size(text.len(), limits::ARGUMENT_BYTES)?;
        let mut changes = Vec::new();
        let value = lenient::parse(text, &mut changes).map_err(|unread| {
            let (message, fix) = unread.words();
            invalid(message, fix)
        })?;
        if !value.is_object() {
            let message = format!("The arguments are {}, not a JSON object.", json::kind(&value));
            return Err(invalid(message, "Name each argument, as in {\"name\": \"value\"}."));
        }
        check_bounds(&value)?;
        let repairs =
            changes.into_iter().map(|change| Repair { path: String::new(), change: change.into() }).collect();
        Ok(Self { value, repairs })
    }

    /// Always an object.
    pub fn into_value(self) -> Value {
        self.value
    }

    pub fn fields(&self) -> &Map<String, Value> {
        self.value.as_object().expect("it was checked to be an object")
    }

    /// Adds arguments from elsewhere, and reports each as a repair that says `how` it came.
    pub fn add(&mut self, more: Map<String, Value>, how: &str) {
        for (name, value) in more {
            self.value[&name] = value;
            self.repairs.push(Repair { path: clip(&name, 80).into(), change: how.into() });
        }
    }

    /// Equal for two requests exactly when they sent the same values.
    pub fn canonical(&self) -> String {
        json::canonical(&self.value)
    }

    /// What is wrong with the values that are there, after repair. Those that are absent do not count.
    pub fn faults_in_values(self, manifest: &Manifest) -> Option<String> {
        self.faults_under(
            &manifest.input_schema,
            Policy { sender: Sender::Caller, effects: manifest.effects },
        )
    }

    fn faults_under(mut self, schema: &Schema, policy: Policy) -> Option<String> {
        repair::repair(&mut self.value, schema, policy, &mut self.repairs).ok()?;
        let names = self.value.as_object()?.keys();
        let violations: Vec<Violation> =
            names.filter_map(|name| schema.violation_in(&self.value, name)).collect();
        (!violations.is_empty()).then(|| Violation::join(&violations, false))
    }

    pub fn fit(self, manifest: &Manifest) -> Result<Arguments, Problem> {
        self.fit_for(manifest, manifest.effects)
    }

    /// `effects` are those of the whole call, with what the skill inherits.
    pub fn fit_for(self, manifest: &Manifest, effects: Effects) -> Result<Arguments, Problem> {
        self.fit_within(manifest, Policy { sender: Sender::Caller, effects }, limits::ARGUMENT_BYTES)
    }

    /// Arguments from one skill to another. They may be as large as an output.
    pub fn hand_over(arguments: Map<String, Value>, manifest: &Manifest) -> Result<JsonText, Problem> {
        let sent = Self { value: arguments.into(), repairs: Vec::new() };
        let policy = Policy { sender: Sender::Skill, effects: manifest.effects };
        let fitted = sent.fit_within(manifest, policy, limits::OUTPUT_BYTES);
        fitted.map(|arguments| arguments.json).map_err(|problem| Problem { retry: Retry::NewId, ..problem })
    }

    fn fit_within(self, manifest: &Manifest, policy: Policy, limit: usize) -> Result<Arguments, Problem> {
        let Self { mut value, mut repairs } = self;
        let schema = &manifest.input_schema;
        let unknown = repair::repair(&mut value, schema, policy, &mut repairs)
            .map_err(|repair::TooLarge(bytes)| too_large(bytes, limits::ARGUMENT_BYTES))?;
        check_bounds(&value)?;
        let (violations, more) = schema.violations(&value).map_err(|why| {
            let message = format!("The schema of `{}` is broken: {why}.", manifest.name);
            Problem::new(
                Code::PACKAGE_INVALID,
                message,
                "Publish a version with a valid schema.",
                Retry::Never,
            )
        })?;
        if !violations.is_empty() || !unknown.is_empty() {
            return Err(refusal::refuse(manifest, &value, (violations, more), &unknown));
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

/// Why `skill` would always refuse a step's arguments: for a name, or for one of the values that are known.
pub(crate) fn faults_in_step(
    mut given: Map<String, Value>,
    is_known: fn(&Value) -> bool,
    skill: &Manifest,
) -> Option<String> {
    let (schema, policy) =
        (&skill.input_schema, Policy { sender: Sender::Skill, effects: Effects::Idempotent });
    let guide = Guide::new(schema);
    if let Some(unknown) =
        names::Declared::new(&guide, &guide.top()).unknown(&given, "", false, policy).first()
    {
        return Some(format!(
            "`{}` has no such argument. {}",
            skill.name,
            unknown.fix().trim_end_matches('.')
        ));
    }
    given.retain(|_, value| is_known(value));
    Sent { value: given.into(), repairs: Vec::new() }.faults_under(schema, policy)
}

fn check_bounds(value: &Value) -> Result<(), Problem> {
    json::within_bounds(value, limits::ARGUMENT_DEPTH)
        .map_err(|why| invalid(format!("In the arguments, {why}."), "Send a flatter or smaller value."))
}

fn check_size(bytes: usize, limit: usize) -> Result<(), Problem> {
    if bytes > limit { Err(too_large(bytes, limit)) } else { Ok(()) }
}

fn too_large(bytes: usize, limit: usize) -> Problem {
    let limit = size(limit as u64);
    let message = format!("The arguments come to {bytes} bytes, over the limit of {limit}.");
    Problem::new(
        Code::REQUEST_TOO_LARGE,
        message,
        "Send less, or split the work over several calls.",
        Retry::SameId,
    )
}

fn invalid(message: String, fix: &str) -> Problem {
    Problem::new(Code::PARAM_INVALID, message, fix, Retry::SameId)
}

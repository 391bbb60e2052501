//! JSON Schemas: checking a value, and finding the rules that apply to each of its parts.

pub(crate) mod dialect;
mod explain;
mod guide;
pub(crate) mod keywords;
mod parts;
mod pattern;
mod shape;
#[cfg(test)]
mod tests;
mod union;
mod unique;
mod violation;

use std::{fmt, sync::OnceLock};

pub(crate) use guide::{Guide, Rules};
use jsonschema::{Draft, ValidationOptions, Validator};
pub(crate) use pattern::fault_in_pattern;
use serde_json::{Value, json};
pub(crate) use shape::Shape;
pub(crate) use violation::Violation;

const MAX_VIOLATIONS: usize = 8;

/// A JSON Schema 2020-12, compiled when it is first needed.
pub struct Schema {
    source: Value,
    validator: OnceLock<Result<Validator, String>>,
    parts: parts::Parts,
}

impl Schema {
    pub fn new(source: Value) -> Self {
        Self { source, validator: OnceLock::new(), parts: parts::Parts::default() }
    }

    pub fn any_object() -> Self {
        Self::new(json!({"type": "object"}))
    }

    pub fn as_value(&self) -> &Value {
        &self.source
    }

    /// The schema without Skillet's own keyword `clamp`, since some providers refuse a keyword that they do not know.
    pub fn to_standard(&self) -> Value {
        let mut standard = self.source.clone();
        keywords::visit_mut(&mut standard, &mut |schema| drop(schema.shift_remove("clamp")));
        standard
    }

    pub(crate) fn compiled(&self) -> Result<&Validator, &str> {
        let compile = || options().build(&self.source).map_err(|error| Violation::at("", &error).message);
        self.validator.get_or_init(compile).as_ref().map_err(String::as_str)
    }

    /// Where it breaks the rules for schemas, once for each place.
    pub(crate) fn own_violations(&self) -> Vec<Violation> {
        let rules = jsonschema::draft202012::meta::validator();
        let mut seen = std::collections::HashSet::new();
        let all = rules.iter_errors(&self.source).map(|error| Violation::at("", &error));
        all.filter(|violation| seen.insert(violation.path.clone())).collect()
    }

    /// The first violation at or under the field `name` of `object`.
    pub(crate) fn violation_in(&self, object: &Value, name: &str) -> Option<Violation> {
        let guide = Guide::new(self);
        self.violation_of(&guide.field(&guide.top(), name), object.get(name)?, name)
    }

    /// The first way in which `value`, which a message calls `path`, breaks some of this schema's rules.
    pub(crate) fn violation_of(&self, rules: &Rules, value: &Value, path: &str) -> Option<Violation> {
        self.compiled().ok()?;
        explain::violations(&Guide::new(self), rules, value, path, 1).into_iter().next()
    }

    /// The first few violations, and whether there are more.
    pub(crate) fn violations(&self, value: &Value) -> Result<(Vec<Violation>, bool), &str> {
        if self.compiled()?.is_valid(value) {
            return Ok((Vec::new(), false));
        }
        let guide = Guide::new(self);
        let mut found = explain::violations(&guide, &guide.top(), value, "", MAX_VIOLATIONS + 1);
        let more = found.len() > MAX_VIOLATIONS;
        found.truncate(MAX_VIOLATIONS);
        if found.is_empty() {
            found.push(Violation::saying("", "it does not fit the schema"));
        }
        Ok((found, more))
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schema").field(&self.source).finish()
    }
}

/// The crate is built without its resolvers, so a `$ref` can reach neither files nor the network.
pub(crate) fn options<'a>() -> ValidationOptions<'a> {
    jsonschema::options()
        .with_draft(Draft::Draft202012)
        .should_validate_formats(true)
        .with_keyword("uniqueItems", unique::keyword)
}

/// Whether an object can have no fields but those under `properties`.
pub(crate) fn is_closed(schema: &Value) -> bool {
    schema["additionalProperties"] == false && schema.get("patternProperties").is_none()
}

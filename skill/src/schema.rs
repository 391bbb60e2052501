use std::sync::OnceLock;

use jsonschema::{Draft, ValidationError, Validator, error::ValidationErrorKind};
use serde_json::{Value, json};

use crate::{
    json::{child_path, is_small},
    text::clip,
};

const MAX_VIOLATIONS: usize = 8;
const MAX_VALUES_FOR_ALL_VIOLATIONS: usize = 1000;

/// A JSON Schema, compiled when it is first needed.
#[derive(Debug)]
pub struct Schema {
    source: Value,
    validator: OnceLock<Result<Validator, String>>,
}

/// One way in which a value breaks a schema.
pub(crate) struct Violation {
    pub path: String,
    pub missing: bool,
    pub message: String,
}

impl Schema {
    pub fn new(source: Value) -> Self {
        Self { source, validator: OnceLock::new() }
    }

    pub fn any_object() -> Self {
        Self::new(json!({"type": "object"}))
    }

    pub fn as_value(&self) -> &Value {
        &self.source
    }

    /// The crate is built without its resolvers, so a `$ref` can reach neither files nor the network.
    pub(crate) fn compiled(&self) -> Result<&Validator, &str> {
        let compile = || {
            let options = jsonschema::options().with_draft(Draft::Draft202012).should_validate_formats(true);
            options.build(&self.source).map_err(|error| Violation::from(&error).message)
        };
        self.validator.get_or_init(compile).as_ref().map_err(String::as_str)
    }

    /// Where it breaks the rules for schemas, once for each place.
    pub(crate) fn own_violations(&self) -> Vec<Violation> {
        let rules = jsonschema::draft202012::meta::validator();
        let mut seen = std::collections::HashSet::new();
        let all = rules.iter_errors(&self.source).map(|error| Violation::from(&error));
        all.filter(|violation| seen.insert(violation.path.clone())).collect()
    }

    /// The first violation at or under the field `name` of `object`.
    pub(crate) fn violation_in(&self, object: &Value, name: &str) -> Option<Violation> {
        let pointer = format!("/{}/", name.replace('~', "~0").replace('/', "~1"));
        let mut errors = self.compiled().ok()?.iter_errors(object);
        errors
            .find(|error| format!("{}/", error.instance_path().as_str()).starts_with(&pointer))
            .map(|error| Violation::from(&error))
    }

    /// The first few violations, and whether more were seen. Of a large value, only the first.
    pub(crate) fn violations(&self, value: &Value) -> Result<(Vec<Violation>, bool), &str> {
        let validator = self.compiled()?;
        let Err(first) = validator.validate(value) else { return Ok((Vec::new(), false)) };
        // The library builds every error before it yields one.
        if !is_small(value, &mut { MAX_VALUES_FOR_ALL_VIOLATIONS }) {
            return Ok((vec![Violation::from(&first)], false));
        }
        let mut errors = validator.iter_errors(value);
        let found = errors.by_ref().take(MAX_VIOLATIONS).map(|error| Violation::from(&error)).collect();
        Ok((found, errors.next().is_some()))
    }
}

/// Whether an object can have no fields but those under `properties`.
pub(crate) fn is_closed(schema: &Value) -> bool {
    schema["additionalProperties"] == false && schema.get("patternProperties").is_none()
}

impl Violation {
    pub fn join(violations: &[Violation], more: bool) -> String {
        let messages: Vec<&str> = violations.iter().map(|violation| violation.message.as_str()).collect();
        format!("{}{}", messages.join("; "), if more { "; and more" } else { "" })
    }
}

impl From<&ValidationError<'_>> for Violation {
    fn from(error: &ValidationError<'_>) -> Self {
        let pointer = error.instance_path().as_str();
        let path =
            pointer.split('/').skip(1).fold(String::new(), |path, segment| match segment.parse::<usize>() {
                Ok(index) => format!("{path}[{index}]"),
                Err(_) => child_path(&path, &segment.replace("~1", "/").replace("~0", "~")),
            });
        if let ValidationErrorKind::Required { property } = error.kind() {
            let path = child_path(&path, property.as_str().unwrap_or_default());
            return Self { message: format!("`{path}` is required"), path, missing: true };
        }
        let shown = clip(&error.instance().to_string(), 60).into_owned();
        let what = match error.kind() {
            // The library's own message names three options at most.
            ValidationErrorKind::Enum { options } => format!("{shown} is not one of {options}"),
            _ => error.masked_with(shown).to_string(),
        };
        let what = clip(&what, 400);
        let message = if path.is_empty() { what.into_owned() } else { format!("`{path}`: {what}") };
        Self { path, missing: false, message }
    }
}

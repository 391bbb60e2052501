//! Recognises the checks that cannot be costly. Most checks are such, and they run without a child process.

use serde_json::{Map, Value};
use skillet_skill::{
    Manifest, Schema, limits, output,
    template::{Scope, count_lookups},
};

/// With so few values in both the schema and the data, even quadratic work takes under a few milliseconds.
const MAX_VALUES: usize = 150;
const MAX_BYTES: usize = 8 * 1024;
/// Each lookup can copy all the values in scope.
const MAX_LOOKUPS: usize = 64;
/// These keywords run a regular expression, or repeat work without a bound that the sizes would show.
const COSTLY_KEYWORDS: [&str; 11] = [
    "$ref",
    "$dynamicRef",
    "anyOf",
    "oneOf",
    "if",
    "contains",
    "pattern",
    "patternProperties",
    "unevaluatedItems",
    "unevaluatedProperties",
    "contentSchema",
];

pub(super) fn is_cheap_schema(schema: &Schema) -> bool {
    Budget::default().covers(schema.as_value(), &COSTLY_KEYWORDS)
}

pub(super) fn is_cheap(fields: &Map<String, Value>) -> bool {
    Budget::default().covers_fields(fields, &[])
}

pub(super) fn is_cheap_value(value: &Value) -> bool {
    Budget::default().covers(value, &[])
}

pub(super) fn is_cheap_output(skill: &Manifest, returned: &[u8]) -> bool {
    if skill.valid_result.is_some() || skill.result_summarizer.is_some() {
        return false;
    }
    let Some(schema) = &skill.output_schema else { return returned.len() <= limits::INLINE_OUTPUT_BYTES };
    returned.len() <= MAX_BYTES
        && is_cheap_schema(schema)
        && output::parse(returned).ok().is_none_or(|value| is_cheap_value(&value))
}

/// Whether `config`, which is `bytes` long as JSON, only looks values up in a small scope.
pub(super) fn is_cheap_config(config: &Value, bytes: usize, scope: &Scope) -> bool {
    let mut budget = Budget::default();
    bytes <= MAX_BYTES
        && scope.values().all(|value| budget.covers(value, &[]))
        && count_lookups(config).is_some_and(|count| count <= MAX_LOOKUPS)
}

/// Counts what has been spent of [`MAX_VALUES`] and [`MAX_BYTES`].
#[derive(Default)]
struct Budget {
    values: usize,
    bytes: usize,
}

impl Budget {
    fn covers(&mut self, value: &Value, refused_keys: &[&str]) -> bool {
        match value {
            // Long numbers and exponents take arbitrary-precision arithmetic.
            Value::Number(number) => {
                number.as_str().len() <= 18 && !number.as_str().contains(['e', 'E']) && self.spend(0)
            }
            // Repair parses a text that holds JSON, and the format `regex` compiles a text as a regular expression.
            Value::String(text) => {
                self.spend(text.len()) && text != "regex" && !text.trim_start().starts_with(['[', '{'])
            }
            Value::Array(items) => self.spend(0) && items.iter().all(|item| self.covers(item, refused_keys)),
            Value::Object(map) => self.spend(0) && self.covers_fields(map, refused_keys),
            Value::Null | Value::Bool(_) => self.spend(0),
        }
    }

    fn covers_fields(&mut self, fields: &Map<String, Value>, refused_keys: &[&str]) -> bool {
        fields.iter().all(|(key, value)| {
            self.bytes += key.len();
            !refused_keys.contains(&key.as_str()) && self.covers(value, refused_keys)
        })
    }

    fn spend(&mut self, bytes: usize) -> bool {
        self.values += 1;
        self.bytes += bytes;
        self.values < MAX_VALUES && self.bytes < MAX_BYTES
    }
}

//! Recognises the checks that cannot be costly. Most checks are such, and they run without a child process.

use serde_json::Value;
use skillet_skill::Schema;

/// With so few values in both the schema and the data, even quadratic work takes under a few milliseconds.
const MAX_VALUES: usize = 150;
pub(super) const MAX_BYTES: usize = 8 * 1024;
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
    Budget::new().covers(schema.as_value(), &COSTLY_KEYWORDS)
}

pub(super) fn is_cheap<'a>(fields: impl IntoIterator<Item = (&'a String, &'a Value)>) -> bool {
    Budget::new().covers_fields(fields, &[])
}

pub(super) fn is_cheap_value(value: &Value) -> bool {
    Budget::new().covers(value, &[])
}

struct Budget {
    values: usize,
    bytes: usize,
}

impl Budget {
    fn new() -> Self {
        Self { values: MAX_VALUES, bytes: MAX_BYTES }
    }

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

    fn covers_fields<'a>(
        &mut self,
        fields: impl IntoIterator<Item = (&'a String, &'a Value)>,
        refused_keys: &[&str],
    ) -> bool {
        fields.into_iter().all(|(key, value)| {
            self.bytes = self.bytes.saturating_sub(key.len());
            !refused_keys.contains(&key.as_str()) && self.covers(value, refused_keys)
        })
    }

    fn spend(&mut self, bytes: usize) -> bool {
        (self.values, self.bytes) = (self.values.saturating_sub(1), self.bytes.saturating_sub(bytes));
        self.values > 0 && self.bytes > 0
    }
}

//! JSON as it travels: compact text, with every number kept digit for digit.

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

/// Past this many digits, or this exponent, exact arithmetic in a schema check gets costly.
const MAX_NUMBER_SIZE: usize = 400;

/// Valid, compact JSON. It is stored inside a record as it is, with no escaping.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JsonText(Box<RawValue>);

impl JsonText {
    pub fn new(value: &Value) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("a JSON value always serialises"))
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for JsonText {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

/// The same text for the same value, whatever its key order, spacing or escapes were.
pub fn canonical(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}

/// Says why `value` is too costly to check, if it is.
pub(crate) fn within_bounds(value: &Value, max_depth: usize) -> Result<(), String> {
    fn walk(value: &Value, depth: usize, max_depth: usize) -> Result<(), String> {
        match value {
            Value::Array(_) | Value::Object(_) if depth == max_depth => {
                Err(format!("nesting goes deeper than the limit of {max_depth}"))
            }
            Value::Array(items) => items.iter().try_for_each(|item| walk(item, depth + 1, max_depth)),
            Value::Object(map) => map.values().try_for_each(|item| walk(item, depth + 1, max_depth)),
            Value::Number(number) if !is_modest(number.as_str()) => {
                Err(format!("a number has more than {MAX_NUMBER_SIZE} digits, or an exponent beyond that"))
            }
            _ => Ok(()),
        }
    }
    walk(value, 0, max_depth)
}

pub(crate) fn is_modest(number: &str) -> bool {
    let exponent = number.split_once(['e', 'E']).map_or("0", |(_, exponent)| exponent);
    number.len() <= MAX_NUMBER_SIZE
        && exponent.parse::<isize>().is_ok_and(|exponent| exponent.unsigned_abs() <= MAX_NUMBER_SIZE)
}

/// What kind of value this is, as a message would say it.
pub(crate) fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "nothing",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

/// The path of `key` inside the object at `parent`, such as `limits.memory`.
pub(crate) fn child_path(parent: &str, key: &str) -> String {
    let key = crate::text::clip(key, 80);
    if parent.is_empty() { key.into_owned() } else { format!("{parent}.{key}") }
}

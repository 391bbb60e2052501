//! JSON as it is stored and sent: compact text in which every number keeps all its digits.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::limits;

/// Past this number of digits, or this exponent, exact arithmetic in a schema check becomes costly.
pub(crate) const MAX_NUMBER_SIZE: usize = 400;

/// Valid, compact JSON. It is stored inside a record as it is, with no escaping.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JsonText(Arc<RawValue>);

impl JsonText {
    /// Serialises a JSON value, or a struct or map of JSON values.
    pub fn new(value: &impl Serialize) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("a JSON value always serialises").into())
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    pub fn to_value(&self) -> Value {
        serde_json::from_str(self.as_str()).unwrap_or_default()
    }
}

impl PartialEq for JsonText {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

/// Why text could not be read as a value.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error(transparent)]
    Syntax(#[from] serde_json::Error),
    #[error("it holds more than {} values", limits::JSON_VALUES)]
    TooManyValues,
    #[error("keys that start with `{RESERVED_KEY}` are reserved")]
    ReservedKey,
}

/// serde_json takes a map with such a key for a number or for more JSON text, which would change a
/// caller's data and get around its limit on depth.
const RESERVED_KEY: &str = "$serde_json::private::";

/// Parses JSON from a caller or a guest. A parsed value takes many times the memory of its text, so this counts the
/// values first.
pub(crate) fn parse(text: &[u8]) -> Result<Value, Unreadable> {
    let mut values = 0;
    let mut at = 0;
    let mut last_string = &text[..0];
    while let Some(byte) = text.get(at) {
        match byte {
            b'"' => {
                let start = at;
                at += 1;
                while let Some(inner) = text.get(at).filter(|inner| **inner != b'"') {
                    at += if *inner == b'\\' { 2 } else { 1 };
                }
                last_string = text.get(start..=at).unwrap_or_default();
            }
            b':' if is_reserved(std::mem::take(&mut last_string)) => return Err(Unreadable::ReservedKey),
            b',' | b'[' | b'{' => values += 1,
            _ => {}
        }
        at += 1;
    }
    if values > limits::JSON_VALUES {
        Err(Unreadable::TooManyValues)
    } else {
        Ok(serde_json::from_slice(text)?)
    }
}

fn is_reserved(quoted_key: &[u8]) -> bool {
    matches!(quoted_key.get(1), Some(b'$' | b'\\'))
        && serde_json::from_slice::<String>(quoted_key).is_ok_and(|key| key.starts_with(RESERVED_KEY))
}

/// Whether `value` holds at most `budget` values, found without looking at more than that.
pub fn is_small(value: &Value, budget: &mut usize) -> bool {
    let Some(left) = budget.checked_sub(1) else { return false };
    *budget = left;
    match value {
        Value::Array(items) => items.iter().all(|item| is_small(item, budget)),
        Value::Object(map) => map.values().all(|item| is_small(item, budget)),
        _ => true,
    }
}

/// Gives the same text for the same value, whatever its key order, spacing or escapes were.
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

/// A number's significant digits.
pub fn digits(number: &str) -> String {
    number.split(['e', 'E']).next().unwrap_or_default().replace(['-', '.'], "").trim_matches('0').into()
}

/// Whether a number is within [`MAX_NUMBER_SIZE`].
pub(crate) fn is_modest(number: &str) -> bool {
    let exponent = number.split_once(['e', 'E']).map_or("0", |(_, exponent)| exponent);
    number.len() <= MAX_NUMBER_SIZE
        && exponent.parse::<isize>().is_ok_and(|exponent| exponent.unsigned_abs() <= MAX_NUMBER_SIZE)
}

/// The name of the value's type, as a message would say it.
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

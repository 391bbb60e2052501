//! JSON as it is stored and sent: compact text in which every number keeps all its digits.

use std::{
    borrow::Cow,
    io, iter, mem, slice,
    sync::{Arc, LazyLock},
};

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::{limits, text::clip};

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
pub enum Unreadable {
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
pub fn parse(text: &[u8]) -> Result<Value, Unreadable> {
    let mut values = 0;
    for (byte, key) in outside_strings(text) {
        match byte {
            b':' if is_reserved(key) => return Err(Unreadable::ReservedKey),
            _ => values += usize::from(precedes_a_value(byte)),
        }
    }
    if values > limits::JSON_VALUES {
        return Err(Unreadable::TooManyValues);
    }
    Ok(serde_json::from_slice(text)?)
}

/// Counts the values in JSON text without parsing it. An empty list or map counts twice.
pub fn count_values(text: &[u8]) -> usize {
    outside_strings(text).filter(|(byte, _)| precedes_a_value(*byte)).count()
}

fn precedes_a_value(byte: u8) -> bool {
    matches!(byte, b',' | b'[' | b'{')
}

/// Replaces each escape of half a surrogate pair, which no text here can hold. JavaScript writes one when it has cut a
/// text in the middle of an emoji.
pub fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\\\|\\u(?i:d[89ab]..)\\u(?i:d[c-f]..)|\\u(?i:d[89a-f][0-9a-f]{2})")
            .expect("the pattern is valid")
    });
    if !text.contains("\\ud") && !text.contains("\\uD") {
        return text.into();
    }
    ESCAPES.replace_all(
        text,
        |found: &Captures| if found[0].len() == 6 { "\\ufffd".into() } else { found[0].to_owned() },
    )
}

/// Gives the bytes of JSON text, but only the opening quote of each string. A colon comes with its key, in quotes.
pub(crate) fn outside_strings(text: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let mut at = 0;
    let mut last_string = &text[..0];
    iter::from_fn(move || {
        let (start, byte) = (at, *text.get(at)?);
        at += 1;
        if byte == b'"' {
            while let Some(inner) = text.get(at).filter(|inner| **inner != b'"') {
                at += if *inner == b'\\' { 2 } else { 1 };
            }
            at += 1;
            last_string = text.get(start..at).unwrap_or_default();
        }
        Some((byte, if byte == b':' { mem::take(&mut last_string) } else { &[] }))
    })
}

fn is_reserved(quoted_key: &[u8]) -> bool {
    matches!(quoted_key.get(1), Some(b'$' | b'\\'))
        && serde_json::from_slice::<String>(quoted_key).is_ok_and(|key| key.starts_with(RESERVED_KEY))
}

/// Whether `value` holds at most `budget` values, found without looking at more than that.
pub fn is_small(value: &Value, budget: &mut usize) -> bool {
    let Some(left) = budget.checked_sub(1) else { return false };
    *budget = left;
    children(value).all(|child| is_small(child, budget))
}

/// Every string, number, boolean and null in `value`, at any depth.
pub fn scalars(value: &Value) -> Box<dyn Iterator<Item = &Value> + '_> {
    match value {
        Value::Array(_) | Value::Object(_) => Box::new(children(value).flat_map(scalars)),
        scalar => Box::new([scalar].into_iter()),
    }
}

/// The size of `value` as compact JSON, unless it is over `max_bytes`. No more than that is looked at.
pub(crate) fn size_within(value: &Value, max_bytes: usize) -> Option<usize> {
    struct Room(usize);

    impl io::Write for Room {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::WriteZero)?;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut room = Room(max_bytes);
    serde_json::to_writer(&mut room, value).ok().map(|()| max_bytes - room.0)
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
            Value::Number(number) if !is_modest(number.as_str()) => {
                Err(format!("a number has more than {MAX_NUMBER_SIZE} digits, or an exponent beyond that"))
            }
            _ => children(value).try_for_each(|child| walk(child, depth + 1, max_depth)),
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
    let key = clip(key, 80);
    if parent.is_empty() { key.into_owned() } else { format!("{parent}.{key}") }
}

/// The value as a message quotes it.
pub(crate) fn show(value: &Value, max_chars: usize) -> String {
    clip(&value.to_string(), max_chars).into_owned()
}

/// The items of a list. Any other value has none.
pub fn items(value: &Value) -> slice::Iter<'_, Value> {
    value.as_array().map(|items| items.iter()).unwrap_or_default()
}

/// The fields of a map. Any other value has none.
pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub(crate) fn keys(value: &Value) -> impl Iterator<Item = &str> {
    fields(value).map(|(key, _)| key.as_str())
}

/// The texts in a list, such as a schema's `required`.
pub fn texts(value: &Value) -> impl Iterator<Item = &str> {
    items(value).filter_map(Value::as_str)
}

/// The items of a list, or the values of a map.
pub(crate) fn children(value: &Value) -> impl Iterator<Item = &Value> {
    items(value).chain(fields(value).map(|(_, field)| field))
}

/// The items of a list, or else the value alone, as a schema's `type` may be written.
pub fn listed(value: &Value) -> &[Value] {
    value.as_array().map_or(slice::from_ref(value), Vec::as_slice)
}

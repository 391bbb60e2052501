//! Reads JSON as models write it: fenced, quoted once too often, or as a Python literal.

use serde_json::Value;

use super::{literal, parse_error::ParseError, repeated};
use crate::json;

/// Records in `changes` each departure from strict JSON. Text that is cut off is never completed.
pub(super) fn parse(text: &str, changes: &mut Vec<&'static str>) -> Result<Value, ParseError> {
    let mut text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Ok(Value::Object(Default::default()));
    }
    if let Some(fenced) = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```")) {
        changes.push("removed a code fence");
        let is_labelled = fenced.starts_with(|c: char| c.is_ascii_alphabetic());
        text = fenced.trim_start_matches(|c: char| is_labelled && c.is_ascii_alphanumeric()).trim();
    }
    let value = match strict(text) {
        Err(ParseError::NotJson(why)) => {
            changes.push("read a Python-style literal as JSON");
            literal::to_json(text).and_then(|rewritten| strict(&rewritten)).map_err(|error| match error {
                ParseError::NotJson(_) if text.contains(['“', '：']) => ParseError::NotJson(format!(
                    "{why}; JSON needs straight quotes and ASCII colons, not “ ” or ："
                )),
                ParseError::NotJson(_) => ParseError::NotJson(why),
                other => other,
            })?
        }
        read => read?,
    };
    match &value {
        Value::String(inner) if inner.trim_start().starts_with('{') => {
            changes.push("unwrapped JSON that was sent as a string");
            parse(inner, changes)
        }
        _ => Ok(value),
    }
}

fn strict(text: &str) -> Result<Value, ParseError> {
    let value = json::parse(text.as_bytes()).map_err(|error| ParseError::NotJson(error.to_string()))?;
    repeated::key(text, &value).map_or(Ok(value), |key| Err(ParseError::RepeatedKey(key)))
}

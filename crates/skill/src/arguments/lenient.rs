//! Reads JSON as models write it: fenced, quoted once too often, or as a Python literal.

use serde_json::Value;

use super::{literal, repeated};
use crate::{json, text::clip};

/// Why text gives no value.
pub(super) enum Unread {
    NotJson(String),
    /// Some backslashes are no escapes, so those that could be escapes may not be meant as such either.
    Backslashes,
    RepeatedKey(String),
}

impl Unread {
    /// The message and fix of the refusal.
    pub fn words(&self) -> (String, &'static str) {
        match self {
            Self::NotJson(why) => (
                format!("The arguments are not JSON: {why}."),
                "Send one JSON object, such as {\"name\": \"value\"}.",
            ),
            Self::Backslashes => (
                "The arguments are not JSON, and their backslashes may or may not be meant as escapes."
                    .into(),
                "Send JSON, with each backslash that belongs to the text doubled, as in \"C:\\\\new\".",
            ),
            Self::RepeatedKey(key) => (
                format!("The arguments give `{}` more than once.", clip(key, 80)),
                "Give each name once. For several values, send a list or make several calls.",
            ),
        }
    }
}

/// Notes each liberty taken in `changes`. Text that is cut off is never completed.
pub(super) fn parse(text: &str, changes: &mut Vec<&'static str>) -> Result<Value, Unread> {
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
        Err(Unread::NotJson(why)) => {
            changes.push("read a Python-style literal as JSON");
            literal::to_json(text).and_then(|rewritten| strict(&rewritten)).map_err(
                |unread| match unread {
                    Unread::NotJson(_) if text.contains(['“', '：']) => Unread::NotJson(format!(
                        "{why}; JSON needs straight quotes and ASCII colons, not “ ” or ："
                    )),
                    Unread::NotJson(_) => Unread::NotJson(why),
                    other => other,
                },
            )?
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

fn strict(text: &str) -> Result<Value, Unread> {
    let value = json::parse(text.as_bytes()).map_err(|error| Unread::NotJson(error.to_string()))?;
    repeated::key(text, &value).map_or(Ok(value), |key| Err(Unread::RepeatedKey(key)))
}

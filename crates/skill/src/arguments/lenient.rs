//! Reads JSON as models write it: fenced, quoted once too often, or as a Python literal.

use std::collections::HashSet;

use serde_json::Value;

use super::literal::{self, Backslashes};
use crate::{Code, Problem, Retry, json, text::clip};

/// Records in `changes` each departure from strict JSON. Text that is cut off is never completed.
pub(super) fn parse(text: &str, changes: &mut Vec<&'static str>) -> Result<Value, Problem> {
    let mut text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Ok(Value::Object(Default::default()));
    }
    if let Some(fenced) = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```")) {
        changes.push("removed a code fence");
        let is_labelled = fenced.starts_with(|c: char| c.is_ascii_alphabetic());
        text = fenced.trim_start_matches(|c: char| is_labelled && c.is_ascii_alphanumeric()).trim();
    }
    let value = match json::parse(text.as_bytes()) {
        Ok(value) => check_keys(text, value)?,
        Err(why) => {
            changes.push("read a Python-style literal as JSON");
            parse_literal(text, &why)?
        }
    };
    match &value {
        Value::String(inner) if inner.trim_start().starts_with('{') => {
            changes.push("unwrapped JSON that was sent as a string");
            parse(inner, changes)
        }
        _ => Ok(value),
    }
}

/// `why` says why the text is not JSON, which helps more than why it is not a literal either.
fn parse_literal(text: &str, why: &json::Unreadable) -> Result<Value, Problem> {
    let mut backslashes = Backslashes::default();
    let rewritten = literal::to_json(text, &mut backslashes);
    if backslashes.are_ambiguous() {
        let message = "The arguments are not JSON, and their backslashes may or may not be meant as escapes.";
        let fix = "Send JSON, with each backslash that belongs to the text doubled, as in \"C:\\\\new\".";
        return Err(invalid(message.into(), fix));
    }
    if let Some(rewritten) = rewritten
        && let Ok(value) = json::parse(rewritten.as_bytes())
    {
        return check_keys(&rewritten, value);
    }
    let hint = "; JSON needs straight quotes and ASCII colons, not “ ” or ：";
    let hint = if text.contains(['“', '：']) { hint } else { "" };
    let fix = "Send one JSON object, such as {\"name\": \"value\"}.";
    Err(invalid(format!("The arguments are not JSON: {why}{hint}."), fix))
}

/// Refuses a key that one object gives twice. The parser has kept the last value, which may not be the one meant.
fn check_keys(text: &str, parsed: Value) -> Result<Value, Problem> {
    // Each key is followed by a colon, so if the counts agree, no key was dropped and the text need not be read again.
    if text.matches(':').count() != count_keys(&parsed)
        && let Some(key) = first_repeated_key(text)
    {
        let fix = "Give each name once. For several values, send a list or make several calls.";
        return Err(invalid(format!("The arguments give `{}` more than once.", clip(&key, 80)), fix));
    }
    Ok(parsed)
}

fn count_keys(value: &Value) -> usize {
    value.as_object().map_or(0, |map| map.len()) + json::children(value).map(count_keys).sum::<usize>()
}

fn first_repeated_key(valid_json: &str) -> Option<String> {
    let mut open_objects: Vec<HashSet<String>> = Vec::new();
    json::outside_strings(valid_json.as_bytes()).find_map(|(byte, key)| {
        match byte {
            b'{' => open_objects.push(HashSet::new()),
            b'}' => drop(open_objects.pop()),
            b':' => return open_objects.last_mut()?.replace(serde_json::from_slice(key).ok()?),
            _ => {}
        }
        None
    })
}

pub(super) fn invalid(message: String, fix: &str) -> Problem {
    Problem::new(Code::PARAM_INVALID, message, fix, Retry::SameId)
}

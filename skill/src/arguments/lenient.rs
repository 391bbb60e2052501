//! Reads JSON as models write it: fenced, quoted once too often, or as a Python literal.

use std::{iter::Peekable, str::Chars};

use serde_json::Value;

use crate::json;

/// Notes each liberty taken in `changes`. Text that is cut off is never completed.
pub(super) fn parse(text: &str, changes: &mut Vec<&'static str>) -> Result<Value, String> {
    let mut text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Ok(Value::Object(Default::default()));
    }
    if let Some(fenced) = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```")) {
        changes.push("removed a code fence");
        text = fenced.trim_start_matches(|c: char| c.is_ascii_alphanumeric()).trim();
    }
    let value = json::parse(text.as_bytes()).or_else(|error| {
        changes.push("read a Python-style literal as JSON");
        let rewritten = python_to_json(text).and_then(|rewritten| json::parse(rewritten.as_bytes()).ok());
        let hint = if text.contains(['“', '：']) {
            "; JSON needs straight quotes and ASCII colons, not “ ” or ："
        } else {
            ""
        };
        rewritten.ok_or_else(|| format!("{error}{hint}"))
    })?;
    match &value {
        Value::String(inner) if inner.trim_start().starts_with('{') => {
            changes.push("unwrapped JSON that was sent as a string");
            parse(inner, changes)
        }
        _ => Ok(value),
    }
}

/// Rewrites token by token, so numbers keep their digits and the JSON parser judges the structure.
fn python_to_json(text: &str) -> Option<String> {
    let mut json = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\'' | '"' => json.push_str(&Value::String(string(&mut chars, c)?).to_string()),
            '(' => json.push('['),
            ')' | ']' | '}' => {
                json.truncate(json.trim_end().len());
                if json.ends_with(',') {
                    json.pop();
                }
                json.push(if c == ')' { ']' } else { c });
            }
            c if c.is_alphabetic() || c == '_' => {
                let rest = std::iter::from_fn(|| chars.next_if(|c| c.is_alphanumeric() || *c == '_'));
                let word: String = std::iter::once(c).chain(rest).collect();
                match word.as_str() {
                    key if chars.peek() == Some(&':') => json.push_str(&format!("\"{key}\"")),
                    "True" => json.push_str("true"),
                    "False" => json.push_str("false"),
                    "None" => json.push_str("null"),
                    other => json.push_str(other),
                }
            }
            other => json.push(other),
        }
    }
    Some(json)
}

fn string(chars: &mut Peekable<Chars>, quote: char) -> Option<String> {
    // UTF-16, so that an escaped surrogate pair joins up.
    let mut units: Vec<u16> = Vec::new();
    loop {
        let c = match chars.next()? {
            c if c == quote => return String::from_utf16(&units).ok(),
            '\\' => match chars.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'b' => '\u{8}',
                'f' => '\u{c}',
                'x' => char::from_u32(hex(chars, 2)?)?,
                'U' => char::from_u32(hex(chars, 8)?)?,
                'u' => {
                    units.push(hex(chars, 4)? as u16);
                    continue;
                }
                escaped @ ('\\' | '\'' | '"' | '/') => escaped,
                // As in Python, the backslash of `\d` stays.
                other => {
                    units.push(b'\\'.into());
                    other
                }
            },
            c => c,
        };
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
}

fn hex(chars: &mut Peekable<Chars>, digits: usize) -> Option<u32> {
    (0..digits).try_fold(0, |code, _| Some(code << 4 | chars.next()?.to_digit(16)?))
}

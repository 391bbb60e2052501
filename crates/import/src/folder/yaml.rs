//! Writes a manifest as readable YAML. A serde serialiser is not used, because it cannot keep a number's digits.

use itertools::Itertools;
use serde_json::{Map, Value};
use skillet_skill::json;

/// A list or a map goes on one line if it is no longer than this.
const MAX_INLINE_BYTES: usize = 90;
/// Some readers of YAML take these words for booleans, null or numbers.
const RESERVED: [&str; 12] =
    ["true", "false", "null", "yes", "no", "on", "off", "y", "n", "nan", "inf", "infinity"];

pub(super) fn document(keys: &Map<String, Value>) -> String {
    keys.iter().map(|(key, value)| entry(key, value, 0)).collect()
}

/// The lines of one key and its value.
pub(super) fn entry(key: &str, value: &Value, indent: usize) -> String {
    let key = format!("{:indent$}{}:", "", text(key, true));
    match one_line(value) {
        Some(line) => format!("{key} {line}\n"),
        None => format!("{key}\n{}", block(value, indent + 2)),
    }
}

/// The lines of one item of a list.
pub(super) fn item(value: &Value, indent: usize) -> String {
    match one_line(value) {
        Some(line) => format!("{:indent$}- {line}\n", ""),
        None => format!("{:indent$}- {}", "", block(value, indent + 2).trim_start()),
    }
}

fn block(value: &Value, indent: usize) -> String {
    let entries = json::fields(value).map(|(key, field)| entry(key, field, indent));
    entries.chain(json::items(value).map(|it| item(it, indent))).collect()
}

fn one_line(value: &Value) -> Option<String> {
    let holds_a_map = json::fields(value).any(|(_, field)| field.is_object());
    match value {
        Value::String(written) => Some(text(written, false)),
        Value::Array(_) | Value::Object(_) if holds_a_map || !json::is_small(value, &mut 30) => None,
        Value::Array(_) | Value::Object(_) => {
            Some(inline(value)).filter(|line| line.len() <= MAX_INLINE_BYTES)
        }
        scalar => Some(scalar.to_string()),
    }
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(written) => text(written, true),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).join(", ")),
        Value::Object(map) => {
            format!(
                "{{{}}}",
                map.iter().map(|(key, it)| format!("{}: {}", text(key, true), inline(it))).join(", ")
            )
        }
        scalar => scalar.to_string(),
    }
}

/// Quotes a text unless it is certain to be read as it is.
fn text(written: &str, in_brackets: bool) -> String {
    let signs = if in_brackets { " _-./()$`" } else { " _-./()$`,;'?!=<>*+" };
    let is_plain = written.starts_with(|c: char| c.is_alphabetic() || c == '$')
        && !written.ends_with(' ')
        && written.chars().all(|c| c.is_alphanumeric() || signs.contains(c))
        && !RESERVED.iter().any(|word| word.eq_ignore_ascii_case(written));
    if is_plain {
        return written.into();
    }
    // JSON leaves these characters as they are, and YAML does not allow them.
    let escaped = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.into(),
    };
    Value::from(written).to_string().chars().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use skillet_skill::Manifest;

    use super::*;

    #[test]
    fn every_text_and_number_reads_back_as_it_was() {
        let texts = [
            "",
            "no",
            "1.10",
            "a: b #c",
            "{{ x }}",
            "\"{{ a, b }}\\",
            "<<",
            "- a",
            "a\n\u{85}\u{0}",
            "~",
            "城市, b",
            "a ",
        ];
        let numbers: Value = serde_json::from_str("[12345678901234567890123, 0.10, -1]").unwrap();
        let each = texts.map(|text| json!({text: text, "list": [text, [{text: {text: [text]}}], {}, []]}));
        let keys = Map::from_iter([("texts".into(), json!(each)), ("numbers".into(), numbers)]);
        assert_eq!(Manifest::keys(document(&keys).as_bytes()).unwrap(), keys);
    }
}

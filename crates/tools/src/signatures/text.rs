//! The texts that both languages write alike.

use itertools::Itertools;
use serde_json::Value;

pub(super) const HEADER: &str =
    "Written by `skillet types`. Run it again after a release, instead of editing this file.";

pub(super) fn one_line(text: &str) -> String {
    text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()).join(" ")
}

/// A JSON string is also a valid literal in both languages.
pub(super) fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

pub(super) fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

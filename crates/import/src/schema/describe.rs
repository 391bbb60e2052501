//! The description of a value, with what the other keywords say and Skillet should not act on.

use itertools::{Itertools, chain};
use serde_json::Value;
use skillet_skill::json;

use super::{
    assertions::{FORMATS, constants, options},
    parts::Parts,
};
use crate::prose::{plain, sentence};

const DESCRIPTION_CHARS: usize = 500;
const VALUE_CHARS: usize = 80;

pub(super) fn own_description(parts: &Parts) -> Option<String> {
    let texts = parts.each("description").filter_map(Value::as_str);
    texts.map(|text| plain(text, DESCRIPTION_CHARS)).find(|text| !text.is_empty())
}

pub(super) fn describe(parts: &Parts) -> String {
    let own = own_description(parts);
    let is_a_width =
        |format: &str| ["int", "uint", "float", "double"].iter().any(|it| format.starts_with(it));
    let format = parts.first("format").or(parts.first("contentEncoding")).and_then(Value::as_str);
    let format = format.filter(|format| !FORMATS.contains(format) && !is_a_width(format));
    let example = parts.first("example").or(parts.first("examples").and_then(|all| all.get(0)));
    let says_deprecated = own.as_ref().is_some_and(|text| text.to_lowercase().contains("deprecated"));
    let remarks = chain!(
        (parts.is("deprecated") && !says_deprecated).then(|| "Deprecated".into()),
        own,
        labels(parts),
        format.map(|format| format!("Format: {}", plain(format, VALUE_CHARS))),
        // Skillet would send a `default`, which overwrites what is stored and hides a change of the server's own.
        parts.first("default").and_then(short).map(|default| format!("Default: {default}")),
        example.and_then(short).map(|example| format!("Example: {example}")),
    );
    remarks.map(sentence).join(" ")
}

/// Says what each constant of a union stands for.
fn labels(parts: &Parts) -> Option<String> {
    let (branches, values) = parts.unions().into_iter().find_map(|all| Some((all, constants(all)?)))?;
    let allowed = options(parts)?;
    let label = |(branch, value): (&Value, &Value)| {
        let label = branch["title"].as_str().or(branch["description"].as_str())?;
        Some(format!("{}: {}", short(value)?, plain(label, VALUE_CHARS).trim_end_matches('.')))
    };
    let labelled = branches.iter().zip(values).take(100).filter(|(_, value)| allowed.contains(value));
    Some(labelled.filter_map(label).join("; ")).filter(|labels| !labels.is_empty())
}

fn short(value: &Value) -> Option<String> {
    let is_worth_showing = !value.is_null() && json::is_small(value, &mut 20);
    is_worth_showing.then(|| value.to_string()).filter(|text| text.chars().count() <= VALUE_CHARS)
}

//! Finds misspelt keywords and formats, which a validator would ignore although their author meant them as rules.

use jsonschema::Draft;
use serde_json::Value;

use crate::schema::{
    keywords::{APPLICATORS, ASSERTIONS, OTHERS, SCHEMA_MAPS},
    options::options,
};

/// Annotations that OpenAPI, editors and schema generators add. None of them is a rule.
const ANNOTATIONS: [&str; 17] = [
    "example",
    "discriminator",
    "externalDocs",
    "xml",
    "id",
    "markdownDescription",
    "deprecationMessage",
    "enumDescriptions",
    "markdownEnumDescriptions",
    "enumNames",
    "enumTitles",
    "errorMessage",
    "patternErrorMessage",
    "defaultSnippets",
    "propertyOrder",
    "propertyOrdering",
    "tsType",
];

/// The names that other validation libraries use, each with the keyword that JSON Schema uses.
const FOREIGN: [(&[&str], &str); 5] = [
    (&["min", "ge", "gte"], "`minimum`, `minLength` or `minItems`"),
    (&["max", "le", "lte"], "`maximum`, `maxLength` or `maxItems`"),
    (&["choices", "options", "values"], "`enum`"),
    (&["regex", "regexp"], "`pattern`"),
    (&["optional"], "`required`"),
];

/// Gives a message and a remedy if `key` is not a known keyword.
pub(super) fn of_keyword(key: &str, value: &Value) -> Option<(String, String)> {
    let known = || ASSERTIONS.iter().chain(&OTHERS).chain(&SCHEMA_MAPS).chain(&APPLICATORS).copied();
    if key == "format" {
        return of_format(value.as_str()?);
    }
    if key.starts_with("x-") || ANNOTATIONS.contains(&key) || known().any(|keyword| keyword == key) {
        return None;
    }
    let foreign = FOREIGN.iter().find(|(words, _)| words.contains(&key)).map(|(_, meant)| meant.to_string());
    let fix = match foreign.or_else(|| Some(format!("`{}`", likely_typo_of(key, known())?))) {
        _ if key == "nullable" => "Write `type: [string, \"null\"]`, or an `anyOf` with `{type: \"null\"}`.".into(),
        // Inside braces, YAML ends a value at its first comma and takes the rest for a key.
        _ if value.is_null() => {
            "If it belongs to the value before the comma, put that text in quotes, or write the number without commas."
                .into()
        }
        Some(meant) => format!("Did you mean {meant}?"),
        None if value.is_object() => "If it is a field, put it under `properties`. A note of your own starts with `x-`.".into(),
        None => "Remove it. A note of your own starts with `x-`.".into(),
    };
    Some(("is not a JSON Schema keyword".into(), fix))
}

/// The formats of other tools, such as `int64` or `uuid4`, are allowed as annotations.
fn of_format(format: &str) -> Option<(String, String)> {
    let options = options();
    let known = options.known_formats(Draft::Draft202012);
    if known.contains(&format) || format.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let meant = likely_typo_of(format, known.into_iter())?;
    Some(("is not a format, so nothing would be checked".into(), format!("Did you mean `{meant}`?")))
}

/// Finds the word in `known` that differs from `typed` only in case and separators, or by one typing mistake.
pub(super) fn likely_typo_of<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |word: &str| word.to_lowercase().replace(['_', '-', ' '], "");
    let typed = Some(fold(typed)).filter(|typed| typed.len() < 64)?;
    let allowed = usize::from(typed.len() > 3);
    let distance = |word: &&str| strsim::osa_distance(&typed, &fold(word));
    known.filter(|word| word.len() < 64).min_by_key(distance).filter(|word| distance(word) <= allowed)
}

//! Mistakes in a schema that JSON Schema itself lets pass in silence.

use serde_json::{Value, json};

use super::{Fault, schemas::TYPES};
use crate::{Schema, json::child_path, schema::Violation};

const KEYWORDS: [&str; 19] = [
    "type",
    "required",
    "properties",
    "additionalProperties",
    "description",
    "default",
    "enum",
    "items",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "pattern",
    "format",
    "title",
    "examples",
    "const",
];
/// Real keywords that are one slip away from those above.
const ALSO_KNOWN: [&str; 1] = ["example"];

pub(super) fn lint(field: &str, schema: &Schema, faults: &mut Vec<Fault>) {
    let fix = "Follow JSON Schema 2020-12; a `$ref` can only point inside the schema.";
    if let Err(why) = schema.compiled() {
        let before = faults.len();
        for Violation { path, message, .. } in schema.own_violations() {
            let what = message.strip_prefix(&format!("`{path}`: ")).unwrap_or(&message);
            let written: Vec<&str> = path.split('.').filter(|part| *part != "properties").collect();
            let place = child_path(field, &written.join("."));
            faults.push(match written.last() {
                Some(&"type") => {
                    Fault::in_field(&place, "is not a type", format!("Use one of: {}.", TYPES.join(", ")))
                }
                _ => Fault::in_field(&place, format!("is not valid in a schema: {what}"), fix),
            });
        }
        if faults.len() == before {
            faults.push(Fault::in_field(field, format!("is not a valid schema: {why}"), fix));
        }
    }
    misspelt_keywords(field, schema.as_value(), faults);
    // Repair would fill such a default in, and the caller would get the blame.
    for (name, property) in schema.as_value()["properties"].as_object().into_iter().flatten() {
        if let Some(default) = property.get("default").filter(|default| !default.is_null())
            && let Some(violation) = schema.violation_in(&json!({name: default}), name)
        {
            let message = format!("a default breaks its own schema: {}", violation.message);
            faults.push(Fault::in_field(
                &format!("{}.default", child_path(field, name)),
                message,
                "Give a default that fits, or none.",
            ));
        }
    }
}

fn misspelt_keywords(path: &str, schema: &Value, faults: &mut Vec<Fault>) {
    for (key, inner) in schema.as_object().into_iter().flatten() {
        let is_slip = |keyword: &&&str| {
            key.len() < 32 && strsim::osa_distance(&key.to_lowercase(), &keyword.to_lowercase()) <= 1
        };
        match (key.as_str(), inner) {
            ("properties" | "$defs", Value::Object(fields)) => {
                fields
                    .iter()
                    .for_each(|(name, field)| misspelt_keywords(&child_path(path, name), field, faults));
            }
            ("items", _) => misspelt_keywords(path, inner, faults),
            (key, _) if KEYWORDS.contains(&key) || ALSO_KNOWN.contains(&key) => {}
            _ => faults.extend(KEYWORDS.iter().find(is_slip).map(|keyword| {
                Fault::in_field(
                    &child_path(path, key),
                    "is not a JSON Schema keyword",
                    format!("Did you mean `{keyword}`?"),
                )
            })),
        }
    }
}

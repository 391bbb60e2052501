//! Reads a schema, which a manifest writes either as JSON Schema or as a plain map of fields.

use serde_json::{Map, Value, json};

use crate::{
    Schema,
    json::kind,
    schema::{dialect, keywords::TYPES},
    yaml::{Invalid, Parser, invalid, map},
};

pub(super) fn schema() -> Parser<Schema> {
    map().and_then(to_json_schema)
}

pub(super) fn input_schema() -> Parser<Schema> {
    schema().and_then(|schema| {
        let types = &schema.as_value()["type"];
        match types.as_str().or(types[0].as_str()) {
            None | Some("object") => Ok(schema),
            Some(other) => invalid(
                format!("has `type: {other}`, but arguments are always an object"),
                format!("Use `type: object`; or, for an argument named type, `type: {{type: {other}}}`."),
            ),
        }
    })
}

fn to_json_schema(top: Map<String, Value>) -> Result<Schema, Invalid> {
    if is_json_schema(&top) {
        return Ok(upgraded(top.into()));
    }
    // A map of maps under `properties` is a schema whose `type` was forgotten, not a field.
    let properties = top.get("properties").and_then(Value::as_object);
    if properties.is_some_and(|inner| !inner.is_empty() && inner.values().all(Value::is_object)) {
        return invalid("has `properties` but no `type`", "Add `type: object` beside `properties`.");
    }
    let mut object = json!({"type": "object", "properties": {}});
    for (name, field) in top {
        object["properties"][&name] = match field {
            Value::Object(_) => field,
            Value::String(word) if TYPES.contains(&word.as_str()) => json!({"type": word}),
            Value::String(word) => {
                let fix =
                    format!("Use one of: {}. If this is JSON Schema, add `type: object`.", TYPES.join(", "));
                return invalid(format!("the field `{name}` has `{word}`, which is not a type"), fix);
            }
            other => {
                let fix = format!(
                    "Write `{name}: {{type: string}}`, or add `type: object` if this is JSON Schema."
                );
                return invalid(format!("the field `{name}` is described by {}", kind(&other)), fix);
            }
        };
    }
    Ok(upgraded(object))
}

/// A map of fields may have a field named `type` or `anyOf`, but a field's description is never a list.
fn is_json_schema(top: &Map<String, Value>) -> bool {
    top.contains_key("$schema")
        || top.contains_key("$ref")
        || top.get("type").is_some_and(Value::is_string)
        || ["type", "allOf", "anyOf", "oneOf"].iter().any(|key| top.get(*key).is_some_and(Value::is_array))
}

fn upgraded(mut schema: Value) -> Schema {
    dialect::upgrade(&mut schema);
    Schema::new(schema)
}

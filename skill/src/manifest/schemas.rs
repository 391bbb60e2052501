//! Turns either spelling of a schema into JSON Schema.

use serde_json::{Map, Value, json};

use super::fields::{Wrong, map, wrong};
use crate::{Schema, json::kind};

pub(super) const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];

pub(super) fn schema(value: Value) -> Result<Schema, Wrong> {
    let top = map(value)?;
    if top.contains_key("$schema")
        || top.contains_key("$ref")
        || top.get("type").is_some_and(Value::is_string)
    {
        return Ok(Schema::new(top.into()));
    }
    // A map of maps under `properties` is a schema whose `type` was forgotten, not a field.
    let properties = top.get("properties").and_then(Value::as_object);
    if properties.is_some_and(|inner| !inner.is_empty() && inner.values().all(Value::is_object)) {
        return wrong("has `properties` but no `type`", "Add `type: object` beside `properties`.");
    }
    let mut object = json!({"type": "object", "properties": {}});
    for (name, field) in top {
        object["properties"][&name] = match field {
            Value::Object(_) => field,
            Value::String(word) if TYPES.contains(&word.as_str()) => json!({"type": word}),
            Value::String(word) => {
                let fix =
                    format!("Use one of: {}. If this is JSON Schema, add `type: object`.", TYPES.join(", "));
                return wrong(format!("the field `{name}` has `{word}`, which is not a type"), fix);
            }
            other => {
                let fix = format!(
                    "Write `{name}: {{type: string}}`, or add `type: object` if this is JSON Schema."
                );
                return wrong(format!("the field `{name}` is described by {}", kind(&other)), fix);
            }
        };
    }
    hoist_required(&mut object);
    Ok(Schema::new(object))
}

pub(super) fn input_schema(value: Value) -> Result<Schema, Wrong> {
    let schema = schema(value)?;
    match schema.as_value().get("type").and_then(Value::as_str) {
        None | Some("object") => Ok(schema),
        Some(other) => wrong(
            format!("has `type: {other}`, but arguments are always an object"),
            format!("Use `type: object`; or, for an argument named type, `type: {{type: {other}}}`."),
        ),
    }
}

/// Moves each field's `required: true` to its parent's list, at any depth.
fn hoist_required(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(items) = schema.get_mut("items") {
        hoist_required(items);
    }
    let mut names = Vec::new();
    for (name, field) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        if field.as_object_mut().is_some_and(take_required_flag) {
            names.push(Value::from(name.as_str()));
        }
        hoist_required(field);
    }
    if !names.is_empty()
        && let Value::Array(listed) = schema.entry("required").or_insert(json!([]))
    {
        names.retain(|name| !listed.contains(name));
        listed.extend(names);
    }
}

fn take_required_flag(field: &mut Map<String, Value>) -> bool {
    field.get("required").is_some_and(Value::is_boolean)
        && field.shift_remove("required") == Some(Value::Bool(true))
}

//! The keywords of JSON Schema, grouped by what they hold.

use serde_json::{Map, Value};

pub const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];

/// The keywords that check a value without a subschema.
pub const ASSERTIONS: [&str; 19] = [
    "type",
    "enum",
    "const",
    "required",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
    "dependentRequired",
];

/// The keywords that hold subschemas by name.
pub const SCHEMA_MAPS: [&str; 6] =
    ["properties", "$defs", "definitions", "patternProperties", "dependentSchemas", "dependencies"];

/// The keywords that hold one subschema, or a list of them.
pub const APPLICATORS: [&str; 16] = [
    "items",
    "prefixItems",
    "additionalItems",
    "additionalProperties",
    "unevaluatedItems",
    "unevaluatedProperties",
    "propertyNames",
    "contains",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "contentSchema",
];

/// The other keywords of the standard, and Skillet's own `clamp`.
pub const OTHERS: [&str; 20] = [
    "description",
    "default",
    "title",
    "examples",
    "deprecated",
    "readOnly",
    "writeOnly",
    "minContains",
    "maxContains",
    "contentEncoding",
    "contentMediaType",
    "$ref",
    "$schema",
    "$id",
    "$anchor",
    "$comment",
    "$dynamicRef",
    "$dynamicAnchor",
    "$vocabulary",
    "clamp",
];

/// Visits each schema object, a parent before its subschemas. Data, such as a `default`, is not entered.
pub fn visit_mut(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Some(keywords) = schema.as_object_mut() else { return };
    visit(keywords);
    for (key, inner) in keywords {
        match inner {
            Value::Object(named) if SCHEMA_MAPS.contains(&key.as_str()) => {
                named.values_mut().for_each(|schema| visit_mut(schema, visit));
            }
            _ if !APPLICATORS.contains(&key.as_str()) => {}
            Value::Array(listed) => listed.iter_mut().for_each(|schema| visit_mut(schema, visit)),
            schema => visit_mut(schema, visit),
        }
    }
}

/// Whether an object can have no fields but those under `properties`.
pub(crate) fn is_closed(schema: &Value) -> bool {
    schema["additionalProperties"] == false && schema.get("patternProperties").is_none()
}

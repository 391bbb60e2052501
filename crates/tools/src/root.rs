//! Adapts the root of a skill's input schema to what model providers accept for a tool. Anthropic refuses a whole
//! request, with every other tool in it, for one union at a schema's root.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::JsonObject;

const UNIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const OTHER_ROOT_RULES: [&str; 3] = ["not", "enum", "const"];

/// An object schema whose `properties` hold every parameter, including those that only a union's branches declare.
pub struct RootSchema(JsonObject);

impl RootSchema {
    /// Keywords that providers refuse move into the description. The router still checks them.
    pub fn of(input_schema_json: &str) -> Self {
        let mut schema: JsonObject = serde_json::from_str(input_schema_json).unwrap_or_default();
        let own = schema.get("properties").and_then(Value::as_object);
        let mut properties = own.cloned().unwrap_or_default();
        let mut variants = branch_properties(&schema).into_group_map();
        for (name, _) in branch_properties(&schema) {
            let Some(fields) = variants.remove(name) else { continue };
            let field = match fields.iter().all_equal_value() {
                Ok(only) => (*only).clone(),
                Err(_) => json!({"anyOf": fields}),
            };
            properties.entry(name).or_insert(field);
        }
        let keywords = UNIONS.into_iter().chain(OTHER_ROOT_RULES);
        let moved = keywords.filter_map(|keyword| schema.shift_remove_entry(keyword)).collect();
        describe_rules(&mut schema, moved);
        schema.insert("type".into(), "object".into());
        schema.insert("properties".into(), properties.into());
        Self(schema)
    }

    pub fn has_parameter(&self, name: &str) -> bool {
        self.0["properties"].get(name).is_some()
    }

    pub fn into_json(self) -> Value {
        self.0.into()
    }
}

/// The parameters that the branches of a union at the root declare.
pub(crate) fn branch_properties(schema: &JsonObject) -> impl Iterator<Item = (&String, &Value)> {
    let branches = UNIONS.iter().filter_map(|keyword| schema.get(*keyword)?.as_array()).flatten();
    branches.filter_map(|branch| branch["properties"].as_object()).flatten()
}

/// Adds rules to a schema's description, where a model still reads them.
pub(crate) fn describe_rules(schema: &mut JsonObject, rules: JsonObject) {
    if !rules.is_empty() {
        let about = schema.get("description").and_then(Value::as_str).unwrap_or_default();
        schema.insert("description".into(), format!("{about} {}", Value::Object(rules)).trim().into());
    }
}

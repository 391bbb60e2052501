//! Adapts a skill's input schema to what model providers accept for a tool. Anthropic refuses a whole request, with
//! every other tool in it, for one union at a schema's root or one parameter name such as `filter[id]`.

use itertools::Itertools;
use rmcp::model::JsonObject;
use serde_json::{Value, json};
use skillet_skill::Digest;

const UNIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const OTHER_ROOT_RULES: [&str; 3] = ["not", "enum", "const"];

pub struct ToolSchema {
    /// The skill's schema without its properties, and without the keywords that a root may not have.
    rest: JsonObject,
    /// The parameters, under the names that the skill gives them.
    properties: JsonObject,
}

impl ToolSchema {
    /// Keywords that providers refuse move into the description. The backend still checks them.
    pub fn of(input_schema_json: &str) -> Self {
        let mut rest: JsonObject = serde_json::from_str(input_schema_json).unwrap_or_default();
        let own = rest.shift_remove("properties").and_then(|own| own.as_object().cloned());
        let mut properties = own.unwrap_or_default();
        for (name, field) in branch_properties(&rest) {
            properties.entry(name).or_insert(field);
        }
        let keywords = UNIONS.into_iter().chain(OTHER_ROOT_RULES);
        let moved: JsonObject = keywords.filter_map(|keyword| rest.shift_remove_entry(keyword)).collect();
        if !moved.is_empty() {
            let about = rest.get("description").and_then(Value::as_str).unwrap_or_default();
            rest.insert("description".into(), format!("{about} {}", Value::Object(moved)).trim().into());
        }
        Self { rest, properties }
    }

    /// Returns the name of the parameter for the idempotency key: `request_id`, with a prefix if the skill uses that name.
    pub fn id_key(&self) -> String {
        let mut key = String::from("request_id");
        while self.properties.contains_key(&key) {
            key.insert_str(0, "skillet_");
        }
        key
    }

    pub fn into_json(self) -> Value {
        let mut schema = Value::Object(self.rest);
        schema["type"] = "object".into();
        schema["properties"] = json!({});
        for (name, mut field) in self.properties {
            let alias = alias(&name);
            if alias != name && field != false {
                let about = format!("`{name}`. {}", field["description"].as_str().unwrap_or_default());
                field = field.as_object().cloned().unwrap_or_default().into();
                field["description"] = about.trim().into();
            }
            schema["properties"][alias] = field;
        }
        for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
            *name = alias(name.as_str().unwrap_or_default()).into();
        }
        schema
    }

    /// Gives arguments their own names back. An alias stays if its parameter is also given by name.
    pub fn restore_names(&self, arguments: &mut JsonObject) {
        for name in self.properties.keys() {
            if !arguments.contains_key(name)
                && let Some(value) = arguments.shift_remove(&alias(name))
            {
                arguments.insert(name.clone(), value);
            }
        }
    }
}

/// Returns the parameters that the branches of a union at the root declare.
fn branch_properties(schema: &JsonObject) -> JsonObject {
    let mut variants = JsonObject::new();
    let branches = UNIONS.iter().filter_map(|keyword| schema.get(*keyword)?.as_array()).flatten();
    for (name, field) in branches.filter_map(|branch| branch["properties"].as_object()).flatten() {
        let fields = variants.entry(name).or_insert(json!([])).as_array_mut();
        fields.into_iter().for_each(|fields| fields.push(field.clone()));
    }
    let merge =
        |fields: Value| if fields[1].is_null() { fields[0].clone() } else { json!({"anyOf": fields}) };
    variants.into_iter().map(|(name, fields)| (name, merge(fields))).collect()
}

/// Returns a name that providers accept. An alias depends only on the name, so it is the same in every version of a skill.
fn alias(name: &str) -> String {
    if (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    {
        return name.into();
    }
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).join("_");
    let readable = if words.is_empty() { "arg" } else { &words };
    format!("{readable:.55}_{:.8}", Digest::of(name.as_bytes()).to_string())
}

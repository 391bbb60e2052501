//! ASCII aliases for the parameter names that Anthropic refuses, such as `filter[id]` or `城市`.

use std::borrow::Cow;

use itertools::Itertools;
use serde_json::Value;
use skillet_skill::{Digest, arguments::RawArguments};

use crate::root::branch_properties;

const HASH_CHARS: usize = 8;

/// Renames each refused parameter to its alias, and puts the real name in its description.
pub fn apply(mut schema: Value) -> Value {
    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        for (name, mut field) in std::mem::take(properties) {
            let alias = alias(&name);
            if alias != name && field != false {
                let about = format!("`{name}`. {}", field["description"].as_str().unwrap_or_default());
                field = field.as_object().cloned().unwrap_or_default().into();
                field["description"] = about.trim().into();
            }
            properties.insert(alias.into(), field);
        }
    }
    for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        *name = alias(name.as_str().unwrap_or_default()).into_owned().into();
    }
    schema
}

/// Gives arguments their own names back. An alias stays if it is a parameter itself, or if its parameter is also given.
pub fn restore(arguments: &mut RawArguments, input_schema: &Value) {
    let ends_in_a_hash =
        |name: &String| name.rsplit_once('_').is_some_and(|(_, end)| end.len() == HASH_CHARS);
    let Some(schema) = input_schema.as_object().filter(|_| arguments.fields().keys().any(ends_in_a_hash))
    else {
        return;
    };
    let own = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    let names: Vec<&String> = own.chain(branch_properties(schema)).map(|(name, _)| name).collect();
    for name in &names {
        let (alias, given) = (alias(name), arguments.fields());
        if given.contains_key(&*alias) && !given.contains_key(*name) && names.iter().all(|it| **it != alias) {
            arguments.rename(&alias, name);
        }
    }
}

/// An alias depends only on the name, so it is the same in every version of a skill.
fn alias(name: &str) -> Cow<'_, str> {
    if (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    {
        return name.into();
    }
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).join("_");
    let readable = if words.is_empty() { "arg" } else { &words };
    format!("{readable:.55}_{:.HASH_CHARS$}", Digest::of(name.as_bytes()).to_string()).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_alias_becomes_its_name_unless_that_would_change_another_argument() {
        let city = alias("城市").into_owned();
        let restored = |schema: &Value, given: Value| {
            let mut arguments = RawArguments::parse(&given.to_string()).unwrap();
            restore(&mut arguments, schema);
            arguments.into_value()
        };
        let schema = json!({"oneOf": [{"properties": {"城市": {}}}]});
        assert_eq!(restored(&schema, json!({&city: 1, "n": 2})), json!({"城市": 1, "n": 2}));
        assert_eq!(restored(&schema, json!({&city: 1, "城市": 2})), json!({&city: 1, "城市": 2}));
        let has_both = json!({"properties": {"城市": {}, &city: {}}});
        assert_eq!(restored(&has_both, json!({&city: 1})), json!({&city: 1}));
    }
}

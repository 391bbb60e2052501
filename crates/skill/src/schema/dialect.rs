//! Rewrites the spellings of older drafts and of OpenAPI 3.0 as JSON Schema 2020-12, so that validation, repair
//! and every client see one dialect.

use serde_json::{Map, Value, json};

use super::{keywords::visit_mut, pattern};

const CURRENT: &str = "https://json-schema.org/draft/2020-12/schema";

type Keywords = Map<String, Value>;

pub fn upgrade(schema: &mut Value) {
    visit_mut(schema, &mut |keywords| {
        identifiers(keywords);
        required_flags(keywords);
        tuple(keywords);
        exclusive_bounds(keywords);
        nullable(keywords);
        patterns(keywords);
    });
}

fn identifiers(schema: &mut Keywords) {
    let is_old =
        |uri: &str| uri.contains("//json-schema.org/draft-0") || uri.contains("//json-schema.org/schema");
    if schema.get("$schema").and_then(Value::as_str).is_some_and(is_old) {
        schema.insert("$schema".into(), CURRENT.into());
    }
    // Generators of old drafts label each subschema with its own pointer, which 2020-12 does not allow.
    if schema.get("$id").and_then(Value::as_str).is_some_and(|id| id.starts_with("#/")) {
        schema.shift_remove("$id");
    }
    let anchor = schema.get("$id").and_then(|id| id.as_str()?.strip_prefix('#'));
    if let Some(anchor) = anchor.filter(|anchor| !anchor.is_empty()) {
        schema.insert("$anchor".into(), anchor.into());
        schema.shift_remove("$id");
    }
}

/// Moves each field's `required: true` to its parent's list.
fn required_flags(schema: &mut Keywords) {
    let mut names = Vec::new();
    for (name, field) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        if let Some(field) = field.as_object_mut()
            && field.get("required").is_some_and(Value::is_boolean)
            && field.shift_remove("required") == Some(Value::Bool(true))
        {
            names.push(Value::from(name.as_str()));
        }
    }
    if !names.is_empty()
        && let Value::Array(listed) = schema.entry("required").or_insert(json!([]))
    {
        names.retain(|name| !listed.contains(name));
        listed.extend(names);
    }
}

fn tuple(schema: &mut Keywords) {
    if schema.get("items").is_some_and(Value::is_array) && !schema.contains_key("prefixItems") {
        rename(schema, "items", "prefixItems");
        rename(schema, "additionalItems", "items");
    }
    if let Some(Value::String(target)) = schema.get_mut("$ref")
        && target.starts_with("#/")
    {
        let mut segments: Vec<&str> = target.split('/').collect();
        for at in 1..segments.len() - 1 {
            if segments[at] == "items" && segments[at + 1].parse::<usize>().is_ok() {
                segments[at] = "prefixItems";
            }
        }
        *target = segments.join("/");
    }
}

fn exclusive_bounds(schema: &mut Keywords) {
    for (bound, exclusive) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")] {
        match schema.get(exclusive) {
            Some(Value::Bool(true)) => rename(schema, bound, exclusive),
            Some(Value::Bool(false)) => drop(schema.shift_remove(exclusive)),
            _ => {}
        }
    }
}

/// A `nullable` that cannot be rewritten stays in the schema, and `check` says what to write instead.
fn nullable(schema: &mut Keywords) {
    if schema.get("nullable") == Some(&Value::Bool(false)) {
        schema.shift_remove("nullable");
    }
    let is_a_reference = |member: &Value| member.as_object().is_some_and(|keys| keys.keys().eq(["$ref"]));
    // A `$ref` may point into `allOf`, so an `allOf` can be moved only if it holds nothing but references.
    let movable =
        schema.get("allOf").and_then(Value::as_array).is_none_or(|all| all.iter().all(is_a_reference));
    let refers = schema.contains_key("$ref") || schema.contains_key("allOf");
    let is_nullable = schema.get("nullable") == Some(&Value::Bool(true));
    if !is_nullable || !movable || (refers && schema.contains_key("anyOf")) {
        return;
    }
    schema.shift_remove("nullable");
    if let Some(only) = schema.shift_remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    if refers {
        let moved = ["$ref", "allOf"].into_iter().filter_map(|key| schema.shift_remove_entry(key));
        let branch: Keywords = moved.collect();
        schema.insert("anyOf".into(), json!([branch]));
    }
    if let Some(one) = schema.get_mut("type").filter(|kind| kind.is_string()) {
        *one = json!([one.take()]);
    }
    let branch = json!({"type": "null"});
    for (key, null) in
        [("type", json!("null")), ("enum", Value::Null), ("anyOf", branch.clone()), ("oneOf", branch)]
    {
        if let Some(Value::Array(listed)) = schema.get_mut(key)
            && !listed.contains(&null)
        {
            listed.push(null);
        }
    }
}

fn patterns(schema: &mut Keywords) {
    if let Some(Value::String(written)) = schema.get_mut("pattern") {
        *written = pattern::to_ecma(written);
    }
    // A `$ref` may name one of these keys, so a key that compiles stays as it is.
    if let Some(Value::Object(fields)) = schema.get_mut("patternProperties") {
        let upgraded = |key: String| if pattern::compiles(&key) { key } else { pattern::to_ecma(&key) };
        *fields = std::mem::take(fields).into_iter().map(|(key, field)| (upgraded(key), field)).collect();
    }
}

fn rename(schema: &mut Keywords, old: &str, new: &str) {
    if let Some(value) = schema.shift_remove(old) {
        schema.insert(new.into(), value);
    }
}

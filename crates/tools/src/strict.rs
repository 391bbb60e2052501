//! Rewrites a schema for the providers' strict modes.
//!
//! A rule that a provider would refuse moves into the description, and the router checks the whole schema in any case.
//! A schema that strictness would narrow, such as one with free-form keys, has no strict form.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::{JsonObject, root::describe_rules};

const NOT_STRICT: [&str; 6] =
    ["allOf", "if", "patternProperties", "prefixItems", "dependentSchemas", "$dynamicRef"];
/// These keywords tell a model nothing.
const DROPPED: [&str; 7] =
    ["$schema", "$id", "$comment", "$defs", "definitions", "title", "unevaluatedProperties"];
const FORMATS: [&str; 9] =
    ["date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uuid"];
const MAX_LEVELS: usize = 10;
const MAX_SCHEMAS: usize = 5000;
/// References can multiply a schema's size.
const MAX_BYTES: usize = 1 << 20;

/// How much a strict schema uses of what providers limit.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub optional: usize,
    pub unions: usize,
    pub enum_values: usize,
    pub characters: usize,
    pub has_long_enum: bool,
}

/// With `all_required`, as OpenAI asks, an optional field becomes a required one that may be null.
pub(crate) fn strict(schema: &Value, all_required: bool) -> Option<(Value, Usage)> {
    let mut rewrite = Rewrite { root: schema, all_required, usage: Usage::default(), schemas: 0, bytes: 0 };
    let mut rules = Rules::of(schema)?;
    let object = Value::from("object");
    rules.take("type");
    rules.0.push(("type", &object));
    let closed = rewrite.close(rules, 1)?;
    (closed.get("type") == Some(&object)).then(|| (closed.into(), rewrite.usage))
}

struct Rewrite<'a> {
    root: &'a Value,
    all_required: bool,
    usage: Usage,
    schemas: usize,
    bytes: usize,
}

/// The keywords of one schema that have not been dealt with yet.
struct Rules<'a>(Vec<(&'a str, &'a Value)>);

impl<'a> Rules<'a> {
    fn of(schema: &'a Value) -> Option<Self> {
        let rules = schema.as_object()?.iter().map(|(keyword, value)| (keyword.as_str(), value));
        Some(Self(rules.filter(|(keyword, _)| !DROPPED.contains(keyword)).collect()))
    }

    fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.0.iter().find(|(known, _)| *known == keyword).map(|(_, value)| *value)
    }

    fn take(&mut self, keyword: &str) -> Option<&'a Value> {
        let at = self.0.iter().position(|(known, _)| *known == keyword)?;
        Some(self.0.remove(at).1)
    }
}

impl<'a> Rewrite<'a> {
    fn close(&mut self, mut rules: Rules<'a>, level: usize) -> Option<JsonObject> {
        self.schemas += 1;
        let is_too_large = level > MAX_LEVELS || self.schemas > MAX_SCHEMAS || self.bytes > MAX_BYTES;
        if is_too_large || NOT_STRICT.iter().any(|keyword| rules.get(keyword).is_some()) {
            return None;
        }
        self.bytes += rules.0.len();
        if let Some(reference) = rules.take("$ref") {
            let mut target = Rules::of(self.root.pointer(reference.as_str()?.strip_prefix('#')?)?)?;
            target.0.retain(|(keyword, _)| rules.get(keyword).is_none());
            let adds_fields = rules.get("properties").is_some();
            target.0.extend(rules.0);
            return if adds_fields { None } else { self.close(target, level + 1) };
        }
        let kept = ["type", "description"].into_iter();
        let mut closed: JsonObject =
            kept.filter_map(|key| Some((key.into(), rules.take(key)?.clone()))).collect();
        match rules.take("anyOf").or_else(|| rules.take("oneOf")) {
            Some(_) if closed.contains_key("type") || rules.get("properties").is_some() => return None,
            Some(branches) => drop(closed.insert("anyOf".into(), self.union(branches.as_array()?, level)?)),
            None => self.add_typed_rules(&mut closed, &mut rules, level)?,
        }
        describe_rules(
            &mut closed,
            rules.0.into_iter().map(|(key, value)| (key.into(), value.clone())).collect(),
        );
        self.bytes += closed.get("description").and_then(Value::as_str).map_or(0, str::len);
        Some(closed)
    }

    fn nested(&mut self, schema: &'a Value, level: usize) -> Option<Value> {
        self.close(Rules::of(schema)?, level + 1).map(Value::Object)
    }

    fn union(&mut self, branches: &'a [Value], level: usize) -> Option<Value> {
        self.usage.unions += 1;
        let optional = self.usage.optional;
        let closed = branches.iter().map(|branch| self.nested(branch, level)).collect::<Option<Value>>()?;
        // The router treats null as absent only where it can tell which branch is meant.
        let kinds =
            branches.iter().map(|branch| &branch["type"]).filter(|kind| *kind != "null").collect_vec();
        let is_plain = self.usage.optional == optional && kinds.iter().all(|kind| kind.is_string());
        (!self.all_required || kinds.len() <= 1 || is_plain).then_some(closed)
    }

    fn add_typed_rules(
        &mut self,
        closed: &mut JsonObject,
        rules: &mut Rules<'a>,
        level: usize,
    ) -> Option<()> {
        let listed = rules.take("enum").and_then(Value::as_array).map(Vec::as_slice);
        if let Some(values) = rules.take("const").map(std::slice::from_ref).or(listed) {
            let declared = closed.shift_remove("type").unwrap_or_default();
            closed.extend(self.choices(values, &types(&declared))?);
            if closed.contains_key("anyOf") {
                self.usage.unions += 1;
                return Some(());
            }
        }
        let declared = closed.get("type")?.clone();
        let types = types(&declared);
        self.usage.unions += usize::from(types.len() > 1);
        if types.contains(&"object") {
            self.add_fields(closed, rules, level)?;
        }
        if types.contains(&"array") {
            closed.insert("items".into(), self.nested(rules.take("items")?, level)?);
        }
        let is_known = |format: &Value| FORMATS.iter().any(|known| format == known);
        if types.contains(&"string") && rules.get("format").is_some_and(is_known) {
            closed.insert("format".into(), rules.take("format")?.clone());
        }
        Some(())
    }

    fn add_fields(&mut self, closed: &mut JsonObject, rules: &mut Rules<'a>, level: usize) -> Option<()> {
        let fields = rules.take("properties")?.as_object()?;
        let required = rules.take("required").and_then(Value::as_array).into_iter().flatten();
        let required = required.filter_map(Value::as_str).collect_vec();
        let is_open = rules.take("additionalProperties").is_some_and(|others| *others != false);
        if is_open || required.iter().any(|name| !fields.contains_key(*name)) {
            return None;
        }
        let mut properties = JsonObject::new();
        for (name, field) in fields {
            let mut strict = self.nested(field, level)?;
            let is_optional = !required.contains(&name.as_str());
            self.usage.optional += usize::from(is_optional);
            self.usage.characters += name.chars().count();
            self.bytes += name.len();
            if self.all_required && is_optional {
                // The router treats this null as absent. If null is a valid value, as it is for clearing a field,
                // absence cannot be expressed, unless absence means null anyway.
                match allows_null(&strict) {
                    true if field.get("default") != Some(&Value::Null) => return None,
                    true => {}
                    false => strict = or_null(strict),
                }
            }
            properties.insert(name.clone(), strict);
        }
        let required = if self.all_required { fields.keys().map(String::as_str).collect() } else { required };
        closed.insert("properties".into(), properties.into());
        closed.insert("required".into(), required.into());
        closed.insert("additionalProperties".into(), false.into());
        Some(())
    }

    /// Anthropic refuses an `enum` beside a list of types, so each type gets a branch.
    fn choices(&mut self, values: &[Value], declared: &[&str]) -> Option<JsonObject> {
        let length =
            |value: &Value| value.as_str().map_or_else(|| value.to_string().len(), |it| it.chars().count());
        let characters: usize = values.iter().map(length).sum();
        self.usage.enum_values += values.len();
        self.usage.characters += characters;
        self.usage.has_long_enum |= values.len() > 250 && characters > 15_000;
        self.bytes += characters + values.len();
        let kind = |value: &Value| match value {
            Value::Null => Some("null"),
            Value::Bool(_) => Some("boolean"),
            Value::String(_) => Some("string"),
            Value::Number(number) if number.is_f64() || declared.contains(&"number") => Some("number"),
            Value::Number(_) => Some("integer"),
            Value::Array(_) | Value::Object(_) => None,
        };
        let kinds: Vec<&str> = values.iter().map(kind).collect::<Option<_>>()?;
        let allowed = kinds.into_iter().unique().filter(|it| declared.is_empty() || declared.contains(it));
        let branches = allowed.map(|of| match of {
            "null" => json!({"type": of}),
            _ => json!({"type": of, "enum": values.iter().filter(|it| kind(it) == Some(of)).collect_vec()}),
        });
        match branches.at_most_one() {
            Ok(only) => only?.as_object().cloned(),
            Err(several) => Some(JsonObject::from_iter([("anyOf".into(), several.collect())])),
        }
    }
}

fn types(declared: &Value) -> Vec<&str> {
    let listed = declared.as_array().map_or(std::slice::from_ref(declared), Vec::as_slice);
    listed.iter().filter_map(Value::as_str).collect()
}

fn allows_null(schema: &Value) -> bool {
    types(&schema["type"]).contains(&"null")
        || schema["anyOf"].as_array().into_iter().flatten().any(allows_null)
}

fn or_null(mut schema: Value) -> Value {
    let about = schema.as_object_mut().and_then(|rules| rules.shift_remove_entry("description"));
    let branches = schema["anyOf"].as_array().cloned().unwrap_or_else(|| vec![schema]);
    let branches = branches.into_iter().chain([json!({"type": "null"})]).collect();
    Value::Object(about.into_iter().chain([("anyOf".into(), branches)]).collect())
}

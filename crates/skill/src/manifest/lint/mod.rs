//! Finds mistakes in a schema, including those that JSON Schema itself silently ignores.

mod spelling;

use itertools::Itertools;
use serde_json::Value;

use crate::{
    Diagnostic, Schema,
    json::{self, child_path},
    schema::{
        Resolver, Violation,
        keywords::{APPLICATORS, SCHEMA_MAPS, TYPES, is_closed},
        pattern_error,
    },
    text::clip,
};

/// The keywords of each type, which have no effect on a value of another type. The first two are the type's bounds.
const BY_TYPE: [(&[&str], &[&str]); 4] = [
    (&["integer", "number"], &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
    (&["string"], &["minLength", "maxLength", "pattern"]),
    (&["array"], &["minItems", "maxItems", "items", "prefixItems", "uniqueItems"]),
    (&["object"], &["minProperties", "maxProperties", "properties"]),
];

pub(super) fn lint(field: &str, schema: &Schema, diagnostics: &mut Vec<Diagnostic>) {
    let mut linter =
        Linter { schema, resolver: Resolver::new(schema), diagnostics: Vec::new(), has_bad_pattern: false };
    linter.walk(field, None, schema.as_value());
    linter.invalid_keywords(field);
    diagnostics.append(&mut linter.diagnostics);
}

struct Linter<'s> {
    schema: &'s Schema,
    resolver: Resolver<'s>,
    diagnostics: Vec<Diagnostic>,
    has_bad_pattern: bool,
}

impl<'s> Linter<'s> {
    /// `name` is the name of the field that `schema` describes, if it describes one.
    fn walk(&mut self, path: &str, name: Option<&str>, schema: &'s Value) {
        for (key, inner) in json::fields(schema) {
            match inner {
                Value::Object(named) if SCHEMA_MAPS.contains(&key.as_str()) => {
                    let is_omitted_from_paths = key == "properties" || key == "$defs";
                    let path = if is_omitted_from_paths { path.into() } else { child_path(path, key) };
                    for (name, inner) in named {
                        self.walk(&child_path(&path, name), (key == "properties").then_some(name), inner);
                    }
                }
                _ if !APPLICATORS.contains(&key.as_str()) => {
                    let mistake = spelling::of_keyword(key, inner);
                    mistake.into_iter().for_each(|(message, fix)| self.report(path, key, message, fix));
                }
                Value::Array(listed) => {
                    for (index, inner) in listed.iter().enumerate() {
                        self.walk(&format!("{}[{index}]", child_path(path, key)), None, inner);
                    }
                }
                _ if key == "items" => self.walk(path, None, inner),
                _ => self.walk(&child_path(path, key), None, inner),
            }
        }
        self.patterns(path, schema);
        self.ineffective_keywords(path, schema);
        self.impossible_rules(path, schema);
        // Repair would fill in an invalid default, and the call would then be refused as if the caller had sent it.
        let rules = self.resolver.rules([schema]);
        if let Some((name, default)) = name.zip(rules.first("default").filter(|default| !default.is_null()))
            && let Some(violation) = self.schema.violation_of(&rules, default, name)
        {
            let message = format!("a default breaks its own schema: {}", violation.message);
            self.report(path, "default", message, "Give a default that fits, or none.");
        }
    }

    /// Says why the schema does not compile, except where the walk has already said so.
    fn invalid_keywords(&mut self, field: &str) {
        let Err(why) = self.schema.compiled() else { return };
        let violations = self.schema.meta_schema_violations();
        if violations.is_empty() && !self.has_bad_pattern {
            let fix = "Follow JSON Schema 2020-12; a `$ref` can only point inside the schema.";
            self.diagnostics.push(Diagnostic::in_field(field, format!("is not a valid schema: {why}"), fix));
        }
        for Violation { path, message, .. } in violations {
            let what = message.strip_prefix(&format!("`{path}`: ")).unwrap_or(&message);
            let written: Vec<&str> = path.split('.').filter(|part| *part != "properties").collect();
            let place = Some(child_path(field, &written.join(".")));
            let (message, fix) = match written.last().copied() {
                _ if self.diagnostics.iter().any(|reported| reported.field == place) => continue,
                Some("type") => ("is not a type".into(), format!("Use one of: {}.", TYPES.join(", "))),
                Some(key @ ("exclusiveMinimum" | "exclusiveMaximum")) => {
                    ("is not a number".into(), format!("Give the bound itself, as in `{key}: 0`."))
                }
                _ => (format!("is not valid in a schema: {what}"), "Follow JSON Schema 2020-12.".into()),
            };
            self.report(field, &written.join("."), message, fix);
        }
    }

    fn patterns(&mut self, path: &str, schema: &Value) {
        if self.schema.compiled().is_ok() {
            return;
        }
        let keys = json::keys(&schema["patternProperties"]).map(|key| ("patternProperties", key));
        let own = schema["pattern"].as_str().map(|pattern| ("pattern", pattern));
        for (key, pattern) in own.into_iter().chain(keys) {
            if let Some(why) = pattern_error(pattern) {
                self.has_bad_pattern = true;
                let fix =
                    "Write it as JavaScript would, in single quotes so that YAML keeps its backslashes.";
                self.report(path, key, format!("is not a regular expression: {why}"), fix);
            }
        }
    }

    /// Finds keywords that check nothing where they stand.
    fn ineffective_keywords(&mut self, path: &str, schema: &'s Value) {
        let written = schema["type"].as_str().filter(|written| TYPES.contains(written));
        let own = BY_TYPE.iter().find(|(types, _)| written.is_some_and(|written| types.contains(&written)));
        for (types, keywords) in BY_TYPE {
            let Some(written) = written.filter(|written| !types.contains(written)) else { continue };
            for (index, key) in keywords.iter().enumerate().filter(|(_, key)| schema.get(**key).is_some()) {
                let fix = match own {
                    Some((_, own)) if index < 2 => format!("Use `{}`, or change the type.", own[index]),
                    _ if written == "array" => "Move it under `items`, or remove it.".into(),
                    _ => "Remove it, or change the type.".into(),
                };
                self.report(path, key, format!("has no effect on `type: {written}`"), fix);
            }
        }
        let Some(clamp) = schema.get("clamp") else { return };
        let rules = self.resolver.rules([schema]);
        if !clamp.is_boolean() {
            self.report(path, "clamp", "is not true or false", "Write `clamp: true`.");
        } else if *clamp == true && rules.first("minimum").or(rules.first("maximum")).is_none() {
            self.report(path, "clamp", "has no bound to clamp to", "Add a `minimum` or a `maximum`.");
        }
    }

    /// Finds rules that no value can meet.
    fn impossible_rules(&mut self, path: &str, schema: &'s Value) {
        for (_, keywords) in BY_TYPE {
            let [least, most, ..] = *keywords else { continue };
            if schema[least].as_f64().zip(schema[most].as_f64()).is_some_and(|(least, most)| least > most) {
                let message = format!("is above `{most}`, so nothing fits");
                self.report(path, least, message, "Swap or correct the two.");
            }
        }
        let is_mistyped = |option: &&Value| match schema["type"].as_str() {
            _ if option.is_null() => false,
            Some("string") => !option.is_string(),
            Some("integer" | "number") => !option.is_number(),
            Some("boolean") => !option.is_boolean(),
            Some("array") => !option.is_array(),
            _ => false,
        };
        if let Some(option) = json::items(&schema["enum"]).find(is_mistyped) {
            let message = format!("{} is not of type {}", json::show(option, 60), schema["type"]);
            let fix =
                "Put text in quotes, and write numbers without commas. A list's options go under `items`.";
            self.report(path, "enum", message, fix);
        }
        let Some(declared) = schema["properties"].as_object() else { return };
        let required = || json::texts(&schema["required"]);
        for name in required().filter(|name| !declared.contains_key(*name)) {
            let optional = declared.keys().map(String::as_str).filter(|key| !required().contains(key));
            let fix = match spelling::likely_typo_of(name, optional) {
                Some(meant) => format!("Did you mean `{meant}`?"),
                None if is_closed(schema) => "Add it under `properties`, or remove it.".into(),
                None => continue,
            };
            self.report(path, "required", format!("`{}` is not among the fields", clip(name, 80)), fix);
        }
    }

    fn report(&mut self, path: &str, key: &str, message: impl Into<String>, fix: impl Into<String>) {
        self.diagnostics.push(Diagnostic::in_field(&child_path(path, key), message, fix));
    }
}

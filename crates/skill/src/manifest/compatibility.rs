//! Finds the breaking changes between two versions of a skill.
//!
//! Arguments that were valid must stay valid, and an output must still satisfy the older schema, apart from new
//! fields. A change whose effect cannot be determined counts as breaking.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::Manifest;
use crate::{
    Schema,
    json::{self, child_path, listed},
    manifest::Condition,
};

const LOWER_BOUNDS: [&str; 5] = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS: [&str; 5] = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
/// These keywords cannot be compared, so only an unchanged value is known to be compatible.
const OPAQUE: [&str; 17] = [
    "pattern",
    "format",
    "multipleOf",
    "uniqueItems",
    "allOf",
    "not",
    "if",
    "then",
    "else",
    "prefixItems",
    "contains",
    "patternProperties",
    "propertyNames",
    "dependentRequired",
    "dependentSchemas",
    "unevaluatedProperties",
    "unevaluatedItems",
];
/// This bounds the work on schemas with many alternatives.
const MAX_COMPARISONS: usize = 100_000;

impl Manifest {
    /// Describes each breaking change in a sentence with no full stop.
    pub fn breaks_callers_of(&self, old: &Self) -> Vec<String> {
        let mut breaks =
            Vec::from_iter((self.internal && !old.internal).then(|| "it is now `internal`".into()));
        let added = self.credentials.difference(&old.credentials);
        breaks.extend(added.map(|name| format!("it now needs the credential `{name}`")));
        breaks.extend(old.once.as_ref().and_then(|once| once.weakened_by(self.once.as_ref())));
        breaks.extend(self.weaker_confirmation_than(old));
        breaks.extend(Comparison::run(Side::Input, &old.input_schema, &self.input_schema));
        match (&old.output_schema, &self.output_schema) {
            (Some(old), Some(new)) => breaks.extend(Comparison::run(Side::Output, old, new)),
            (Some(_), None) => breaks.push("`output_schema` is gone".into()),
            (None, _) => {}
        }
        breaks
    }

    /// Two conditions cannot be compared, so any change of one may let through a call that had to be confirmed.
    fn weaker_confirmation_than(&self, old: &Self) -> Option<String> {
        let (before, now) = (old.confirm_condition.as_ref(), self.confirm_condition.as_ref());
        if self.confirm < old.confirm {
            return Some(format!(
                "not every call needs the {}'s confirmation any more",
                old.confirm.as_str()
            ));
        }
        let is_kept = |before: &&Condition| {
            self.confirm >= before.by || now.is_some_and(|now| now.by >= before.by && now.when == before.when)
        };
        before.filter(|before| !is_kept(before)).map(|Condition { by, when, .. }| {
            format!("a call for which `{when}` may no longer need the {}'s confirmation", by.as_str())
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Input,
    Output,
}

struct Comparison<'a> {
    side: Side,
    roots: (&'a Value, &'a Value),
    /// The pairs of schemas that are being compared, so that the comparison of a recursive schema ends.
    open: HashSet<(*const Value, *const Value)>,
    comparisons: usize,
}

impl<'a> Comparison<'a> {
    fn run(side: Side, old: &'a Schema, new: &'a Schema) -> Vec<String> {
        let top = if side == Side::Input { "input" } else { "output" };
        let roots @ (old, new) = (old.as_value(), new.as_value());
        let mut breaks = Self { side, roots, open: HashSet::new(), comparisons: 0 }.compare(top, old, new);
        breaks.dedup();
        breaks
    }

    /// Orders the two versions as the schema that values come from, and the schema that must accept them.
    fn producer_and_consumer<T>(&self, old: T, new: T) -> (T, T) {
        if self.side == Side::Input { (old, new) } else { (new, old) }
    }

    fn compare(&mut self, path: &str, old: &'a Value, new: &'a Value) -> Vec<String> {
        self.comparisons += 1;
        if self.comparisons > MAX_COMPARISONS || self.open.len() > 200 {
            let has_changed = self.roots.0 != self.roots.1;
            return Vec::from_iter(has_changed.then(|| "a schema is too involved to compare".into()));
        }
        let pair = (std::ptr::from_ref(old), std::ptr::from_ref(new));
        if (old.is_null() && new.is_null()) || !self.open.insert(pair) {
            return Vec::new();
        }
        let (old_target, new_target) = (target(self.roots.0, old), target(self.roots.1, new));
        let breaks = match (old_target, new_target) {
            (None, None) if alternatives(old).or(alternatives(new)).is_some() => {
                self.compare_unions(path, old, new)
            }
            (None, None) => self.compare_keywords(path, old, new),
            // Keywords can stand beside a `$ref`.
            (Some(a), Some(b)) => [self.compare(path, a, b), self.compare_keywords(path, old, new)].concat(),
            (a, b) => self.compare(path, a.unwrap_or(old), b.unwrap_or(new)),
        };
        self.open.remove(&pair);
        breaks
    }

    fn compare_unions(&mut self, path: &str, old: &'a Value, new: &'a Value) -> Vec<String> {
        let each = |schema| alternatives(schema).unwrap_or(std::slice::from_ref(schema));
        let (given, taken) = self.producer_and_consumer(each(old), each(new));
        let all_taken = given.iter().all(|producer| {
            taken.iter().any(|consumer| {
                let (old, new) = self.producer_and_consumer(producer, consumer);
                self.compare(path, old, new).is_empty()
            })
        });
        let mut breaks =
            Vec::from_iter((!all_taken).then(|| format!("`{path}` has other alternatives than before")));
        if alternatives(old).is_some() == alternatives(new).is_some()
            || old.get("properties").and(new.get("properties")).is_some()
        {
            // Even if only one version has alternatives, the keywords that both have keep their meaning.
            breaks.extend(self.compare_keywords(path, old, new));
        }
        breaks
    }

    fn compare_keywords(&mut self, path: &str, old: &'a Value, new: &'a Value) -> Vec<String> {
        let (producer, consumer) = self.producer_and_consumer(old, new);
        let shown = |value: &Value| if value.is_null() { "none".into() } else { json::show(value, 80) };
        let changed = stricter(producer, consumer, self.side).into_iter();
        let mut breaks: Vec<String> = changed
            .map(|key| format!("`{path}`: `{key}` went from {} to {}", shown(&old[key]), shown(&new[key])))
            .collect();
        if *consumer == false && *producer != false {
            breaks.push(format!("`{path}` is not allowed in both versions"));
        }
        for name in self.required(consumer).difference(&self.required(producer)) {
            let now = if self.side == Side::Input { "is now required" } else { "may now be absent" };
            let gone = old["properties"].get(name).is_some() && new["properties"].get(name).is_none();
            breaks.extend((!gone).then(|| format!("`{}` {now}", child_path(path, name))));
        }
        for (name, before) in json::fields(&old["properties"]) {
            match new["properties"].get(name) {
                Some(after) => breaks.extend(self.compare(&child_path(path, name), before, after)),
                None => breaks.push(format!("`{}` is gone", child_path(path, name))),
            }
        }
        breaks.extend(self.compare(&format!("{path}[]"), &old["items"], &new["items"]));
        let others = "additionalProperties";
        if consumer[others].is_object() && producer[others] != false {
            breaks.extend(self.compare(&format!("{path}.*"), &old[others], &new[others]));
        }
        breaks
    }

    /// The fields that must be present. An argument with a default need not be, since repair fills it in.
    fn required(&self, schema: &'a Value) -> BTreeSet<&'a str> {
        let has_default = |name: &str| schema["properties"][name].get("default").is_some();
        json::texts(&schema["required"])
            .filter(|name| self.side == Side::Output || !has_default(name))
            .collect()
    }
}

/// The keywords by which `consumer` can refuse a value of `producer`.
fn stricter(producer: &Value, consumer: &Value, side: Side) -> Vec<&'static str> {
    let takes_type = |kind: &Value| {
        let taken = listed(&consumer["type"]);
        taken.contains(kind) || (kind == "integer" && taken.contains(&"number".into()))
    };
    let takes_types = producer.get("type").is_some_and(|given| listed(given).iter().all(takes_type));
    let mut keys = Vec::from_iter((consumer.get("type").is_some() && !takes_types).then_some("type"));
    if let Some(taken) = options(consumer)
        && options(producer).is_none_or(|given| given.iter().any(|one| !taken.contains(one)))
    {
        keys.push(if consumer.get("enum").is_some() { "enum" } else { "const" });
    }
    let tighter = |key: &&str, sign: f64| {
        let given = producer[key].as_f64();
        consumer[key].as_f64().is_some_and(|bound| given.is_none_or(|given| sign * given < sign * bound))
    };
    keys.extend(LOWER_BOUNDS.into_iter().filter(|key| tighter(key, 1.0)));
    keys.extend(UPPER_BOUNDS.into_iter().filter(|key| tighter(key, -1.0)));
    let differs = |key: &&str| consumer.get(key).is_some_and(|rule| *rule != producer[key]);
    keys.extend(OPAQUE.into_iter().filter(differs));
    let others = "additionalProperties";
    if side == Side::Input && consumer[others] == false && producer[others] != false {
        keys.push(others);
    }
    keys
}

fn options(schema: &Value) -> Option<&[Value]> {
    schema.get("enum").map(listed).or(schema.get("const").map(std::slice::from_ref))
}

fn alternatives(schema: &Value) -> Option<&[Value]> {
    schema.get("anyOf").or(schema.get("oneOf")).map(listed)
}

fn target<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn breaks(key: &str, old: &str, new: &str) -> String {
        let read = |schema| {
            Manifest::check(format!("name: a\nversion: 1.0.0\ndescription: b\n{key}: {schema}").as_bytes())
                .unwrap()
        };
        read(new).breaks_callers_of(&read(old)).join("; ")
    }

    #[test]
    fn arguments_that_were_valid_must_stay_valid() {
        let tree = |kind| {
            format!(
                "{{$ref: '#/$defs/n', $defs: {{n: {{type: object, properties: {{v: {{type: {kind}}}, next: {{$ref: '#/$defs/n'}}}}}}}}}}"
            )
        };
        for (old, new, found) in [
            ("{a: integer}", "{a: number, b: string}", ""),
            ("{a: integer}", "{a: {type: [integer, string], description: Any.}}", ""),
            ("{a: string}", "{a: {anyOf: [{type: string}, {type: 'null'}]}}", ""),
            ("{a: string}", "{a: {type: string, required: true, default: x}}", ""),
            ("{a: {enum: [x], maxLength: 3}}", "{a: {enum: [x, y], maxLength: 4}}", ""),
            (&tree("integer"), &tree("number"), ""),
            ("{a: number}", "{a: integer}", r#"`input.a`: `type` went from "number" to "integer""#),
            ("{a: string}", "{b: string}", "`input.a` is gone"),
            ("{a: string}", "{a: {type: string, required: true}}", "`input.a` is now required"),
            ("{a: {required: true, default: 1}}", "{a: {required: true}}", "`input.a` is now required"),
            ("{a: {maximum: 30}}", "{a: {maximum: 3}}", "`input.a`: `maximum` went from 30 to 3"),
            (
                "{a: {type: array}}",
                "{a: {type: array, items: {minLength: 1}}}",
                "`input.a[]`: `minLength` went from none to 1",
            ),
            ("{a: {enum: [x, y]}}", "{a: {const: x}}", r#"`input.a`: `const` went from none to "x""#),
            ("{a: {pattern: x}}", "{a: {pattern: y}}", r#"`input.a`: `pattern` went from "x" to "y""#),
            (
                "{a: {anyOf: [{type: string}, {type: 'null'}]}}",
                "{a: string}",
                "`input.a` has other alternatives than before",
            ),
            (
                "{type: object}",
                "{type: object, additionalProperties: false}",
                "`input`: `additionalProperties` went from none to false",
            ),
            (&tree("number"), &tree("integer"), r#"`input.v`: `type` went from "number" to "integer""#),
        ] {
            assert_eq!(breaks("input_schema", old, new), found, "{old} to {new}");
            assert_eq!(breaks("input_schema", new, new), "", "{new}");
        }
    }

    #[test]
    fn a_new_credential_breaks_callers() {
        let key = "fallback: [{type: degrade, action: other}]\ndependencies";
        assert_eq!(breaks(key, "{}", "{credentials: [user]}"), "it now needs the credential `user`");
        assert_eq!(breaks(key, "{credentials: [user]}", "{}"), "");
    }

    #[test]
    fn a_confirmation_may_only_become_stricter() {
        let (large, larger) = ("{by: operator, when: input.n > 5}", "{by: operator, when: input.n > 9}");
        let by_caller = "{by: caller, when: input.n > 5}";
        for (old, new) in [
            ("operator", "caller"),
            ("operator", large),
            (large, larger),
            (large, by_caller),
            (large, "none"),
        ] {
            assert!(breaks("confirm", old, new).contains("the operator's confirmation"), "{old} to {new}");
        }
        for (old, new) in [
            ("none", large),
            (large, "operator"),
            (by_caller, large),
            ("operator", "{by: operator, expires: 3d}"),
        ] {
            assert_eq!(breaks("confirm", old, new), "", "{old} to {new}");
        }
    }

    #[test]
    fn an_output_may_only_gain_fields() {
        for (old, new, found) in [
            ("{a: number}", "{a: {type: integer, required: true}, b: string}", ""),
            ("{a: {type: string, required: true}}", "{a: string}", "`output.a` may now be absent"),
            ("{a: {type: string, required: true}}", "{b: string}", "`output.a` is gone"),
            ("{a: integer}", "{a: number}", r#"`output.a`: `type` went from "integer" to "number""#),
            ("{a: integer}", "", "`output_schema` is gone"),
        ] {
            assert_eq!(breaks("output_schema", old, new), found, "{old} to {new}");
        }
    }
}

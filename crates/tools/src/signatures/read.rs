//! Reads a JSON Schema as a type. What a type cannot express is left out, since the router checks the whole schema.

use std::collections::{HashMap, HashSet};

use heck::ToUpperCamelCase;
use itertools::Itertools;
use serde_json::Value;

use super::{
    model::{Field, Record, Type},
    text::one_line,
};

/// References and unions can multiply a schema's size. Whatever lies beyond these limits has any type.
const MAX_TYPES: usize = 5000;
const MAX_DEPTH: usize = 24;
const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Input,
    Output,
}

/// The names of the records so far.
#[derive(Default)]
pub(super) struct Names(HashSet<String>);

/// Adds the schema's records to `records`, each after those that it uses.
pub(super) fn root(
    schema: &Value,
    skill: &str,
    side: Side,
    names: &mut Names,
    records: &mut Vec<Record>,
) -> Type {
    let prefix = if skill.starts_with(|c: char| c.is_ascii_digit()) { "Skill" } else { "" };
    let suffix = if side == Side::Input { "Input" } else { "Output" };
    let name = format!("{prefix}{}{suffix}", skill.to_upper_camel_case());
    let mut reader = Reader { root: schema, side, names, records, known: HashMap::new(), types: 0 };
    match reader.read(&[schema], &[], &name, 0) {
        Type::Any if side == Side::Input => Type::Map(Type::Any.into()),
        kind => kind,
    }
}

struct Reader<'a> {
    root: &'a Value,
    side: Side,
    names: &'a mut Names,
    records: &'a mut Vec<Record>,
    /// The record of each list of schemas, which lets a schema refer to itself.
    known: HashMap<Vec<*const Value>, String>,
    types: usize,
}

impl<'a> Reader<'a> {
    /// Reads the type that meets all of `schemas`. `chosen` are the unions whose branch is among them already.
    fn read(&mut self, schemas: &[&'a Value], chosen: &[&Value], name: &str, depth: usize) -> Type {
        self.types += 1;
        if self.types > MAX_TYPES || depth > MAX_DEPTH {
            return Type::Any;
        }
        let schemas = self.expanded(schemas);
        let all = |keyword: &'static str| schemas.iter().filter_map(move |schema| schema.get(keyword));
        let is_chosen = |union: &&Value| chosen.iter().any(|other| std::ptr::eq(*other, *union));
        if let Some(open) = all("anyOf").chain(all("oneOf")).find(|union| !is_chosen(union)) {
            let chosen = [chosen, &[open]].concat();
            let branches = open.as_array().into_iter().flatten();
            return union(
                branches.map(|it| self.read(&[&schemas[..], &[it]].concat(), &chosen, name, depth + 1)),
            );
        }
        let listed = all("enum").next().and_then(Value::as_array).map(Vec::as_slice);
        if let Some(values) = all("const").next().map(std::slice::from_ref).or(listed) {
            return union(values.iter().map(literal));
        }
        let kinds = match all("type").next_back() {
            Some(Value::Array(kinds)) => kinds.iter().filter_map(Value::as_str).collect(),
            Some(kind) => Vec::from_iter(kind.as_str()),
            None => Vec::from_iter(all("properties").next().map(|_| "object")),
        };
        let is_bounded = |bound| all(bound).filter_map(Value::as_f64).any(|it| it.abs() <= MAX_SAFE_INTEGER);
        union(kinds.into_iter().map(|kind| match kind {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "integer" => Type::Integer {
                is_small: is_bounded("minimum") && is_bounded("maximum")
                    || all("format").any(|it| it == "int32"),
            },
            "number" => Type::Number,
            "string" => Type::Text,
            "array" if all("prefixItems").next().is_some() => Type::List(Type::Any.into()),
            "array" => Type::List(
                self.read(&all("items").collect_vec(), &[], &format!("{name}Item"), depth + 1).into(),
            ),
            _ => self.object(&schemas, name, depth),
        }))
    }

    /// Adds the targets of `$ref` and the parts of `allOf`.
    fn expanded(&self, schemas: &[&'a Value]) -> Vec<&'a Value> {
        let (mut found, mut seen, mut pending) =
            (Vec::new(), HashSet::new(), schemas.iter().rev().copied().collect_vec());
        while let Some(schema) = pending.pop() {
            if seen.insert(std::ptr::from_ref(schema)) {
                pending.extend(schema["allOf"].as_array().into_iter().flatten().rev());
                pending
                    .extend(schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?)));
                found.push(schema);
            }
        }
        found
    }

    fn object(&mut self, schemas: &[&'a Value], name: &str, depth: usize) -> Type {
        let all = |keyword: &'static str| schemas.iter().filter_map(move |schema| schema.get(keyword));
        let others = all("additionalProperties").filter(|others| **others != false).collect_vec();
        let declared = || all("properties").filter_map(Value::as_object).flatten();
        if declared().next().is_none() {
            return Type::Map(self.read(&others, &[], &format!("{name}Value"), depth + 1).into());
        }
        let identity = all("properties").chain(all("required")).map(std::ptr::from_ref).collect_vec();
        if let Some(known) = self.known.get(&identity) {
            return Type::Record(known.clone());
        }
        let mut numbered =
            (1..).map(|number| if number == 1 { name.into() } else { format!("{name}{number}") });
        let name = numbered.find(|name| self.names.0.insert(name.clone())).unwrap_or_default();
        self.known.insert(identity, name.clone());

        let required: HashSet<&str> =
            all("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str).collect();
        let mut rules_of = declared().into_group_map();
        let fields = declared().filter_map(|(field, _)| {
            let rules = rules_of.remove(field).filter(|rules| rules.iter().all(|rule| **rule != false))?;
            let words: String = field.chars().map(|c| if c.is_ascii() { c } else { ' ' }).take(40).collect();
            let default =
                rules.iter().find_map(|rule| rule.get("default")).filter(|_| self.side == Side::Input);
            let about = rules.iter().find_map(|rule| rule["description"].as_str()).unwrap_or_default();
            let by_default = default.map(|value| format!("The default is {value}.")).unwrap_or_default();
            Some(Field {
                name: field.clone(),
                about: one_line(&format!("{about} {by_default}")),
                kind: self.read(&rules, &[], &format!("{name}{}", words.to_upper_camel_case()), depth + 1),
                is_required: required.contains(field.as_str()) && default.is_none(),
            })
        });
        let fields = fields.collect();
        self.records.push(Record { name: name.clone(), fields, is_open: !others.is_empty() });
        Type::Record(name)
    }
}

fn literal(value: &Value) -> Type {
    match value {
        Value::Null => Type::Null,
        Value::Number(number) if number.is_f64() => Type::Number,
        Value::Number(number) if number.as_f64().is_none_or(|it| it.abs() > MAX_SAFE_INTEGER) => {
            Type::Integer { is_small: false }
        }
        Value::Array(_) | Value::Object(_) => Type::Any,
        _ => Type::Literal(value.clone()),
    }
}

fn union(kinds: impl Iterator<Item = Type>) -> Type {
    let flat = kinds.flat_map(|kind| if let Type::Union(kinds) = kind { kinds } else { vec![kind] });
    let mut kinds = flat.dedup().collect_vec();
    match kinds.len() {
        _ if kinds.is_empty() || kinds.contains(&Type::Any) => Type::Any,
        1 => kinds.remove(0),
        _ => Type::Union(kinds),
    }
}

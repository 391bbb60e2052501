//! Converts a schema and its subschemas. What is used twice, or by itself, goes under `$defs`; the rest is inlined.

use std::{
    collections::{BTreeSet, HashSet},
    ptr,
    sync::LazyLock,
};

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Map, Value, json};
use skillet_skill::json;

use super::{
    assertions::{assertions, constants, options, pattern, type_alone},
    describe::{describe, own_description},
    parts::{Field, Parts, flag, is_null},
};
use crate::prose::sentence;

/// The work of one conversion, in schemas read. References can otherwise multiply it without bound.
const BUDGET: usize = 30_000;
/// A deeper schema goes under `$defs`, which bounds the stack and the nesting of the manifest.
const MAX_NESTING: usize = 10;
const SUBSCHEMAS: [&str; 4] = ["properties", "patternProperties", "items", "prefixItems"];
/// These keywords do not make a schema differ from the one that it refers to.
const NO_RULES: [&str; 10] = [
    "$ref",
    "allOf",
    "description",
    "title",
    "default",
    "example",
    "examples",
    "nullable",
    "deprecated",
    "name",
];

/// The deepest levels that have descriptions and rules. The arguments themselves are at level 1.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    pub described: usize,
    pub checked: usize,
}

/// Marks a field as a file that the step sends. It is known by its address, so no document can imitate it.
pub(crate) static UPLOADED: LazyLock<Value> = LazyLock::new(|| json!({}));

#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    /// How deep the value is in the arguments.
    level: usize,
    /// How deep the schema is in its definition.
    nesting: usize,
}

pub(super) struct Converter<'a> {
    root: &'a Value,
    detail: Detail,
    spent: usize,
    definitions: IndexMap<Identity, Definition<'a>>,
    inlined: HashSet<Identity>,
    unresolved: BTreeSet<&'a str>,
}

/// The addresses of the parts that have rules, and of the open unions.
type Identity = Vec<usize>;

struct Definition<'a> {
    name: String,
    parts: Parts<'a>,
    level: usize,
    uses: usize,
}

impl<'a> Converter<'a> {
    /// Gives the schema and the references that lead nowhere, or `None` past the budget. The first pass only counts
    /// the uses of each definition.
    pub fn run(
        root: &'a Value,
        detail: Detail,
        top: impl Fn(&mut Self) -> Map<String, Value>,
    ) -> Option<(Value, BTreeSet<&'a str>)> {
        let pass = |inlined| {
            let (definitions, unresolved) = Default::default();
            let mut converter = Self { root, detail, spent: 0, definitions, inlined, unresolved };
            let mut schema = top(&mut converter);
            schema.shift_insert(0, "type".into(), "object".into());
            converter.define_in(&mut schema);
            (converter.spent <= BUDGET).then_some((schema, converter))
        };
        let (mut schema, mut converter) = pass(HashSet::new())?;
        let used_once = converter.definitions.iter().filter(|(_, definition)| definition.uses == 1);
        let inlined: HashSet<Identity> = used_once.map(|(identity, _)| identity.clone()).collect();
        if !inlined.is_empty() {
            (schema, converter) = pass(inlined)?;
        }
        Some((schema.into(), converter.unresolved))
    }

    pub fn fields(&mut self, fields: &[Field<'a>], at: Place) -> Map<String, Value> {
        let properties =
            fields.iter().map(|field| (field.name.clone(), self.convert(&field.schemas, at.inside())));
        let properties = (!fields.is_empty()).then(|| Value::from_iter(properties));
        let required = Vec::from_iter(fields.iter().filter(|it| it.is_required).map(|it| it.name.as_str()));
        let required = (!required.is_empty()).then(|| required.into());
        let keywords = [("properties", properties), ("required", required)];
        keywords.into_iter().filter_map(|(keyword, value)| Some((keyword.into(), value?))).collect()
    }

    /// Writes the rules of `parts` in place, without their description.
    pub fn build(&mut self, parts: &Parts<'a>, at: Place) -> Map<String, Value> {
        self.unresolved.extend(&parts.unresolved);
        let mut schema = assertions(parts);
        self.spent += 20 * usize::from(parts.first("pattern").is_some());
        let types = parts.types();
        if types.is_empty() || types.contains(&"array") {
            self.items(parts, at, &mut schema);
        }
        if types.is_empty() || types.contains(&"object") {
            schema.extend(self.fields(&parts.fields(), at));
            self.other_fields(parts, at, &mut schema);
        }
        // `oneOf` becomes `anyOf`, because the branches of real documents overlap.
        let unions = Vec::from_iter(open_unions(parts).filter_map(|branches| self.union(branches, at)));
        match &unions[..] {
            [] => None,
            [only] => schema.insert("anyOf".into(), only.clone()),
            _ => schema.insert("allOf".into(), unions.iter().map(|all| json!({"anyOf": all})).collect()),
        };
        schema
    }

    fn convert(&mut self, schemas: &[&'a Value], at: Place) -> Value {
        self.spent += 1;
        if self.spent > BUDGET {
            return json!({});
        }
        let parts = Parts::of(self.root, schemas);
        if parts.includes(&UPLOADED) {
            return uploaded(&parts);
        }
        let lists = ["enum", "anyOf", "oneOf"].into_iter().flat_map(|keyword| parts.each(keyword));
        self.spent += parts.all.len() / 2 + lists.map(|list| json::items(list).len() / 50).sum::<usize>();
        let is_compound = SUBSCHEMAS.iter().any(|keyword| parts.first(keyword).is_some())
            || parts.each("additionalProperties").any(Value::is_object)
            || open_unions(&parts).next().is_some();
        let is_long = is_compound || options(&parts).is_some_and(|options| options.len() > 8);
        let is_shared = is_long && parts.reference.is_some() && !self.inlined.contains(&identity(&parts));
        let mut schema = if is_compound && at.level >= self.detail.checked {
            type_alone(&parts.types())
        } else if is_shared || (is_compound && at.nesting >= MAX_NESTING) {
            self.refer_to(&parts, at)
        } else {
            self.build(&parts, at)
        };
        if parts.is_nullable {
            allow_null(&mut schema);
        }
        let description = (at.level <= self.detail.described).then(|| describe(&parts));
        if let Some(description) = description.filter(|text| !text.is_empty()) {
            schema.shift_insert(schema.contains_key("type").into(), "description".into(), description.into());
        }
        schema.into()
    }

    fn items(&mut self, parts: &Parts<'a>, at: Place, schema: &mut Map<String, Value>) {
        if let Some(tuple) = parts.each("prefixItems").chain(parts.each("items")).find_map(Value::as_array) {
            let tuple = Vec::from_iter(tuple.iter().map(|item| self.convert(&[item], at.inside())));
            schema.extend((!tuple.is_empty()).then(|| ("prefixItems".into(), tuple.into())));
        }
        let items = Vec::from_iter(parts.each("items").filter(|items| items.is_object()));
        if !items.is_empty() {
            schema.insert("items".into(), self.convert(&items, at.inside()));
        }
    }

    fn other_fields(&mut self, parts: &Parts<'a>, at: Place, schema: &mut Map<String, Value>) {
        let mut patterns = Map::new();
        for (written, field) in parts.each("patternProperties").flat_map(json::fields) {
            self.spent += 20;
            let Some(pattern) = (self.spent <= BUDGET).then(|| pattern(written)).flatten() else {
                schema.insert("additionalProperties".into(), true.into());
                return;
            };
            patterns.insert(pattern, self.convert(&[field], at.inside()));
        }
        schema.extend((!patterns.is_empty()).then(|| ("patternProperties".into(), patterns.into())));
        let others = match parts.first("additionalProperties") {
            // The branches of a union add fields of their own.
            Some(_) if parts.is_closed() => parts.unions().is_empty().then_some(false.into()),
            Some(others) if others.is_object() => Some(self.convert(&[others], at.inside())),
            others => others.and_then(flag).map(Into::into),
        };
        schema.extend(others.map(|others| ("additionalProperties".into(), others)));
    }

    /// Gives `None` if a branch takes any value.
    fn union(&mut self, branches: &'a [Value], at: Place) -> Option<Value> {
        let at = Place { nesting: at.nesting + 1, ..at };
        let convert = |it| if is_null(it) { json!({"type": "null"}) } else { self.convert(&[it], at) };
        let branches = Vec::from_iter(branches.iter().map(convert).dedup());
        let has_rules = |branch: &Value| json::fields(branch).any(|(keyword, _)| keyword != "description");
        branches.iter().all(has_rules).then(|| branches.into())
    }

    fn refer_to(&mut self, parts: &Parts<'a>, at: Place) -> Map<String, Value> {
        let identity = identity(parts);
        if !self.definitions.contains_key(&identity) {
            let last = parts.reference.and_then(|it| it.rsplit('/').next()).unwrap_or("Nested");
            let mut name = format!("{last:.60}").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            while self.definitions.values().any(|definition| definition.name == name) {
                name = format!("{name}_{}", self.definitions.len());
            }
            self.spent += 10;
            let definition = Definition { name, parts: parts.clone(), level: at.level, uses: 0 };
            self.definitions.insert(identity.clone(), definition);
        }
        let definition = &mut self.definitions[&identity];
        definition.uses += 1;
        definition.level = definition.level.min(at.level);
        Map::from_iter([("$ref".into(), format!("#/$defs/{}", definition.name).into())])
    }

    /// Builds each definition, including those that the earlier ones add.
    fn define_in(&mut self, schema: &mut Map<String, Value>) {
        let mut built = Map::new();
        while let Some((_, next)) = self.definitions.get_index(built.len()).filter(|_| self.spent <= BUDGET) {
            let (name, parts, level) = (next.name.clone(), next.parts.clone(), next.level);
            built.insert(name, self.build(&parts, Place { level, nesting: 0 }).into());
        }
        schema.extend((!built.is_empty()).then(|| ("$defs".into(), built.into())));
    }
}

impl Place {
    fn inside(self) -> Self {
        Self { level: self.level + 1, nesting: self.nesting + 1 }
    }
}

/// A union of constants is left out, since it is written as an `enum`.
fn open_unions<'a>(parts: &Parts<'a>) -> impl Iterator<Item = &'a [Value]> + use<'a> {
    parts.unions().into_iter().filter(|branches| constants(branches).is_none())
}

fn identity(parts: &Parts) -> Identity {
    let is_rule =
        |key: &str| !NO_RULES.contains(&key) && !["anyOf", "oneOf"].contains(&key) && !key.starts_with("x-");
    let ruling = parts.all.iter().filter(|part| json::fields(part).any(|(key, _)| is_rule(key)));
    // A list and its first item have one address, so that of a union is made odd.
    let unions = parts.unions().into_iter().map(|branches| branches.as_ptr().addr() + 1);
    ruling.map(|part| ptr::from_ref(*part).addr()).chain(unions).collect()
}

fn allow_null(schema: &mut Map<String, Value>) {
    if schema.contains_key("$ref") || schema.contains_key("allOf") {
        *schema = Map::from_iter([("anyOf".into(), json!([schema]))]);
    }
    for (keyword, null) in
        [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({"type": "null"}))]
    {
        if let Some(allowed) = schema.get_mut(keyword).filter(|it| !json::listed(it).contains(&null)) {
            *allowed = json::listed(allowed).iter().cloned().chain([null]).collect();
        }
    }
}

/// The document's rules are about the file's content, so none applies to its id.
fn uploaded(parts: &Parts) -> Value {
    let file = json!({"type": "string", "format": "file"});
    let is_a_list = parts.first("items").is_some();
    let mut schema = if is_a_list { json!({"type": "array", "items": file}) } else { file };
    let ids = if is_a_list { "The ids of uploaded files." } else { "The id of an uploaded file." };
    schema["description"] =
        own_description(parts).map(sentence).into_iter().chain([ids.into()]).join(" ").into();
    schema
}

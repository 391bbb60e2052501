//! Reads a schema as the list of all the schemas that apply to one value, through `$ref` and `allOf`.

use std::{collections::HashSet, ptr};

use indexmap::{IndexMap, IndexSet};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use skillet_skill::json;

const MAX_PARTS: usize = 100;
const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];

#[derive(Clone)]
pub(crate) struct Parts<'a> {
    root: &'a Value,
    /// A schema comes before those that it refers to.
    pub all: Vec<&'a Value>,
    /// The first reference that was followed.
    pub reference: Option<&'a str>,
    pub is_nullable: bool,
    pub unresolved: Vec<&'a str>,
}

/// One field of an object, with the schemas that its value must fit.
#[derive(Clone)]
pub(crate) struct Field<'a> {
    pub name: String,
    pub schemas: Vec<&'a Value>,
    pub is_required: bool,
}

impl<'a> Parts<'a> {
    pub fn of(root: &'a Value, schemas: &[&'a Value]) -> Self {
        let mut parts =
            Self { root, all: Vec::new(), reference: None, is_nullable: false, unresolved: Vec::new() };
        let mut pending = Vec::from_iter(schemas.iter().rev().copied());
        while let Some(schema) = pending.pop().filter(|_| parts.all.len() < MAX_PARTS) {
            if !schema.is_object() || parts.includes(schema) {
                continue;
            }
            parts.all.push(schema);
            parts.is_nullable |= flag(&schema["nullable"]).or(flag(&schema["x-nullable"])) == Some(true);
            for branches in unions(schema) {
                if let Some(only) = only_branch(branches) {
                    parts.is_nullable |= branches.len() > 1;
                    pending.push(only);
                }
            }
            pending.extend(json::items(&schema["allOf"]).take(MAX_PARTS).rev());
            let Some(reference) = schema["$ref"].as_str() else { continue };
            match resolve(root, reference) {
                Some(target) => {
                    parts.reference.get_or_insert(reference);
                    pending.push(target);
                }
                None => parts.unresolved.push(reference),
            }
        }
        parts
    }

    pub fn each(&self, keyword: &'static str) -> impl Iterator<Item = &'a Value> {
        self.all.iter().filter_map(move |schema| schema.get(keyword))
    }

    pub fn first(&self, keyword: &'static str) -> Option<&'a Value> {
        self.each(keyword).next()
    }

    pub fn is(&self, keyword: &'static str) -> bool {
        self.each(keyword).any(|value| flag(value) == Some(true))
    }

    /// The types that every part allows. An empty list means any type.
    pub fn types(&self) -> Vec<&'static str> {
        let known = |written: &Value| {
            let is_listed = |kind: &&str| {
                json::listed(written)
                    .iter()
                    .any(|it| it.as_str().unwrap_or("null").eq_ignore_ascii_case(kind))
            };
            Vec::from_iter(TYPES.into_iter().filter(is_listed))
        };
        let lists = self.each("type").filter(|it| !it.is_null()).map(known).filter(|list| !list.is_empty());
        let common = lists.reduce(|one, other| {
            let takes = |list: &[&str], kind: &str| {
                list.contains(&kind) || (kind == "integer" && list.contains(&"number"))
            };
            TYPES.into_iter().filter(|kind| takes(&one, kind) && takes(&other, kind)).collect()
        });
        match common {
            Some(types) => types,
            None if !self.unions().is_empty() => Vec::new(),
            None if self.first("properties").is_some() => vec!["object"],
            None if self.first("items").is_some() => vec!["array"],
            None => Vec::new(),
        }
    }

    /// Whether the value is of this type, unless it is null.
    pub fn is_only(&self, kind: &str) -> bool {
        self.types().into_iter().filter(|it| *it != "null").eq([kind])
    }

    pub fn is_scalar(&self) -> bool {
        let types = self.types();
        !types.is_empty() && !types.contains(&"array") && !types.contains(&"object")
    }

    /// The branches of each `anyOf` and `oneOf` that is still open. A subtype that extends the union of all subtypes
    /// has already chosen its branch.
    pub fn unions(&self) -> Vec<&'a [Value]> {
        let is_chosen = |branch: &Value| {
            let target = branch["$ref"].as_str().and_then(|reference| resolve(self.root, reference));
            self.includes(target.unwrap_or(branch))
        };
        let all = self.all.iter().flat_map(|schema| unions(schema));
        all.filter(|branches| !branches.iter().any(is_chosen)).collect()
    }

    /// The fields that a request may have. Those that are `readOnly` are left out.
    pub fn fields(&self) -> Vec<Field<'a>> {
        let mut schemas: IndexMap<&str, Vec<&Value>> = IndexMap::new();
        for (name, schema) in self.each("properties").flat_map(json::fields) {
            schemas.entry(name).or_default().push(schema);
        }
        let required: IndexSet<&str> = self.each("required").flat_map(json::texts).collect();
        for name in &required {
            schemas.entry(name).or_default();
        }
        let writable =
            schemas.into_iter().filter(|(_, schemas)| !Self::of(self.root, schemas).is("readOnly"));
        let field = |(name, schemas): (&str, Vec<&'a Value>)| Field {
            name: name.into(),
            is_required: required.contains(name)
                || schemas.iter().any(|it| flag(&it["required"]) == Some(true)),
            schemas,
        };
        writable.map(field).collect()
    }

    pub fn is_closed(&self) -> bool {
        self.each("additionalProperties").any(|others| flag(others) == Some(false))
    }

    /// Whether the value is an object that its named fields describe fully.
    pub fn is_plain_object(&self) -> bool {
        let has_fields = self.each("properties").any(|fields| json::fields(fields).next().is_some());
        self.is_only("object")
            && self.unions().is_empty()
            && self.unresolved.is_empty()
            && self.first("patternProperties").is_none()
            // The subtypes that a discriminator names add fields of their own.
            && self.first("discriminator").is_none()
            && (self.is_closed() || (has_fields && self.first("additionalProperties").is_none()))
    }

    /// Whether the value can only be a file, or a list of files.
    pub fn is_file(&self) -> bool {
        self.is_file_within(3, &mut HashSet::new())
    }

    fn is_file_within(&self, levels: usize, seen: &mut HashSet<*const Value>) -> bool {
        let has = |keyword, word: &str| self.each(keyword).any(|value| value == word);
        let media_type = self.first("contentMediaType").and_then(Value::as_str);
        let is_raw = media_type.is_some_and(|it| !it.starts_with("text/") && !it.ends_with("json"))
            && self.first("contentEncoding").is_none();
        let mut is_file = |schema: &'a Value| {
            levels > 0
                && seen.insert(schema)
                && Self::of(self.root, &[schema]).is_file_within(levels - 1, seen)
        };
        has("type", "file")
            || has("format", "binary")
            || has("contentEncoding", "binary")
            || is_raw
            || self.first("items").is_some_and(&mut is_file)
            || self.unions().iter().any(|all| all.iter().filter(|it| !is_null(it)).all(&mut is_file))
    }

    pub fn includes(&self, schema: &Value) -> bool {
        self.all.iter().any(|part| ptr::eq(*part, schema))
    }
}

/// Follows a reference inside the document. Other files are never read.
pub(crate) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = reference.strip_prefix('#')?;
    root.pointer(pointer).or_else(|| root.pointer(&percent_decode_str(pointer).decode_utf8_lossy()))
}

/// Reads a boolean, which documents also write as text.
pub(crate) fn flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str().filter(|it| it.len() <= 5)?.to_ascii_lowercase().parse().ok())
}

/// OpenAPI 3.0 has no type for null, so generators write such a branch as `{nullable: true}`.
pub(super) fn is_null(branch: &Value) -> bool {
    let has_no_rule = || json::fields(branch).all(|(key, _)| key == "nullable" || key == "description");
    branch["type"] == "null" || (flag(&branch["nullable"]) == Some(true) && has_no_rule())
}

fn unions(schema: &Value) -> impl Iterator<Item = &[Value]> {
    let lists = ["anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array());
    lists.map(Vec::as_slice).filter(|branches| !branches.is_empty())
}

fn only_branch(branches: &[Value]) -> Option<&Value> {
    let mut others = branches.iter().filter(|branch| !is_null(branch));
    others.next().filter(|_| others.next().is_none())
}

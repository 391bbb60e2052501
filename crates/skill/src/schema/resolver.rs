//! Finds the subschemas that apply to each part of a value.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, HashSet},
    ptr,
};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{
    Schema, Shape,
    compiled::Extent,
    shape::{has_in_place_applicators, own_shape, unions},
};
use crate::json;

/// References and unions that are nested deeper than this are taken to allow anything.
const MAX_DEPTH: usize = 64;

/// Follows the references and applicators of a schema, during one walk over one value.
pub(crate) struct Resolver<'s> {
    pub(super) schema: &'s Schema,
    shapes: RefCell<HashMap<*const Value, Shape<'s>>>,
}

/// The subschemas that apply to one value.
#[derive(Clone, Default)]
pub(crate) struct Rules<'s> {
    /// The subschemas that were written for the value. The value is valid if it satisfies all of them.
    pub direct: Vec<&'s Value>,
    /// The subschemas that the direct ones lead to: by `$ref`, by `allOf`, or as the only branch of a union that is
    /// not null.
    indirect: Vec<&'s Value>,
    /// The branches of each union that still has to be decided.
    pub unions: Vec<&'s [Value]>,
    seen: HashSet<*const Value>,
}

impl<'s> Rules<'s> {
    pub fn schemas(&self) -> impl Iterator<Item = &'s Value> {
        self.direct.iter().chain(&self.indirect).copied()
    }

    pub fn all(&self, keyword: &'static str) -> impl Iterator<Item = &'s Value> {
        self.schemas().filter_map(move |schema| schema.get(keyword))
    }

    pub fn first(&self, keyword: &'static str) -> Option<&'s Value> {
        self.all(keyword).next()
    }

    pub fn properties(&self) -> impl Iterator<Item = &'s String> {
        self.all("properties").filter_map(Value::as_object).flat_map(|fields| fields.keys())
    }

    pub fn declares(&self, name: &str) -> bool {
        self.all("properties").any(|fields| fields.get(name).is_some())
    }

    pub fn required(&self) -> impl Iterator<Item = &'s str> {
        self.all("required").flat_map(json::texts)
    }
}

impl<'s> Resolver<'s> {
    pub fn new(schema: &'s Schema) -> Self {
        Self { schema, shapes: RefCell::default() }
    }

    pub fn top(&self) -> Rules<'s> {
        self.rules([self.schema.as_value()])
    }

    pub fn rules(&self, direct: impl IntoIterator<Item = &'s Value>) -> Rules<'s> {
        let mut rules = Rules { direct: direct.into_iter().collect(), ..Rules::default() };
        let leading =
            rules.direct.iter().copied().filter(|schema| has_in_place_applicators(schema)).collect();
        self.follow(&mut rules, leading);
        rules
    }

    /// Adds a subschema that turned out to apply, such as a union's branch.
    pub fn include(&self, rules: &mut Rules<'s>, schema: &'s Value) {
        if rules.seen.insert(ptr::from_ref(schema)) {
            rules.indirect.push(schema);
            self.follow(rules, vec![schema]);
        }
    }

    pub fn field(&self, object: &Rules<'s>, name: &str) -> Rules<'s> {
        self.rules(object.schemas().filter_map(|schema| {
            let has_patterns = || schema.get("patternProperties").is_some();
            let others = || schema.get("additionalProperties").filter(|it| it.is_object() && !has_patterns());
            schema["properties"].get(name).or_else(others)
        }))
    }

    pub fn item(&self, list: &Rules<'s>, index: usize) -> Rules<'s> {
        self.rules(list.schemas().filter_map(|schema| {
            schema["prefixItems"].get(index).or(schema.get("items").filter(|items| items.is_object()))
        }))
    }

    /// Whether `value` is valid under all of `schemas`.
    pub fn accepts(&self, schemas: &[&'s Value], value: &Value) -> bool {
        let fits = |schema: &&Value| {
            self.schema.validator_of(schema, Extent::Whole).is_none_or(|validator| validator.is_valid(value))
        };
        self.shape(schemas).admits(value) && schemas.iter().all(fits)
    }

    /// Every field name that `rules` mention for an object, in any branch or condition.
    pub fn names(&self, rules: &Rules<'s>) -> BTreeSet<&'s str> {
        let mut all = rules.clone();
        let mut next = 0;
        while let Some(schema) =
            all.direct.get(next).or_else(|| all.indirect.get(next - all.direct.len())).copied()
        {
            let conditions = ["if", "then", "else"].into_iter().filter_map(|key| schema.get(key));
            let dependents = ["dependentSchemas", "dependencies"].into_iter().map(|key| &schema[key]);
            let dependents = dependents.flat_map(json::fields).map(|(_, dependent)| dependent);
            for inner in unions(schema).flatten().chain(conditions).chain(dependents) {
                self.include(&mut all, inner);
            }
            next += 1;
        }
        all.properties().map(String::as_str).chain(all.required()).collect()
    }

    /// The shape of a value that must fit all of `schemas`.
    pub fn shape(&self, schemas: &[&'s Value]) -> Shape<'s> {
        schemas.iter().map(|schema| self.shape_at(schema, 0)).fold(Shape::ANY, Shape::and)
    }

    fn shape_at(&self, schema: &'s Value, depth: usize) -> Shape<'s> {
        let own = own_shape(schema);
        if depth > MAX_DEPTH || !has_in_place_applicators(schema) {
            return own;
        }
        let address = ptr::from_ref(schema);
        if let Some(known) = self.shapes.borrow().get(&address) {
            return known.clone();
        }
        // A recursive schema finds this entry, which ends the recursion.
        self.shapes.borrow_mut().insert(address, Shape::ANY);
        let inner = |schema| self.shape_at(schema, depth + 1);
        let unions = unions(schema).map(|branches| branches.iter().map(inner).fold(Shape::NONE, Shape::or));
        let mut shape = self.conjuncts(schema).map(inner).chain(unions).fold(own, Shape::and);
        // Without this, branches that share a definition would double the lists at each level.
        let mut seen = HashSet::new();
        shape.lists.retain(|list| seen.insert(list.as_ptr()));
        self.shapes.borrow_mut().insert(address, shape.clone());
        shape
    }

    /// The subschemas that a value must fit besides `schema` itself.
    fn conjuncts(&self, schema: &'s Value) -> impl Iterator<Item = &'s Value> + use<'s> {
        let pointer = schema["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
        let target = pointer.and_then(|pointer| {
            self.schema.as_value().pointer(&percent_decode_str(pointer).decode_utf8_lossy())
        });
        target.into_iter().chain(json::items(&schema["allOf"]))
    }

    fn follow(&self, rules: &mut Rules<'s>, mut pending: Vec<&'s Value>) {
        while let Some(schema) = pending.pop() {
            let mut found: Vec<&Value> = self.conjuncts(schema).collect();
            for branches in unions(schema) {
                let mut others = branches.iter().filter(|branch| branch["type"] != "null");
                match (others.next(), others.next()) {
                    (Some(only), None) => found.push(only),
                    _ => rules.unions.push(branches),
                }
            }
            found.retain(|schema| rules.seen.insert(ptr::from_ref(*schema)));
            rules.indirect.extend(&found);
            pending.extend(found);
        }
    }
}

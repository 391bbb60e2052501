//! The types and options that a schema allows, through its references and unions.

use std::{ptr, slice};

use serde_json::Value;

use super::Guide;

const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
/// References and unions nested deeper than this are taken to allow anything.
const MAX_DEPTH: usize = 64;

/// It allows at least what its schema does, so a value that it refuses is certainly invalid.
#[derive(Clone)]
pub(crate) struct Shape<'s> {
    /// One bit for each of `TYPES` that is allowed without being listed.
    types: u8,
    /// The values of each `enum` and `const`.
    lists: Vec<&'s [Value]>,
}

impl<'s> Shape<'s> {
    const ANY: Self = Self { types: u8::MAX, lists: Vec::new() };
    const NONE: Self = Self { types: 0, lists: Vec::new() };

    /// Whether values of this type are allowed beyond those that are listed.
    pub fn takes(&self, name: &str) -> bool {
        self.types & bit(name) != 0
    }

    pub fn takes_only_options(&self) -> bool {
        self.types == 0
    }

    pub fn options(&self) -> impl Iterator<Item = &'s Value> {
        self.lists.iter().copied().flatten()
    }

    /// Whether some value of this type may fit, listed or not.
    pub fn wants(&self, name: &str) -> bool {
        self.takes(name) || self.options().any(|option| type_of(option) == name)
    }

    pub fn admits(&self, value: &Value) -> bool {
        let may_equal = |option: &Value| match (option, value) {
            (Value::Number(option), Value::Number(value)) => option.as_f64() == value.as_f64(),
            (Value::Array(_), Value::Array(_)) | (Value::Object(_), Value::Object(_)) => true,
            _ => option == value,
        };
        self.takes(type_of(value)) || self.options().any(may_equal)
    }

    fn and(self, other: Self) -> Self {
        Self { types: self.types & other.types, ..self.or(other) }
    }

    fn or(mut self, other: Self) -> Self {
        self.types |= other.types;
        self.lists.extend(other.lists);
        self
    }
}

impl<'s> Guide<'s> {
    /// The shape of a value that must fit all of `schemas`.
    pub fn shape(&self, schemas: &[&'s Value]) -> Shape<'s> {
        schemas.iter().map(|schema| self.shape_at(schema, 0)).fold(Shape::ANY, Shape::and)
    }

    fn shape_at(&self, schema: &'s Value, depth: usize) -> Shape<'s> {
        let own = own_shape(schema);
        if depth > MAX_DEPTH || !leads_on(schema) {
            return own;
        }
        let address = ptr::from_ref(schema);
        if let Some(known) = self.shapes.borrow().get(&address) {
            return known.clone();
        }
        // A schema that leads back to itself finds this.
        self.shapes.borrow_mut().insert(address, Shape::ANY);
        let inner = |schema| self.shape_at(schema, depth + 1);
        let unions = unions(schema).map(|branches| branches.iter().map(inner).fold(Shape::NONE, Shape::or));
        let mut shape = self.conjuncts(schema).map(inner).chain(unions).fold(own, Shape::and);
        // Without this, branches that share a definition would double the lists at each level.
        let mut seen = std::collections::HashSet::new();
        shape.lists.retain(|list| seen.insert(list.as_ptr()));
        self.shapes.borrow_mut().insert(address, shape.clone());
        shape
    }
}

pub(super) fn unions(schema: &Value) -> impl Iterator<Item = &[Value]> {
    ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array().map(Vec::as_slice))
}

/// Whether other subschemas apply to the same value.
pub(super) fn leads_on(schema: &Value) -> bool {
    let mut keys = schema.as_object().into_iter().flat_map(|keywords| keywords.keys());
    keys.any(|key| matches!(key.as_str(), "$ref" | "allOf" | "anyOf" | "oneOf"))
}

fn own_shape(schema: &Value) -> Shape<'_> {
    let listed = schema["enum"].as_array().map(Vec::as_slice).or(schema.get("const").map(slice::from_ref));
    if let Some(list) = listed {
        return Shape { types: 0, lists: vec![list] };
    }
    let names = match &schema["type"] {
        _ if *schema == false => &[],
        Value::Array(names) => names.as_slice(),
        name @ Value::String(_) => slice::from_ref(name),
        _ => return Shape::ANY,
    };
    let bits = |name: &str| if name == "number" { bit("number") | bit("integer") } else { bit(name) };
    let types = names.iter().filter_map(Value::as_str).fold(0, |types, name| types | bits(name));
    Shape { types, lists: Vec::new() }
}

fn bit(name: &str) -> u8 {
    TYPES.iter().position(|known| *known == name).map_or(0, |index| 1 << index)
}

/// Every number counts as an integer here, since `number` allows those too.
fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

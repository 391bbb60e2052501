//! The types and options that a schema allows, through its references and unions.

use std::slice;

use serde_json::Value;

use super::keywords::TYPES;
use crate::json;

/// An over-approximation of a schema: a value that its shape refuses is certainly invalid.
#[derive(Clone)]
pub(crate) struct Shape<'s> {
    /// One bit for each type of which any value is allowed, in the order of `TYPES`.
    types: u8,
    /// The values of each `enum` and `const`.
    pub(super) lists: Vec<&'s [Value]>,
}

impl<'s> Shape<'s> {
    pub(super) const ANY: Self = Self { types: u8::MAX, lists: Vec::new() };
    pub(super) const NONE: Self = Self { types: 0, lists: Vec::new() };

    /// Whether any value of this type is allowed, and not only the listed options.
    pub fn takes(&self, name: &str) -> bool {
        self.types & bit(name) != 0
    }

    pub fn takes_only_options(&self) -> bool {
        self.types == 0
    }

    pub fn options(&self) -> impl Iterator<Item = &'s Value> {
        self.lists.iter().copied().flatten()
    }

    /// Whether some value of this type may be valid, as a listed option or otherwise.
    pub fn wants(&self, name: &str) -> bool {
        self.takes(name) || self.options().any(|option| type_of(option) == name)
    }

    /// Whether the value has an allowed type, or may equal a listed option.
    pub fn admits(&self, value: &Value) -> bool {
        let may_equal = |option: &Value| match (option, value) {
            (Value::Number(option), Value::Number(value)) => option.as_f64() == value.as_f64(),
            (Value::Array(_), Value::Array(_)) | (Value::Object(_), Value::Object(_)) => true,
            _ => option == value,
        };
        self.takes(type_of(value)) || self.options().any(may_equal)
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self { types: self.types & other.types, ..self.or(other) }
    }

    pub(super) fn or(mut self, other: Self) -> Self {
        self.types |= other.types;
        self.lists.extend(other.lists);
        self
    }
}

pub(super) fn unions(schema: &Value) -> impl Iterator<Item = &[Value]> {
    ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array().map(Vec::as_slice))
}

/// Whether the schema has keywords that apply other subschemas to the same value.
pub(super) fn has_in_place_applicators(schema: &Value) -> bool {
    json::keys(schema).any(|key| matches!(key, "$ref" | "allOf" | "anyOf" | "oneOf"))
}

/// The shape that a schema gives with its own keywords alone.
pub(super) fn own_shape(schema: &Value) -> Shape<'_> {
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

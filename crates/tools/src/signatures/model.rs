//! What is read from schemas, and written in each language.

use serde_json::Value;

/// The types of some skills, in no particular language.
#[derive(Default)]
pub struct Signatures {
    pub(super) records: Vec<Record>,
    pub(super) skills: Vec<Signature>,
}

pub(super) struct Signature {
    pub(super) name: String,
    pub(super) about: String,
    pub(super) input: Type,
    pub(super) output: Type,
}

/// An object with named fields.
pub(super) struct Record {
    pub(super) name: String,
    pub(super) fields: Vec<Field>,
    /// Whether the schema asks for other fields too.
    pub(super) is_open: bool,
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) about: String,
    pub(super) kind: Type,
    pub(super) is_required: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Type {
    Any,
    Null,
    Boolean,
    /// `is_small` says that a double holds every allowed value.
    Integer {
        is_small: bool,
    },
    Number,
    Text,
    Literal(Value),
    List(Box<Type>),
    Map(Box<Type>),
    Record(String),
    Union(Vec<Type>),
}

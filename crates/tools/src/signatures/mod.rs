//! Typed signatures of skills, in TypeScript and in Python. A skill's texts reach the code only as escaped literals
//! and comments.

mod python;
mod read;
mod typescript;

use itertools::Itertools;
use serde_json::Value;
use skillet_proto::v1::Skill;

const HEADER: &str =
    "Written by `skillet types`. Run it again after a release, instead of editing this file.";

/// The types of some skills, in no particular language.
#[derive(Default)]
pub struct Signatures {
    records: Vec<Record>,
    skills: Vec<Signature>,
}

struct Signature {
    name: String,
    about: String,
    input: Type,
    output: Type,
}

/// An object with named fields.
struct Record {
    name: String,
    fields: Vec<Field>,
    /// Whether the schema asks for other fields too.
    is_open: bool,
}

struct Field {
    name: String,
    about: String,
    kind: Type,
    is_required: bool,
}

#[derive(Clone, PartialEq)]
enum Type {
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

impl Signatures {
    pub fn of(skills: &[Skill]) -> Self {
        let mut signatures = Self::default();
        let mut names = read::Names::default();
        for skill in skills {
            let mut read = |schema: &str, side| {
                let schema = serde_json::from_str(schema).unwrap_or(Value::Bool(true));
                read::root(&schema, &skill.name, side, &mut names, &mut signatures.records)
            };
            let input = read(&skill.input_schema_json, read::Side::Input);
            let output = read(&skill.output_schema_json, read::Side::Output);
            let effects = match skill.effects.as_str() {
                "" | "none" => String::new(),
                effects => format!("Its effects are {effects}."),
            };
            let about = one_line(&format!("{} {} {effects}", skill.description, skill.negative_description));
            signatures.skills.push(Signature { name: skill.name.clone(), about, input, output });
        }
        signatures
    }
}

fn one_line(text: &str) -> String {
    text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()).join(" ")
}

/// A JSON string is also a valid literal in both languages.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests;

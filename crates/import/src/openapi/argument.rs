//! An argument of an imported skill, and how the request carries it.

use std::{collections::HashSet, sync::LazyLock};

use serde_json::{Value, json};
use skillet_skill::{manifest::Encoding, text::clip};

use crate::schema::{Field, Parts, flag};

pub(super) static TEXT: LazyLock<Value> = LazyLock::new(|| json!({"type": "string"}));
static CLOSED: LazyLock<Value> = LazyLock::new(|| json!({"additionalProperties": false}));

pub(super) struct Argument<'a> {
    /// The field of the skill's `input_schema`.
    pub field: Field<'a>,
    /// The name that the request uses, which the field has too unless another argument took it.
    pub wire_name: String,
    pub location: Location,
    pub style: Style,
}

/// Where two arguments have one name, the one whose location comes first keeps it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Location {
    Path,
    Query,
    Header,
    Cookie,
    #[strum(serialize = "body")]
    BodyField,
    #[strum(serialize = "body")]
    BodyFile,
    #[strum(serialize = "request")]
    WholeBody,
}

pub(super) enum Style {
    /// The value needs nothing but its location's usual encoding.
    Plain,
    Encoded(Encoding),
    /// The value follows this text in the path.
    Prefixed(String),
    /// Each of these fields of the value is a parameter of its own.
    Spread(Vec<String>),
}

impl<'a> Argument<'a> {
    pub fn new(field: Field<'a>, location: Location, style: Style) -> Self {
        let mut argument = Self { wire_name: field.name.clone(), field, location, style };
        // A field with no parameter of its own would not be sent.
        if matches!(argument.style, Style::Spread(_)) {
            argument.field.schemas.push(&CLOSED);
        }
        argument
    }
}

impl Style {
    /// The style of a query parameter or a form's field. `rules` has its `style`, `explode` or `collectionFormat`.
    /// The error says why no step can write the value.
    pub fn in_form(rules: &Value, value: &Parts, is_swagger: bool) -> Result<Self, &'static str> {
        let style = rules["style"].as_str().unwrap_or("form");
        let explodes = flag(&rules["explode"]).unwrap_or(style == "form");
        Ok(Self::Encoded(match (rules["collectionFormat"].as_str(), style) {
            _ if value.is_scalar() => return Ok(Self::Plain),
            (Some("multi"), _) => Encoding::Repeat,
            (Some("ssv"), _) => Encoding::Space,
            (Some("tsv"), _) => Encoding::Tab,
            (Some("pipes"), _) => Encoding::Pipe,
            _ if is_swagger => Encoding::Comma,
            (_, "deepObject") => Encoding::Brackets,
            _ if explodes && value.is_only("object") => {
                let names = Vec::from_iter(value.fields().into_iter().map(|field| field.name));
                let can_spread = !names.is_empty() && value.unions().is_empty();
                return can_spread.then_some(Self::Spread(names)).ok_or("its keys would each be a parameter");
            }
            _ if explodes => Encoding::Repeat,
            (_, "spaceDelimited") => Encoding::Space,
            (_, "pipeDelimited") => Encoding::Pipe,
            _ => Encoding::Comma,
        }))
    }
}

/// Leaves out an optional field that cannot be sent, and refuses the operation for a required one.
pub(super) fn leave_out(field: &Field, why: &str, notes: &mut Vec<String>) -> Result<(), String> {
    let name = clip(&field.name, 80);
    if field.is_required {
        return Err(format!("it needs `{name}`, but {why}"));
    }
    notes.push(format!("the optional `{name}` is left out, because {why}"));
    Ok(())
}

/// Gives each argument a name of its own: a second `id`, in the body, becomes `body_id`.
pub(super) fn named(mut arguments: Vec<Argument>) -> Vec<Argument> {
    arguments.sort_by_key(|argument| argument.location);
    let mut taken = HashSet::new();
    let clashing = Vec::from_iter(arguments.iter_mut().filter(|it| !taken.insert(it.field.name.clone())));
    for Argument { field, location, .. } in clashing {
        while !taken.insert(field.name.clone()) {
            field.name = format!("{location}_{}", field.name);
        }
    }
    arguments
}

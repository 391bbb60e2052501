//! What is known of a value before a call runs, from the JSON Schema that describes it.

use minijinja::Value as Jinja;
use serde_json::Value;

use super::data;
use crate::{
    Schema,
    arguments::is_misspelling,
    schema::{Guide, Rules, is_closed},
    text::nearest,
};

/// `None` where nothing is known.
#[derive(Clone)]
pub(super) struct Expected<'a>(Option<(&'a Schema, Rules<'a>)>);

impl<'a> Expected<'a> {
    pub const UNKNOWN: Self = Self(None);

    pub fn of(schema: Option<&'a Schema>) -> Self {
        Self(schema.map(|schema| (schema, Guide::new(schema).top())))
    }

    /// Any one item of a list.
    pub fn item(&self) -> Self {
        let alike = self.0.as_ref().filter(|(_, rules)| rules.first("prefixItems").is_none());
        Self(alike.map(|(schema, rules)| (*schema, Guide::new(schema).item(rules, 0))))
    }

    /// Fails if the value that the template calls `name` is never of the type of `literal`, and so never equal to it.
    pub fn check_comparable(&self, name: &str, literal: &Jinja) -> Result<(), String> {
        let types = self.0.iter().flat_map(|(_, rules)| rules.all("type")).filter_map(Value::as_str);
        let mut scalars = types.filter(|kind| ["string", "boolean", "integer", "number"].contains(kind));
        match scalars.find(|kind| !literal.is_none() && (*kind == "string") != literal.as_str().is_some()) {
            Some(kind) => {
                Err(format!("`{name}` is of type {kind}, but is compared with {}", data::kind(literal)))
            }
            None => Ok(()),
        }
    }

    /// Fails if the value that the template calls `parent` cannot have this field.
    pub fn field(&self, parent: &str, name: &str) -> Result<Self, String> {
        let Some((schema, rules)) = &self.0 else { return Ok(Self::UNKNOWN) };
        let guide = Guide::new(schema);
        if let Some(kind) = rules.all("type").filter_map(Value::as_str).find(|kind| *kind != "object") {
            return Err(format!("`{parent}` is of type {kind}, and has no field `{name}`"));
        }
        let known = guide.names(rules);
        if !known.contains(name) {
            // An open schema lets any field through, so there only a likely slip is refused.
            let is_a_slip = |known: &&str| is_misspelling(name, known);
            let is_closed = rules.schemas().any(is_closed);
            let near = match is_closed {
                true => nearest(name, known.iter().copied()).first().copied(),
                false => known.iter().copied().find(is_a_slip),
            };
            if is_closed || near.is_some() {
                let hint = near.map(|near| format!(", but it has `{near}`")).unwrap_or_default();
                return Err(format!("`{parent}` has no `{name}`{hint}"));
            }
        }
        Ok(Self(Some((schema, guide.field(rules, name)))))
    }
}

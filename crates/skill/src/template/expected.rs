//! What is known of a value before a call runs, from the JSON Schema that describes it.

use minijinja::Value as Jinja;
use serde_json::Value;

use super::number;
use crate::{
    Schema,
    arguments::is_misspelling,
    schema::{Resolver, Rules, keywords::is_closed},
    text::nearest,
};

/// The subschemas of a value, or `None` if nothing is known about it.
#[derive(Clone)]
pub(super) struct Expected<'a>(Option<(&'a Schema, Rules<'a>)>);

impl<'a> Expected<'a> {
    pub const UNKNOWN: Self = Self(None);

    pub fn of(schema: Option<&'a Schema>) -> Self {
        Self(schema.map(|schema| (schema, Resolver::new(schema).top())))
    }

    /// What is known of any item of this list.
    pub fn item(&self) -> Self {
        let alike = self.0.as_ref().filter(|(_, rules)| rules.first("prefixItems").is_none());
        Self(alike.map(|(schema, rules)| (*schema, Resolver::new(schema).item(rules, 0))))
    }

    /// Fails if the value that the template calls `name` is never of the type of `literal`, and so never equal to it.
    pub fn check_comparable(&self, name: &str, literal: &Jinja) -> Result<(), String> {
        let types = self.0.iter().flat_map(|(_, rules)| rules.all("type")).filter_map(Value::as_str);
        let mut scalars = types.filter(|kind| ["string", "boolean", "integer", "number"].contains(kind));
        match scalars.find(|kind| !literal.is_none() && (*kind == "string") != literal.as_str().is_some()) {
            Some(kind) => {
                Err(format!("`{name}` is of type {kind}, but is compared with {}", number::kind(literal)))
            }
            None => Ok(()),
        }
    }

    /// Fails if the value that the template calls `parent` cannot have this field.
    pub fn field(&self, parent: &str, name: &str) -> Result<Self, String> {
        let Some((schema, rules)) = &self.0 else { return Ok(Self::UNKNOWN) };
        let resolver = Resolver::new(schema);
        if let Some(kind) = rules.all("type").filter_map(Value::as_str).find(|kind| *kind != "object") {
            return Err(format!("`{parent}` is of type {kind}, and has no field `{name}`"));
        }
        let known = resolver.names(rules);
        if !known.contains(name) {
            // An open schema allows any field, so only a likely typo is refused there.
            let is_typo = |known: &&str| is_misspelling(name, known);
            let is_closed = rules.schemas().any(is_closed);
            let near = match is_closed {
                true => nearest(name, known.iter().copied()).first().copied(),
                false => known.iter().copied().find(is_typo),
            };
            if is_closed || near.is_some() {
                let hint = near.map(|near| format!(", but it has `{near}`")).unwrap_or_default();
                let place = if parent == "settings" { " under `dependencies.settings`" } else { "" };
                return Err(format!("`{parent}` has no `{name}`{place}{hint}"));
            }
        }
        Ok(Self(Some((schema, resolver.field(rules, name)))))
    }
}

//! A schema with its cached validators. `explain.rs` adds the methods that say where a value breaks it.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use jsonschema::Validator;
use serde_json::{Value, json};

use super::{
    Violation, keywords,
    options::options,
    validators::{Extent, SubschemaValidators},
};

/// A JSON Schema 2020-12, compiled when it is first needed.
pub struct Schema {
    source: Value,
    validator: OnceLock<Result<Validator, String>>,
    subschemas: SubschemaValidators,
}

impl Schema {
    pub fn new(source: Value) -> Self {
        Self { source, validator: OnceLock::new(), subschemas: SubschemaValidators::default() }
    }

    pub fn any_object() -> Self {
        Self::new(json!({"type": "object"}))
    }

    pub fn as_value(&self) -> &Value {
        &self.source
    }

    /// The schema without Skillet's own keyword `clamp`, since some providers refuse a keyword that they do not know.
    pub fn to_standard(&self) -> Value {
        let mut standard = self.source.clone();
        keywords::visit_mut(&mut standard, &mut |schema| drop(schema.shift_remove("clamp")));
        standard
    }

    pub(crate) fn compiled(&self) -> Result<&Validator, &str> {
        let compile = || options().build(&self.source).map_err(|error| Violation::at("", &error).message);
        self.validator.get_or_init(compile).as_ref().map_err(String::as_str)
    }

    /// Finds where the schema itself breaks the meta-schema, once for each place.
    pub(crate) fn meta_schema_violations(&self) -> Vec<Violation> {
        let rules = jsonschema::draft202012::meta::validator();
        let mut seen = std::collections::HashSet::new();
        let all = rules.iter_errors(&self.source).map(|error| Violation::at("", &error));
        all.filter(|violation| seen.insert(violation.path.clone())).collect()
    }

    /// Gives the validator of a subschema, which must be borrowed from this schema, or `None` if it does not compile.
    pub(super) fn validator_of(&self, subschema: &Value, extent: Extent) -> Option<Arc<Validator>> {
        self.subschemas.get(&self.source, subschema, extent)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schema").field(&self.source).finish()
    }
}

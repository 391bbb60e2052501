//! A schema with its cached validators. `explain.rs` adds the methods that say where a value breaks it.

use std::{
    collections::HashMap,
    ptr,
    sync::{Arc, OnceLock},
};

use itertools::Itertools;
use jsonschema::{Draft, Registry, Validator};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::{
    Violation,
    keywords::{self, ASSERTIONS},
    options::options,
};
use crate::json;

const URI: &str = "json-schema:///whole";

/// This is `None` for a subschema that does not compile.
type Compiled = Option<Arc<Validator>>;

/// A JSON Schema 2020-12, compiled when it is first needed.
#[derive(Default, derive_more::Debug)]
#[debug("Schema({source:?})")]
pub struct Schema {
    source: Value,
    validator: OnceLock<Result<Validator, String>>,
    registry: OnceLock<Option<Box<Registry<'static>>>>,
    /// The key is the subschema's address, which is stable because a schema never changes.
    subschemas: Mutex<HashMap<(usize, Extent), Compiled>>,
}

/// How much of a subschema a validator checks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Extent {
    Whole,
    /// Only the keywords that check the value itself, and none that leads to another subschema.
    OwnKeywords,
}

impl Schema {
    pub fn new(source: Value) -> Self {
        Self { source, ..Self::default() }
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
        let all = rules.iter_errors(&self.source).map(|error| Violation::at("", &error));
        all.unique_by(|violation| violation.path.clone()).collect()
    }

    /// Gives the validator of a subschema, which must be borrowed from this schema, or `None` if it does not compile.
    pub(super) fn validator_of(&self, subschema: &Value, extent: Extent) -> Compiled {
        // The root moves with the `Schema`, so its address cannot be its key.
        let address = if ptr::eq(subschema, &self.source) { 0 } else { ptr::from_ref(subschema).addr() };
        if let Some(known) = self.subschemas.lock().get(&(address, extent)) {
            return known.clone();
        }
        let compiled = match extent {
            Extent::Whole => self.compile_in_place(subschema),
            Extent::OwnKeywords => options().build(&own_keywords(subschema)).ok(),
        };
        self.subschemas.lock().entry((address, extent)).or_insert(compiled.map(Arc::new)).clone()
    }

    fn compile_in_place(&self, subschema: &Value) -> Option<Validator> {
        let prepare = || Registry::new().draft(Draft::Draft202012).add(URI, self.source.clone())?.prepare();
        let registry = self.registry.get_or_init(|| prepare().ok().map(Box::new)).as_ref()?;
        let reference = format!("{URI}#{}", fragment(&self.source, subschema)?);
        options().with_registry(registry).build(&json!({"$ref": reference})).ok()
    }
}

/// The JSON pointer from `within` to `subschema`, as a URI's fragment.
fn fragment(within: &Value, subschema: &Value) -> Option<String> {
    if ptr::eq(within, subschema) {
        return Some(String::new());
    }
    let in_item = |(index, item)| Some(format!("/{index}{}", fragment(item, subschema)?));
    let in_field = |(key, field): (&String, &Value)| {
        let rest = fragment(field, subschema)?;
        let key = key.replace('~', "~0").replace('/', "~1");
        Some(format!("/{}{rest}", utf8_percent_encode(&key, NON_ALPHANUMERIC)))
    };
    json::items(within).enumerate().find_map(in_item).or_else(|| json::fields(within).find_map(in_field))
}

fn own_keywords(schema: &Value) -> Value {
    let Some(keywords) = schema.as_object() else { return schema.clone() };
    let mut own = Map::new();
    for (key, value) in keywords {
        let kept = match (key.as_str(), value) {
            // These keywords decide which fields and items `additionalProperties` and `items` apply to.
            ("properties" | "patternProperties", Value::Object(fields)) => {
                fields.keys().map(|name| (name.clone(), Value::Bool(true))).collect()
            }
            ("prefixItems", Value::Array(items)) => vec![true; items.len()].into(),
            ("additionalProperties" | "items", Value::Bool(_)) => value.clone(),
            (key, _) if ASSERTIONS.contains(&key) => value.clone(),
            _ => continue,
        };
        own.insert(key.clone(), kept);
    }
    own.into()
}

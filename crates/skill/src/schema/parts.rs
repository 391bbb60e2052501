//! Validators for the subschemas of a schema, each compiled when it is first needed.

use std::{
    collections::HashMap,
    ptr,
    sync::{Arc, OnceLock},
};

use jsonschema::{Draft, Registry, Validator};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::{Schema, keywords::ASSERTIONS, options};

const URI: &str = "json-schema:///whole";

/// `None` for a subschema that does not compile.
type Compiled = Option<Arc<Validator>>;

#[derive(Default)]
pub(super) struct Parts {
    registry: OnceLock<Option<Box<Registry<'static>>>>,
    /// By the subschema's address, which is fixed because a schema never changes.
    validators: Mutex<HashMap<(usize, Reach), Compiled>>,
}

/// How much of a subschema a validator checks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Reach {
    Whole,
    /// Only the keywords that judge the value itself, and none that leads to another subschema.
    OwnKeywords,
}

impl Schema {
    /// `part` must be borrowed from this schema.
    pub(super) fn part(&self, part: &Value, reach: Reach) -> Option<Arc<Validator>> {
        // The root moves with the `Schema`, so its address cannot be its key.
        let address = if ptr::eq(part, &self.source) { 0 } else { ptr::from_ref(part).addr() };
        if let Some(known) = self.parts.validators.lock().get(&(address, reach)) {
            return known.clone();
        }
        let compiled = match reach {
            Reach::Whole => self.compile_in_place(part),
            Reach::OwnKeywords => options().build(&own_keywords(part)).ok(),
        };
        self.parts.validators.lock().entry((address, reach)).or_insert(compiled.map(Arc::new)).clone()
    }

    fn compile_in_place(&self, part: &Value) -> Option<Validator> {
        let prepare = || Registry::new().draft(Draft::Draft202012).add(URI, self.source.clone())?.prepare();
        let registry = self.parts.registry.get_or_init(|| prepare().ok().map(Box::new)).as_ref()?;
        let reference = format!("{URI}#{}", fragment(&self.source, part)?);
        options().with_registry(registry).build(&json!({"$ref": reference})).ok()
    }
}

/// The JSON pointer from `within` to `part`, as a URI's fragment.
fn fragment(within: &Value, part: &Value) -> Option<String> {
    if ptr::eq(within, part) {
        return Some(String::new());
    }
    match within {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| Some(format!("/{index}{}", fragment(item, part)?))),
        Value::Object(map) => map.iter().find_map(|(key, item)| {
            let rest = fragment(item, part)?;
            let key = key.replace('~', "~0").replace('/', "~1");
            Some(format!("/{}{rest}", utf8_percent_encode(&key, NON_ALPHANUMERIC)))
        }),
        _ => None,
    }
}

fn own_keywords(schema: &Value) -> Value {
    let Some(keywords) = schema.as_object() else { return schema.clone() };
    let mut own = Map::new();
    for (key, value) in keywords {
        let kept = match (key.as_str(), value) {
            // These say which fields and items the two below leave alone.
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

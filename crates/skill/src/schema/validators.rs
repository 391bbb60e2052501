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

use super::{keywords::ASSERTIONS, options::options};

const URI: &str = "json-schema:///whole";

/// This is `None` for a subschema that does not compile.
type Compiled = Option<Arc<Validator>>;

#[derive(Default)]
pub(super) struct SubschemaValidators {
    registry: OnceLock<Option<Box<Registry<'static>>>>,
    /// The key is the subschema's address, which is stable because a schema never changes.
    validators: Mutex<HashMap<(usize, Extent), Compiled>>,
}

/// How much of a subschema a validator checks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Extent {
    Whole,
    /// Only the keywords that check the value itself, and none that leads to another subschema.
    OwnKeywords,
}

impl SubschemaValidators {
    /// `subschema` must be borrowed from `root`, which must be the same at every call.
    pub fn get(&self, root: &Value, subschema: &Value, extent: Extent) -> Option<Arc<Validator>> {
        // The root moves with the `Schema`, so its address cannot be its key.
        let address = if ptr::eq(subschema, root) { 0 } else { ptr::from_ref(subschema).addr() };
        if let Some(known) = self.validators.lock().get(&(address, extent)) {
            return known.clone();
        }
        let compiled = match extent {
            Extent::Whole => self.compile_in_place(root, subschema),
            Extent::OwnKeywords => options().build(&own_keywords(subschema)).ok(),
        };
        self.validators.lock().entry((address, extent)).or_insert(compiled.map(Arc::new)).clone()
    }

    fn compile_in_place(&self, root: &Value, subschema: &Value) -> Option<Validator> {
        let prepare = || Registry::new().draft(Draft::Draft202012).add(URI, root.clone())?.prepare();
        let registry = self.registry.get_or_init(|| prepare().ok().map(Box::new)).as_ref()?;
        let reference = format!("{URI}#{}", fragment(root, subschema)?);
        options().with_registry(registry).build(&json!({"$ref": reference})).ok()
    }
}

/// The JSON pointer from `within` to `subschema`, as a URI's fragment.
fn fragment(within: &Value, subschema: &Value) -> Option<String> {
    if ptr::eq(within, subschema) {
        return Some(String::new());
    }
    match within {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| Some(format!("/{index}{}", fragment(item, subschema)?))),
        Value::Object(map) => map.iter().find_map(|(key, item)| {
            let rest = fragment(item, subschema)?;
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

//! Finds a key that one JSON object gives twice. A parser keeps the last value, which may not be the one meant.

use std::{collections::HashSet, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

/// Gives the first repeated key. `value` is the result of parsing `text`.
pub(super) fn key(text: &str, value: &Value) -> Option<String> {
    // Each key is followed by a colon, so if the counts agree, no key was dropped and the text need not be parsed
    // again.
    if text.matches(':').count() == count_keys(value) {
        return None;
    }
    serde_json::from_str::<Repeated>(text).ok()?.0
}

fn count_keys(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(count_keys).sum(),
        Value::Object(map) => map.len() + map.values().map(count_keys).sum::<usize>(),
        _ => 0,
    }
}

/// The first repeated key in a value.
struct Repeated(Option<String>);

impl<'de> Deserialize<'de> for Repeated {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(None))
    }
}

macro_rules! scalars {
    ($($method:ident($($kind:ty)?))*) => {
        $(fn $method<E: Error>(self $(, _: $kind)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for Repeated {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    scalars! { visit_unit() visit_bool(bool) visit_str(&str) visit_f64(f64) visit_i64(i64) visit_u64(u64) visit_i128(i128) visit_u128(u128) }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(inner)) = items.next_element()? {
            self.0 = self.0.or(inner);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some((key, Self(inner))) = map.next_entry::<String, Self>()? {
            self.0 = self.0.or(keys.replace(key)).or(inner);
        }
        Ok(self)
    }
}

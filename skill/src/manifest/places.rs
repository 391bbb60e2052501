//! Where each key and item stands in a YAML file.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::{Location, Spanned};

/// A fault's path leaves these out, so that it reads the same for both spellings of a schema.
const UNSPOKEN: [&str; 3] = ["properties", "items", "$defs"];

/// The keys of a map, or the items of a list as `[0]`, `[1]` and so on.
#[derive(Default)]
pub(super) struct Places(Vec<(String, Location, Places)>);

impl Places {
    /// The line and column of as much of `path` as is written.
    pub fn find(&self, path: &str) -> Option<(u64, u64)> {
        let named = self.0.iter().filter_map(|(key, at, inner)| {
            // `parameters` is the other name of `input_schema`.
            let alias = || path.strip_prefix("input_schema").filter(|_| key == "parameters");
            let rest = path.strip_prefix(key).or_else(alias)?;
            (rest.is_empty() || rest.starts_with(['.', '['])).then_some((rest, at, inner))
        });
        let direct = named.min_by_key(|(rest, ..)| rest.len()).map(|(rest, at, inner)| {
            inner.find(rest.trim_start_matches('.')).unwrap_or((at.line(), at.column()))
        });
        let mut within = self.0.iter().filter(|(key, ..)| UNSPOKEN.contains(&key.as_str()));
        within.find_map(|(.., inner)| inner.find(path)).or(direct)
    }
}

impl<'de> Deserialize<'de> for Places {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! scalars {
    ($($method:ident($($kind:ty)?))*) => {
        $(fn $method<E: Error>(self $(, _: $kind)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for Places {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    scalars! {
        visit_unit() visit_none() visit_bool(bool) visit_str(&str) visit_f64(f64)
        visit_i64(i64) visit_u64(u64) visit_i128(i128) visit_u128(u128)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, inner)) = map.next_entry::<Spanned<String>, Self>()? {
            self.0.push((key.value, key.referenced, inner));
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.0.push((format!("[{}]", self.0.len()), item.referenced, item.value));
        }
        Ok(self)
    }
}

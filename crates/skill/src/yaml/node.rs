//! The syntax tree of a YAML file, with the location of each key and item and the spelling of each number.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Number, Value};
use serde_saphyr::{Location, Spanned};

use crate::json::{digits, is_modest};

/// A diagnostic's path omits these keywords, so that it is the same for a JSON Schema and for a plain map of fields.
const OMITTED_FROM_PATHS: [&str; 3] = ["properties", "items", "$defs"];

pub(super) enum Node {
    Scalar(Value),
    List(Vec<Spanned<Node>>),
    Map(Vec<(Spanned<String>, Spanned<Node>)>),
}

impl Node {
    /// The line and column of the longest prefix of `path` that the file has.
    pub fn find(&self, path: &str) -> Option<(u64, u64)> {
        let children: Vec<(String, Location, &Self)> = match self {
            Self::Scalar(_) => return None,
            Self::List(items) => {
                (0..).zip(items).map(|(at, item)| (format!("[{at}]"), item.referenced, &item.value)).collect()
            }
            Self::Map(map) => {
                map.iter().map(|(key, item)| (key.value.clone(), key.referenced, &item.value)).collect()
            }
        };
        let named = children.iter().filter_map(|(key, at, inner)| {
            // `parameters` is the other name of `input_schema`.
            let alias = || path.strip_prefix("input_schema").filter(|_| key == "parameters");
            let rest = path.strip_prefix(key).or_else(alias)?;
            (rest.is_empty() || rest.starts_with(['.', '['])).then_some((rest, at, inner))
        });
        let direct = named.min_by_key(|(rest, ..)| rest.len()).map(|(rest, at, inner)| {
            inner.find(rest.trim_start_matches('.')).unwrap_or((at.line(), at.column()))
        });
        let mut within = children.iter().filter(|(key, ..)| OMITTED_FROM_PATHS.contains(&key.as_str()));
        within.find_map(|(.., inner)| inner.find(path)).or(direct)
    }

    /// Converts the tree to JSON, and restores from `source` the digits that floating point lost. `text` is applied to
    /// every string and key.
    pub fn into_value(self, source: &str, text: &impl Fn(&str) -> String) -> Value {
        let exact = |item: Spanned<Self>| match item.value.into_value(source, text) {
            Value::Number(read) => exact_number(source, item.defined, &read).unwrap_or(read).into(),
            other => other,
        };
        match self {
            Self::Scalar(Value::String(plain)) => text(&plain).into(),
            Self::Scalar(value) => value,
            Self::List(items) => items.into_iter().map(exact).collect(),
            Self::Map(map) => map.into_iter().map(|(key, item)| (text(&key.value), exact(item))).collect(),
        }
    }
}

fn exact_number(source: &str, at: Location, read: &Number) -> Option<Number> {
    let (start, length) = (at.span().byte_offset()? as usize, at.span().byte_len()? as usize);
    let spelling = source.get(start..start + length)?.trim_start_matches('+');
    let was_rounded = digits(spelling) != digits(read.as_str());
    // The last zero of 1.10 matters where the number is taken for a version.
    let is_wanted = is_modest(spelling) && (was_rounded || !spelling.contains(['e', 'E']));
    spelling.parse().ok().filter(|number: &Number| is_wanted && number.as_f64() == read.as_f64())
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! scalars {
    ($($method:ident($kind:ty))*) => {
        $(fn $method<E: Error>(self, value: $kind) -> Result<Node, E> { Ok(Node::Scalar(value.into())) })*
    };
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    scalars! { visit_bool(bool) visit_str(&str) visit_f64(f64) visit_i64(i64) visit_u64(u64) visit_i128(i128) visit_u128(u128) }

    fn visit_unit<E: Error>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_none<E: Error>(self) -> Result<Node, E> {
        self.visit_unit()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }
}

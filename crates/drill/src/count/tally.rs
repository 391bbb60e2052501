//! Reads what a check gives.

use std::{collections::BTreeMap, fmt};

use anyhow::Context;
use serde::{
    Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use skillet_skill::text::clip;

use crate::load::as_name;

/// Returns the number of effects under each key that has any.
pub(super) fn parse(output: &str) -> anyhow::Result<BTreeMap<String, u32>> {
    let output = output.trim();
    let mut json = serde_json::Deserializer::from_str(output);
    let counts = match output.starts_with('[') {
        true => json.deserialize_seq(Tally::default()),
        false => json.deserialize_map(Tally::default()),
    };
    counts.and_then(|counts| json.end().map(|()| counts)).with_context(|| {
        let wanted = r#"a list with a key for each effect, such as ["A1", "A2"], or an object of counts, such as {"A1": 1}"#;
        format!("it gave {:?}, and must give JSON: {wanted}", clip(output, 80))
    })
}

/// Adds up the counts of a key that an object has twice. A map would keep only one, and so hide a doubled effect.
#[derive(Default)]
struct Tally(BTreeMap<String, u32>);

impl Tally {
    fn add(&mut self, key: String, count: u32) {
        if count > 0 {
            let sum = self.0.entry(key).or_default();
            *sum = sum.saturating_add(count);
        }
    }
}

impl<'de> Visitor<'de> for Tally {
    type Value = BTreeMap<String, u32>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut keys: A) -> Result<Self::Value, A::Error> {
        while let Some(key) = keys.next_element()? {
            self.add(as_name(key).map_err(|why| A::Error::custom(format!("for a key, {why}")))?, 1);
        }
        Ok(self.0)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut counts: A) -> Result<Self::Value, A::Error> {
        while let Some((key, count)) = counts.next_entry()? {
            self.add(key, count);
        }
        Ok(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_and_an_object_count_alike_and_a_repeated_key_adds_up() {
        for output in
            [r#"["a", 7, "a"]"#, "{\"a\": 2, \"7\": 1, \"b\": 0}\r\n", r#"{"a": 1, "7": 1, "a": 1}"#]
        {
            assert_eq!(parse(output).unwrap(), [("a".into(), 2), ("7".into(), 1)].into(), "{output}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        let objects = [r#"{"a": true}"#, r#"{"a": -1}"#, r#"{"a": 1.5}"#, r#"{"a": 1} {"a": 1}"#];
        for output in ["", "ok", "null", "3", "[null]", r#"[{"id": 1}]"#, r#"["a""#].iter().chain(&objects) {
            assert!(parse(output).is_err(), "{output}");
        }
    }
}

//! Reads a duration in a scenario.

use std::time::Duration;

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;
use skillet_skill::text::duration;

pub(crate) fn time<'de, D: Deserializer<'de>>(text: D) -> Result<Option<Duration>, D::Error> {
    let text = Value::deserialize(text)?;
    duration(&text.as_str().map_or_else(|| text.to_string(), Into::into)).map(Some).map_err(D::Error::custom)
}

//! The values that several bodies hold.

use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

/// Any JSON value. Numbers keep their digits.
#[derive(Serialize, ToSchema)]
#[schema(value_type = Value)]
pub struct Json(Option<Box<RawValue>>);

impl Json {
    /// Empty text becomes null.
    pub(crate) fn of(text: String) -> Self {
        Self(given(text).and_then(|text| RawValue::from_string(text).ok()))
    }

    pub(crate) fn if_given(text: String) -> Option<Self> {
        given(text).map(Self::of)
    }
}

#[derive(Serialize, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(jiff::Timestamp);

pub(crate) fn time(at: Option<prost_types::Timestamp>) -> Option<Time> {
    jiff::Timestamp::new(at?.seconds, at?.nanos).ok().map(Time)
}

pub(crate) fn duration(time: Option<prost_types::Duration>) -> std::time::Duration {
    time.and_then(|time| time.try_into().ok()).unwrap_or_default()
}

pub(crate) fn millis(time: Option<prost_types::Duration>) -> f64 {
    duration(time).as_micros() as f64 / 1000.0
}

/// Protobuf sends empty text for an absent value.
pub(crate) fn given(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

pub(crate) fn each<T, U: From<T>>(items: Vec<T>) -> Vec<U> {
    items.into_iter().map(U::from).collect()
}

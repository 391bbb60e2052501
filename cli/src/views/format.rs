//! Formats the values that several views show.

use std::{fmt::Display, time::Duration};

use comfy_table::{ContentArrangement, Table, presets};
use serde::Serialize;
use serde_json::{Value, json};
use skillet_proto::v1::Problem;

/// Protobuf sends empty text for an absent value.
pub fn optional(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// Parses JSON text from the router. Empty text becomes null.
pub fn embedded(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

pub fn time(at: Option<prost_types::Timestamp>) -> Option<String> {
    Some(jiff::Timestamp::new(at?.seconds, at?.nanos).ok()?.to_string())
}

/// Formats a time to the second, for people to read.
pub fn clock(at: Option<prost_types::Timestamp>) -> String {
    time(at.map(|at| prost_types::Timestamp { nanos: 0, ..at })).unwrap_or_default()
}

pub fn millis(time: impl Into<Option<prost_types::Duration>>) -> f64 {
    duration(time).as_micros() as f64 / 1000.0
}

pub fn problem(problem: Option<&Problem>) -> Value {
    problem.map_or(Value::Null, body::<skillet_http_api::Problem, _>)
}

/// Converts a message to the JSON that the HTTP API gives for it.
pub fn body<B: Serialize + From<M>, M: Clone>(message: &M) -> Value {
    json!(B::from(message.clone()))
}

/// Formats a value beside its label, and indents its later lines to match. A blank value is left out.
pub fn detail(label: &str, value: &str) -> Option<String> {
    optional(value.trim_end()).map(|value| format!("{label:<11} {}", value.replace('\n', "\n            ")))
}

/// Writes a user's text as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-.@:/+".contains(c);
    match !text.is_empty() && text.chars().all(is_plain) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

pub fn duration(value: impl Into<Option<prost_types::Duration>>) -> Duration {
    value.into().and_then(|value| value.try_into().ok()).unwrap_or_default()
}

/// Formats how long something took. An absent time is a dash.
pub fn took(time: Option<Duration>) -> String {
    time.map_or("-".into(), |time| format!("{time:.1?}"))
}

/// Formats a rate, rounded down so that 100% means all. An absent rate is a dash.
pub fn percent(rate: Option<f64>) -> String {
    rate.map_or("-".into(), |rate| format!("{}%", (rate * 1000.0 + 1e-9).floor() / 10.0))
}

/// Converts each item to JSON.
pub fn array<T>(items: &[T], json: impl Fn(&T) -> Value) -> Value {
    items.iter().map(json).collect()
}

/// Formats one row of a table.
pub fn cells<const N: usize>(values: [&dyn Display; N]) -> [String; N] {
    values.map(|value| value.to_string())
}

pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    for column in table.set_header(header).add_rows(rows).column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// Formats a table, or returns `None` if it would have no rows.
pub fn listing<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Option<String> {
    let mut rows = rows.peekable();
    rows.peek().is_some().then(|| table(header, rows))
}

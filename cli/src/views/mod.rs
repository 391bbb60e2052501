//! Answers as text and as `--json`. The JSON fields are public: add to them, never change them.

pub mod drill;
pub mod eval;
pub mod fleet;
pub mod invocation;
pub mod learned;
pub mod releases;
pub mod routing;
pub mod skills;
mod steps;
pub mod suites;
pub mod tickets;
pub mod upkeep;

use comfy_table::{ContentArrangement, Table, presets};
use serde_json::{Value, json};
use skillet_proto::v1::Problem;
pub use skillet_proto::word;

/// Protobuf sends empty text for an absent value.
fn optional(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// JSON text from the router as a value, or null if there is none.
fn embedded(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

fn time(at: Option<prost_types::Timestamp>) -> Option<String> {
    Some(jiff::Timestamp::new(at?.seconds, at?.nanos).ok()?.to_string())
}

/// To the second, for people.
fn clock(at: Option<prost_types::Timestamp>) -> String {
    time(at.map(|at| prost_types::Timestamp { nanos: 0, ..at })).unwrap_or_default()
}

fn millis(time: Option<prost_types::Duration>) -> f64 {
    duration(time).as_micros() as f64 / 1000.0
}

fn problem(problem: Option<&Problem>) -> Value {
    problem.map_or(Value::Null, |problem| {
        json!({"code": problem.code, "message": problem.message, "fix": problem.fix, "retry": word(problem.retry().as_str_name())})
    })
}

/// A value under a label, with its later lines indented to match.
fn detail(label: &str, value: &str) -> String {
    format!("{label:<11} {}", value.trim_end().replace('\n', "\n            "))
}

fn duration(value: Option<prost_types::Duration>) -> std::time::Duration {
    value.and_then(|value| value.try_into().ok()).unwrap_or_default()
}

/// A dash if there is none.
fn percent(rate: Option<f64>) -> String {
    // Rounded down, so that 100% means all.
    rate.map_or("-".into(), |rate| format!("{}%", (rate * 1000.0 + 1e-9).floor() / 10.0))
}

fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_header(header)
        .add_rows(rows);
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table.trim_fmt()
}

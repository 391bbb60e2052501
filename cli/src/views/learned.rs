//! Learned examples.

use serde_json::{Value, json};
use skillet_proto::v1::LearnedExample;

use super::format::{table, time};
use crate::report::Report;

pub fn one(verb: &str, example: &LearnedExample) -> Report {
    Report::done(
        json(example),
        format!("{verb} {} for {}: {}", example.example_id, example.skill, example.query),
    )
}

pub fn list(examples: &[LearnedExample]) -> Report {
    let rows = examples
        .iter()
        .map(|example| [&example.example_id, &example.skill, &example.query].map(String::clone));
    let text = if examples.is_empty() {
        "You have no learned examples.".into()
    } else {
        table(["ID", "SKILL", "REQUEST"], rows)
    };
    Report::done(json!({"examples": examples.iter().map(json).collect::<Value>()}), text)
}

fn json(example: &LearnedExample) -> Value {
    json!({
        "example_id": example.example_id,
        "skill": example.skill,
        "query": example.query,
        "learned_at": time(example.learned_at),
    })
}

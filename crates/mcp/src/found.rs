//! The result of `find_skills`: the skills that routing offers, and how far the model should trust them.

use rmcp::model::CallToolResult;
use serde_json::{Value, json};
use skillet_proto::v1::{Candidate, Decision, RouteResponse};
use skillet_skill::text::clip;

use crate::{
    backend::PAGE_BYTES,
    results::{embedded, result, without_blanks},
};

const MAX_BRIEF_SKILLS: usize = 10;
const BRIEF_CHARS: usize = 200;
const IN_DOUBT: &str = "Perhaps none of these skills fits. Run one only if its description covers the task, and ask the user if you cannot tell.";
const ONLY_THE_NEAREST: &str = "These skills are only the nearest, and perhaps none fits. Run one only if its description clearly covers the task. Otherwise search in other words, or answer without a skill.";

pub fn skills(routed: &RouteResponse, limit: u32) -> CallToolResult {
    let mut skills: Vec<Value> = routed.shown_candidates(limit).filter_map(described).collect();
    let mut guidance = vec![routed.reason.clone()];
    match routed.decision() {
        Decision::Match | Decision::Several => {}
        _ if skills.is_empty() => {}
        Decision::NoMatch => guidance.push(ONLY_THE_NEAREST.into()),
        _ => guidance.push(IN_DOUBT.into()),
    }
    let mut bytes = 0;
    let within_a_page = skills.iter().take_while(|skill| {
        bytes += skill.to_string().len();
        bytes <= PAGE_BYTES as usize
    });
    let shown = within_a_page.count().max(1).min(skills.len());
    // The right skill may stand behind a few large schemas, so the model still learns of it.
    let left_out = skills.split_off(shown);
    let more: Vec<Value> = left_out.iter().take(MAX_BRIEF_SKILLS).map(in_brief).collect();
    if !left_out.is_empty() {
        guidance.push(format!(
            "{} less likely skills are left out for their size. For the schema of one in `more_skills`, search for its name.",
            left_out.len()
        ));
    }
    let content = json!({
        "decision": routed.decision().label(),
        "guidance": guidance.join(" "),
        "question": routed.question,
        "keyword_only_reason": routed.keyword_only_reason,
        "skills": skills,
        "more_skills": (!more.is_empty()).then_some(more),
    });
    result(guidance, without_blanks(content), false)
}

fn described(candidate: &Candidate) -> Option<Value> {
    let skill = candidate.skill.as_ref()?;
    Some(without_blanks(json!({
        "name": skill.name,
        "description": skill.description,
        "negative_description": skill.negative_description,
        "input_schema": embedded(&skill.input_schema_json),
        "effects": skill.effects,
        "has_instructions": skill.has_instructions.then_some(true),
        "score": (f64::from(candidate.score) * 100.0).round() / 100.0,
    })))
}

fn in_brief(skill: &Value) -> Value {
    json!({"name": skill["name"], "description": clip(skill["description"].as_str().unwrap_or_default(), BRIEF_CHARS)})
}

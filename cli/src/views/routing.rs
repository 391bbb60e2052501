use serde_json::{Value, json};
use skillet_proto::v1::{Decision, RouteResponse};

use super::{optional, table, word};
use crate::report::Report;

pub fn report(routing: &RouteResponse) -> Report {
    let rounded = |value: f32| (f64::from(value) * 1e4).round() / 1e4;
    let candidates = routing.candidates.iter().map(|candidate| {
        json!({"name": candidate.name, "version": candidate.version, "score": rounded(candidate.score), "why": candidate.why})
    });
    let json = json!({
        "decision": word(routing.decision().as_str_name()),
        "confidence": rounded(routing.confidence),
        "domains": routing.domains.iter().map(|domain| json!({"name": domain.name, "probability": rounded(domain.probability)})).collect::<Value>(),
        "candidates": candidates.collect::<Value>(),
        "keyword_only_reason": optional(&routing.keyword_only_reason),
    });
    Report::done(json, text(routing))
}

fn text(routing: &RouteResponse) -> String {
    let verdict = match (routing.decision(), routing.candidates.first()) {
        (Decision::Match, Some(best)) => format!("match: {}", best.name),
        (Decision::Ambiguous, _) => "ambiguous: the best are too close to tell apart".into(),
        (Decision::Several, _) => "several: the request needs more than one skill".into(),
        _ => "no match".into(),
    };
    let mut lines = vec![format!("{verdict} (confidence {:.2})", routing.confidence)];
    lines.extend(optional(&routing.keyword_only_reason).map(|why| format!("by keyword only, because {why}")));
    if !routing.candidates.is_empty() {
        let rows = routing.candidates.iter().map(|candidate| {
            [
                format!("{}@{}", candidate.name, candidate.version),
                format!("{:.2}", candidate.score),
                candidate.why.clone(),
            ]
        });
        lines.push(table(["SKILL", "SCORE", "WHY"], rows));
    }
    lines.join("\n")
}

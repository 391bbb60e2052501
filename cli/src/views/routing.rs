//! Routing decisions.

use serde_json::{Value, json};
use skillet_proto::v1::{Candidate, Decision, GetRouteResponse, Intent, RouteResponse};

use super::format::{embedded, optional, table, time};
use crate::report::Report;

pub fn report(routing: &RouteResponse) -> Report {
    let domains = routing.domains.iter();
    let json = json!({
        "decision": routing.decision().label(),
        "confidence": rounded(routing.confidence),
        "reason": routing.reason,
        "question": optional(&routing.question),
        "domains": domains.map(|domain| json!({"name": domain.name, "probability": rounded(domain.probability)})).collect::<Value>(),
        "candidates": candidates(&routing.candidates),
        "intents": intents(&routing.intents),
        "rewrites": routing.rewrites.iter().map(|rewrite| json!({"from": rewrite.from, "to": rewrite.to})).collect::<Value>(),
        "arguments": embedded(&routing.arguments_json),
        "missing_arguments": routing.missing_arguments,
        "decided_by_llm": routing.decided_by_llm,
        "keyword_only_reason": optional(&routing.keyword_only_reason),
        "llm_fallback_reason": optional(&routing.llm_fallback_reason),
        "route_id": optional(&routing.route_id),
    });
    Report::done(json, text(routing))
}

pub fn stored(event: GetRouteResponse) -> Report {
    let routing = report(&event.routing.unwrap_or_default());
    let at = time(event.routed_at);
    let mut lines = vec![format!("{}  {}", at.as_deref().unwrap_or_default(), event.query), routing.text];
    lines.extend(event.invocation_ids.iter().map(|id| format!("call      {id}")));
    let json = json!({
        "query": event.query,
        "session_id": optional(&event.session_id),
        "domains": event.domains,
        "routed_at": at,
        "routing": routing.json,
        "invocation_ids": event.invocation_ids,
    });
    Report::done(json, lines.join("\n"))
}

pub(super) fn candidates(candidates: &[Candidate]) -> Value {
    let json = |candidate: &Candidate| {
        let signals = candidate.signals.unwrap_or_default();
        json!({
            "name": candidate.name,
            "version": candidate.version,
            "score": rounded(candidate.score),
            "why": candidate.why,
            "signals": {
                "meaning": signals.meaning.map(rounded),
                "keywords": rounded(signals.keywords),
                "contrast": rounded(signals.contrast),
                "domain": rounded(signals.domain),
                "penalty": rounded(signals.penalty),
                "total": rounded(signals.total),
            },
        })
    };
    candidates.iter().map(json).collect()
}

pub(super) fn intents(intents: &[Intent]) -> Value {
    intents
        .iter()
        .map(|intent| json!({"text": intent.text, "skill": intent.skill, "score": rounded(intent.score)}))
        .collect()
}

fn rounded(value: f32) -> f64 {
    (f64::from(value) * 1e4).round() / 1e4
}

fn text(routing: &RouteResponse) -> String {
    let verdict = match (routing.decision(), routing.candidates.first()) {
        (Decision::Match, Some(best)) => format!("match: {}", best.name),
        (decision, _) => decision.label().replace('_', " "),
    };
    let mut lines = vec![format!("{verdict} (confidence {:.2})", routing.confidence), routing.reason.clone()];
    lines.extend(optional(&routing.keyword_only_reason).map(|why| format!("by keyword only, because {why}")));
    lines.extend(optional(&routing.llm_fallback_reason).map(String::from));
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
    lines.extend(routing.rewrites.iter().map(|rewrite| match &*rewrite.to {
        "" => format!("read      “{}” as a prohibition", rewrite.from),
        to => format!("read      “{}” as “{to}”", rewrite.from),
    }));
    for (label, value) in
        [("arguments", &routing.arguments_json), ("ask", &routing.question), ("route id", &routing.route_id)]
    {
        lines.extend(optional(value).map(|value| format!("{label:<9} {value}")));
    }
    lines.join("\n")
}

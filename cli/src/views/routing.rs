//! Routing decisions, and the examples that routing has learned.

use serde_json::{Value, json};
use skillet_proto::v1::{Advice, Candidate, Decision, GetRouteResponse, LearnedExample, RouteResponse};

use super::{
    advice, candidates,
    format::{array, body, cells, listing, optional, time},
};
use crate::report::Report;

pub fn report(routing: &RouteResponse) -> Report {
    let advice = routing.advice.as_ref().map(|given| explanation(routing, Some(given))).unwrap_or_default();
    Report::done(body::<skillet_http_api::Routing, _>(routing), text(routing) + &advice)
}

pub fn stored(event: GetRouteResponse) -> Report {
    let routed = event.routing.unwrap_or_default();
    let routing = report(&routed);
    let at = time(event.routed_at);
    let mut lines = vec![format!("{}  {}", at.as_deref().unwrap_or_default(), event.query), routing.text];
    let context = optional(&event.context).map(|context| context.replace('\n', "\n          "));
    lines.extend(context.map(|context| format!("context   {context}")));
    lines.extend(optional(&event.subject).map(|subject| format!("subject   {subject}")));
    lines.extend(event.invocation_ids.iter().map(|id| format!("call      {id}")));
    let json = json!({
        "query": event.query,
        "context": optional(&event.context),
        "subject": optional(&event.subject),
        "session_id": optional(&event.session_id),
        "domains": event.domains,
        "routed_at": at,
        "routing": routing.json,
        "invocation_ids": event.invocation_ids,
        "advice": event.advice.as_ref().map(body::<skillet_http_api::Advice, _>),
    });
    Report::done(json, lines.join("\n") + &explanation(&routed, event.advice.as_ref()))
}

/// The paragraphs that follow a decision, each after an empty line.
fn explanation(routing: &RouteResponse, given: Option<&Advice>) -> String {
    let paragraphs = candidates::passages(&routing.candidates).into_iter().chain(given.map(advice::text));
    paragraphs.flat_map(|paragraph| ["\n\n".into(), paragraph]).collect()
}

pub fn example(verb: &str, example: &LearnedExample) -> Report {
    let text = format!("{verb} {} for {}: {}", example.example_id, example.skill, example.query);
    Report::done(example_json(example), text)
}

pub fn examples(examples: &[LearnedExample]) -> Report {
    let rows = examples.iter().map(|example| cells([&example.example_id, &example.skill, &example.query]));
    let text = listing(["ID", "SKILL", "REQUEST"], rows).unwrap_or("You have no learned examples.".into());
    Report::done(json!({"examples": array(examples, example_json)}), text)
}

fn example_json(LearnedExample { example_id, skill, query, learned_at }: &LearnedExample) -> Value {
    json!({"example_id": example_id, "skill": skill, "query": query, "learned_at": time(*learned_at)})
}

fn text(routing: &RouteResponse) -> String {
    let verdict = match (routing.decision(), routing.candidates.first()) {
        (Decision::Match, Some(best)) => format!("match: {}", best.name),
        (decision, _) => decision.label().replace('_', " "),
    };
    let mut lines = vec![format!("{verdict} (confidence {:.2})", routing.confidence), routing.reason.clone()];
    lines.extend(optional(&routing.keyword_only_reason).map(|why| format!("by keyword only, because {why}")));
    lines.extend(optional(&routing.llm_fallback_reason).map(String::from));
    let rows = routing.candidates.iter().map(|Candidate { name, version, score, why, .. }| {
        [format!("{name}@{version}"), format!("{score:.2}"), why.clone()]
    });
    lines.extend(listing(["SKILL", "SCORE", "WHY"], rows));
    lines.extend(routing.rewrites.iter().map(|rewrite| match &*rewrite.to {
        "" => format!("read      “{}” as a prohibition", rewrite.from),
        to => format!("read      “{}” as “{to}”", rewrite.from),
    }));
    let offered = routing.offered.join(", ");
    let mut add = |label, value| lines.extend(optional(value).map(|value| format!("{label:<9} {value}")));
    add("offered", &offered);
    add("arguments", &routing.arguments_json);
    add("ask", &routing.question);
    add("route id", &routing.route_id);
    lines.join("\n")
}

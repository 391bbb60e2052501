//! Pieces that several pages show. `html!` escapes all that is spliced into it.

use jiff::Timestamp;
use maud::{Markup, html};
use skillet_proto::v1::{Invocation, Problem};
pub use skillet_proto::word;
use tonic::Status;

pub fn tone(word: &str) -> &'static str {
    match word {
        "succeeded" | "live" | "match" => "good",
        "failed" | "disabled" | "rolled_back" | "no_match" | "irreversible" => "bad",
        "degraded" | "canary" | "ambiguous" | "several" | "awaiting_human" | "needs_confirmation"
        | "needs_input" => "warn",
        _ => "plain",
    }
}

pub fn badge(word: &str) -> Markup {
    html! { span.badge.(tone(word)) { (word.replace('_', " ")) } }
}

pub fn state(call: &Invocation) -> Markup {
    badge(&word(call.state().as_str_name()))
}

/// Skillet's own sentences put names between backticks.
pub fn with_code(sentence: &str) -> Markup {
    html! { @for (index, part) in sentence.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub fn problem(problem: &Problem) -> Markup {
    html! { div.problem { b { (problem.code) } " " (problem.message) p.muted { "The caller is told: " (problem.fix) } } }
}

pub fn refusal(status: &Status) -> Markup {
    html! { div.problem role="alert" { @for part in status.message().splitn(3, " | ") { p { (part) } } } }
}

pub fn json(text: &str) -> Markup {
    let pretty =
        serde_json::from_str(text).map_or(text.into(), |value: serde_json::Value| format!("{value:#}"));
    html! { pre { (skillet_proto::visible_json(&pretty)) } }
}

pub fn moment(at: Option<prost_types::Timestamp>) -> Option<Timestamp> {
    Timestamp::new(at?.seconds, at?.nanos).ok()
}

pub fn time(at: Option<prost_types::Timestamp>) -> Markup {
    html! { @if let Some(at) = moment(at) { time datetime=(at) { (at.strftime("%Y-%m-%d %H:%M:%S UTC")) } } }
}

pub fn seconds(duration: Option<prost_types::Duration>) -> f64 {
    duration.map_or(0.0, |it| it.seconds as f64 + f64::from(it.nanos) / 1e9)
}

pub fn span(seconds: f64) -> String {
    match seconds.abs() {
        ..0.01 => format!("{:.1} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// A link to the same list, further on.
pub fn next_page(filters: &[(&str, &str)], token: &str) -> Markup {
    let query = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(filters)
        .append_pair("page", token)
        .finish();
    html! { @if !token.is_empty() { p { a href={ "?" (query) } { "Next page" } } } }
}

/// Enter presses a form's first button, and a slip must not release or pay.
pub fn no_default_button() -> Markup {
    html! { button hidden disabled {} }
}

pub fn skill_link(name: &str) -> Markup {
    html! { a href={ "/console/skills/" (name) } { (name) } }
}

pub fn call_link(call: &Invocation) -> Markup {
    html! { a href={ "/console/calls/" (call.invocation_id) } { (call.skill) } " " span.muted { (call.version) } }
}

//! Fragments of HTML that several pages share. `html!` escapes everything that is spliced into it.

use jiff::Timestamp;
use maud::{Markup, html};
use skillet_proto::{
    Rights,
    v1::{Invocation, Problem},
};
use tonic::Status;

/// Returns the CSS class that colours a label.
pub fn tone(label: &str) -> &'static str {
    match label {
        "succeeded" | "live" | "match" => "good",
        "failed" | "disabled" | "rolled_back" | "no_match" | "irreversible" => "bad",
        "degraded" | "canary" | "ambiguous" | "several" | "awaiting_human" | "needs_confirmation"
        | "needs_input" => "warn",
        _ => "plain",
    }
}

pub fn badge(label: &str) -> Markup {
    html! { span.badge.(tone(label)) { (label.replace('_', " ")) } }
}

pub fn state(call: &Invocation) -> Markup {
    badge(&call.state().label())
}

/// Renders the parts of a sentence that are between backticks as code.
pub fn with_code(sentence: &str) -> Markup {
    html! { @for (index, part) in sentence.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub fn problem(problem: &Problem) -> Markup {
    html! { div.problem { b { (problem.code) } " " (problem.message) p.muted { "The caller is told: " (problem.fix) } } }
}

/// Renders a failed request. A router formats its message as `CODE | what happened | what to do`.
pub fn refusal(status: &Status) -> Markup {
    html! { div.problem role="alert" { @for part in status.message().splitn(3, " | ") { p { (part) } } } }
}

pub fn json(text: &str) -> Markup {
    let pretty =
        serde_json::from_str(text).map_or(text.into(), |value: serde_json::Value| format!("{value:#}"));
    html! { pre { (skillet_proto::visible_json(&pretty)) } }
}

pub fn timestamp(at: Option<prost_types::Timestamp>) -> Option<Timestamp> {
    Timestamp::new(at?.seconds, at?.nanos).ok()
}

pub fn time(at: Option<prost_types::Timestamp>) -> Markup {
    html! { @if let Some(at) = timestamp(at) { time datetime=(at) { (at.strftime("%Y-%m-%d %H:%M:%S UTC")) } } }
}

pub fn seconds(duration: Option<prost_types::Duration>) -> f64 {
    duration.map_or(0.0, |it| it.seconds as f64 + f64::from(it.nanos) / 1e9)
}

pub fn duration(seconds: f64) -> String {
    match seconds.abs() {
        ..0.01 => format!("{:.1} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// Links to the next page of a list, with the same filters.
pub fn next_page(filters: &[(&str, &str)], token: &str) -> Markup {
    let query = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(filters)
        .append_pair("page", token)
        .finish();
    html! { @if !token.is_empty() { p { a href={ "?" (query) } { "Next page" } } } }
}

/// Disables submitting with Enter, which presses a form's first button. A stray key must not release or pay anything.
pub fn no_default_button() -> Markup {
    html! { button hidden disabled {} }
}

pub fn skill_link(name: &str) -> Markup {
    html! { a href={ "/console/skills/" (name) } { (name) } }
}

pub fn call_link(call: &Invocation) -> Markup {
    html! { a href={ "/console/calls/" (call.invocation_id) } { (call.skill) } " " span.muted { (call.version) } }
}

pub fn key_url(skill: &str, key: &str) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    format!("/console/keys?{}", query.append_pair("skill", skill).append_pair("key", key).finish())
}

/// A call's business keys, as rows of a description list.
pub fn once_keys(call: &Invocation, rights: Rights) -> Markup {
    html! {
        @for once in &call.once_keys {
            dt { "Once for" }
            dd { @if rights.keys { a href=(key_url(&once.skill, &once.key)) { code { (once.key) } } } @else { code { (once.key) } } @if once.kept { " (kept)" } }
        }
    }
}

pub fn sign_in_form(return_to: &str, failure: Option<&Status>) -> Markup {
    html! {
        form.card.narrow method="post" action="/console/sign-in" {
            h1 { "Sign in" }
            @if let Some(status) = failure { (refusal(status)) }
            input type="hidden" name="wanted" value=(return_to);
            label { "Token" input type="password" name="token" required autofocus; }
            p.muted { "The one that you use with the command line. An operator makes it with " code { "skillet token" } "." }
            div.row { button.primary { "Sign in" } }
        }
    }
}

/// A call's caller, and the end user for whom it acted.
pub fn caller(call: &Invocation) -> Markup {
    html! { (call.caller) @if !call.subject.is_empty() { span.muted { " for " } (call.subject) } }
}

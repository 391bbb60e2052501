//! Routes a request, and draws why each candidate won or lost.

use axum::{
    Form,
    extract::Path,
    response::{IntoResponse, Redirect, Response},
};
use maud::{Markup, html};
use serde::Deserialize;
use skillet_proto::v1::{Candidate, Decision, GetRouteRequest, RouteRequest, RouteResponse, Signals};

use crate::{
    chart::bar,
    layout::Section,
    visitor::{Visitor, http_status},
    widgets::{self, badge, skill_link},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RouteForm {
    query: String,
    session: String,
    /// A comma-separated list.
    domains: String,
}

pub async fn blank(visitor: Visitor) -> Response {
    let hint = html! { div.empty { "Type what a user might ask, in English or Chinese. Nothing is run." } };
    visitor.page(Section::Playground, "Playground", Ok(with_form(&RouteForm::default(), hint)))
}

pub async fn route(visitor: Visitor, Form(form): Form<RouteForm>) -> Response {
    let domains = form.domains.split(',').map(str::trim).filter(|domain| !domain.is_empty());
    let request = RouteRequest {
        query: form.query.clone(),
        domains: domains.map(Into::into).collect(),
        session_id: form.session.clone(),
        ..Default::default()
    };
    let status = match visitor.send(request).await {
        Ok(routed) if routed.route_id.is_empty() => tonic::Status::unavailable("NATS is not answering."),
        Ok(routed) => return Redirect::to(&format!("/console/routes/{}", routed.route_id)).into_response(),
        Err(status) if status.code() == tonic::Code::Unauthenticated => {
            return visitor.page(Section::Playground, "Playground", Err(status));
        }
        Err(status) => status,
    };
    let content = with_form(&form, widgets::refusal(&status));
    (http_status(&status), visitor.page(Section::Playground, "Playground", Ok(content))).into_response()
}

pub async fn show(visitor: Visitor, Path(route_id): Path<String>) -> Response {
    let stored = visitor.send(GetRouteRequest { route_id, subject: None }).await;
    let shown = stored.map(|stored| {
        let form = RouteForm { query: stored.query, session: stored.session_id, domains: stored.domains.join(", ") };
        let below = html! {
            p.muted {
                "Decided at " (widgets::time(stored.routed_at))
                @if !stored.subject.is_empty() { ", for the subject " b { (stored.subject) } }
                @if !form.domains.is_empty() { ", restricted to the domain" @if stored.domains.len() > 1 { "s" } " " b { (form.domains) } }
                "."
            }
            (decision(&stored.routing.unwrap_or_default()))
        };
        with_form(&form, below)
    });
    visitor.page(Section::Playground, "Playground", shown)
}

fn with_form(form: &RouteForm, below: Markup) -> Markup {
    html! {
        h1 { "Routing playground" }
        form.row method="post" action="/console/routes" {
            input.query name="query" placeholder="Request" aria-label="Request" required autofocus[form.query.is_empty()] value=(form.query);
            input name="session" placeholder="Session, for a canary" aria-label="Session" value=(form.session);
            input name="domains" placeholder="Only these domains" aria-label="Domains" value=(form.domains);
            button.primary { "Route" }
        }
        (below)
    }
}

fn decision(routed: &RouteResponse) -> Markup {
    let best = routed.candidates.first().and_then(|first| first.signals).unwrap_or_default();
    let is_chosen = |rank: usize, name: &str| {
        (rank == 0 && routed.decision() == Decision::Match)
            || routed.intents.iter().any(|intent| intent.skill == name)
    };
    html! {
        p { (badge(&routed.decision().label())) " " (widgets::with_code(&routed.reason)) " " span.muted { "Confidence " (percent(routed.confidence)) "." } }
        @if !routed.question.is_empty() { p { "It would ask: " (routed.question) } }
        @for intent in &routed.intents { p { "“" (intent.text) "” → " (skill_link(&intent.skill)) } }
        @for rewrite in &routed.rewrites {
            p.muted { "“" (rewrite.from) @if rewrite.to.is_empty() { "” was set aside." } @else { "” was read as “" (rewrite.to) "”." } }
        }
        @if !routed.keyword_only_reason.is_empty() { p.muted { "By keyword only: " (routed.keyword_only_reason) "." } }
        @if !routed.llm_fallback_reason.is_empty() { p.muted { "Without the LLM: " (routed.llm_fallback_reason) "." } }
        @for (rank, it) in routed.candidates.iter().enumerate() {
            (candidate(it, is_chosen(rank, &it.name), (rank > 0).then_some(&best)))
        }
        @if routed.candidates.len() > 1 { p.muted { "The last column is the difference from the first candidate." } }
    }
}

fn candidate(candidate: &Candidate, is_chosen: bool, best: Option<&Signals>) -> Markup {
    let own = labelled(&candidate.signals.unwrap_or_default());
    let tone = if is_chosen { "good" } else { "plain" };
    let best = best.map(labelled);
    html! {
        section.card.candidate {
            div {
                h3 { (skill_link(&candidate.name)) " " span.muted { (candidate.version) " · " (percent(candidate.score)) } @if is_chosen { " " span.badge.good { "chosen" } } }
                (bar(0.0, candidate.score.into(), tone))
                p.muted { (candidate.why) }
            }
            div.signals {
                @for (index, (name, value)) in own.into_iter().enumerate() {
                    @let is_penalty = name == "penalty";
                    @if let Some(value) = value.filter(|value| !is_penalty || *value > 0.0) {
                        @let gap = best.and_then(|best| best[index].1).map(|other| value - other).filter(|gap| gap.abs() >= 0.005);
                        span { (name) }
                        (bar(0.0, value.into(), if is_penalty { "bad" } else { tone }))
                        span.number { (format!("{value:.2}")) }
                        @if let Some(gap) = gap {
                            span.number.(if (gap > 0.0) == is_penalty { "bad" } else { "good" }) { (format!("{gap:+.2}")) }
                        } @else { span {} }
                    }
                }
            }
        }
    }
}

fn labelled(signals: &Signals) -> [(&'static str, Option<f32>); 5] {
    [
        ("meaning", signals.meaning),
        ("keywords", Some(signals.keywords)),
        ("contrast", Some(signals.contrast)),
        ("domain", Some(signals.domain)),
        ("penalty", Some(signals.penalty)),
    ]
}

fn percent(share: f32) -> String {
    format!("{:.0}%", share * 100.0)
}

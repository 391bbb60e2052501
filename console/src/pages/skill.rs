//! One skill: its canary beside its live version, and its history.

use axum::{
    Form,
    extract::Path,
    response::{IntoResponse, Response},
};
use maud::{Markup, html};
use serde::Deserialize;
use skillet_proto::v1::{
    Action, DescribeRequest, Event, HistoryRequest, ReleaseRequest, Skill, Tally, Version, VersionStats,
};
use tonic::Status;

use crate::{
    chart::bar,
    counting::Counted,
    layout::Section,
    parts::{self, badge, json, seconds, span, time},
    visitor::{Visitor, http_status},
};

/// It names the version and the role that were shown, so a stale page does nothing.
#[derive(Deserialize)]
pub struct Order {
    action: String,
    version: String,
    role: String,
    reason: String,
    request_id: String,
}

pub async fn show(visitor: Visitor, Path(name): Path<String>) -> Response {
    page(&visitor, name, None).await
}

pub async fn release(visitor: Visitor, Path(name): Path<String>, Form(order): Form<Order>) -> Response {
    let request = ReleaseRequest {
        skill: format!("{name}@{}", order.version),
        action: Action::from_str_name(&order.action).unwrap_or_default().into(),
        reason: order.reason,
        expected_role: order.role,
        request_id: format!("{}/{}", order.request_id, order.action),
        ..Default::default()
    };
    match visitor.registry().release(request).await {
        Ok(_) => visitor.back(),
        Err(status) => (http_status(&status), page(&visitor, name, Some(&status)).await).into_response(),
    }
}

async fn page(visitor: &Visitor, name: String, refusal: Option<&Status>) -> Response {
    let (mut skills, mut registry) = (visitor.skills(), visitor.registry());
    let (described, counted, history) = tokio::join!(
        skills.describe(DescribeRequest { skill: name.clone(), ..Default::default() }),
        Counted::of(visitor, &name),
        registry.history(HistoryRequest { skill: name.clone(), ..Default::default() }),
    );
    // Those who may not release are refused the figures and the history.
    let history = history.ok().map(|it| it.into_inner().events);
    let shown = described.map(tonic::Response::into_inner).map(|described| {
        let (skill, versions) = (described.skill.unwrap_or_default(), described.versions);
        let serving = versions.iter().filter(|it| it.live).chain(versions.iter().filter(|it| it.canary.is_some()));
        let has_canary = versions.iter().any(|it| it.canary.is_some());
        html! {
            (about(&skill))
            @if let Some(status) = refusal { (parts::refusal(status)) }
            div.beside {
                @for version in serving {
                    @let is_releasable = history.is_some() && (version.canary.is_some() || (!has_canary && versions.len() > 1));
                    (card(version, counted.versions(), is_releasable))
                }
            }
            (counted.caveat(&skill.name))
            (past(&versions, history.as_deref()))
            details { summary { "Input schema" } (json(&skill.input_schema_json)) }
        }
    });
    visitor.page(Section::Skills, &name, shown)
}

fn about(skill: &Skill) -> Markup {
    html! {
        h1 { (skill.name) " " (badge(&skill.domain)) @if skill.effects != "none" { " " (badge(&skill.effects)) } }
        p { (skill.description) }
        p.muted { (skill.negative_description) }
        p { a href={ "/console/calls?skill=" (skill.name) } { "Its calls" } }
    }
}

fn card(version: &Version, stats: Option<&[VersionStats]>, is_releasable: bool) -> Markup {
    let calls = stats.map(|all| {
        all.iter()
            .find(|it| it.version == version.version)
            .and_then(|it| it.calls.clone())
            .unwrap_or_default()
    });
    html! {
        section.card {
            h3 { (version.version) " " (roles(version)) }
            p.muted {
                @if let Some(audience) = &version.canary {
                    (audience.percent) "% of sessions" @for caller in &audience.callers { ", and " (caller) }
                } @else { "Every call that no canary takes" }
            }
            @if let Some(calls) = &calls { (tally(calls)) }
            @if is_releasable {
                form.row method="post" {
                    input type="hidden" name="version" value=(version.version);
                    input type="hidden" name="role" value=(if version.live { "live" } else { "canary" });
                    input type="hidden" name="request_id" value=(uuid::Uuid::new_v4());
                    (parts::no_default_button())
                    input name="reason" placeholder="Reason, for the history" aria-label="Reason";
                    @if !version.live { button.primary name="action" value=(Action::Promote.as_str_name()) { "Promote" } }
                    button name="action" value=(Action::Rollback.as_str_name()) { "Roll back" }
                }
            }
        }
    }
}

fn tally(calls: &Tally) -> Markup {
    html! {
        dl {
            dt { "Calls" } dd { (calls.total) }
            @if let Some(rate) = calls.success_rate {
                // Rounded down, so that 100% means all.
                dt { "Succeeded" } dd { ((rate * 1000.0 + 1e-9).floor() / 10.0) "%" (bar(0.0, rate, "good")) }
                dt { "Latency" } dd { (span(seconds(calls.p50))) " median, " (span(seconds(calls.p95))) " p95" }
            }
            @for cause in calls.causes.iter().take(3) { dt { "Failed" } dd { (cause.count) " × " (cause.code) } }
        }
    }
}

fn roles(version: &Version) -> Markup {
    let roles =
        [(version.live, "live"), (version.canary.is_some(), "canary"), (version.disabled, "disabled")];
    html! { @for (_, role) in roles.iter().filter(|(has, _)| *has) { (badge(role)) " " } }
}

fn past(versions: &[Version], history: Option<&[Event]>) -> Markup {
    html! {
        h2 { "Versions" }
        table {
            tr { th { "Version" } th { "Published" } th { "Digest" } }
            @for version in versions.iter().rev() {
                tr { td { (version.version) " " (roles(version)) } td { (time(version.published_at)) } td { code { (version.digest.get(..12).unwrap_or_default()) } } }
            }
        }
        @if let Some(events) = history {
            h2 { "Latest events" }
            table {
                tr { th { "When" } th { "Who" } th { "What" } th { "Why" } }
                @for event in events {
                    tr { td { (time(event.at)) } td { (event.by) } td { (event.summary) } td { (event.reason) " " (event.why) " " span.muted { (event.impact) } } }
                }
            }
        }
    }
}

//! One skill: its canary beside its live version, and its history.

use axum::{extract::Path, response::Response};
use maud::{Markup, html};
use skillet_proto::v1::{
    Action, DescribeRequest, DescribeResponse, Event, HistoryRequest, Skill, Tally, Version, VersionStats,
};
use tonic::{Code, Status};

use crate::{
    chart::bar,
    layout::Section,
    stats::SkillStats,
    visitor::Visitor,
    widgets::{self, badge, duration, json, seconds, time},
};

/// The history and the buttons that only a visitor with the right to release sees.
struct Releases<'a> {
    skill: &'a str,
    revision: u64,
    events: &'a [Event],
}

pub async fn show(visitor: Visitor, Path(name): Path<String>) -> Response {
    page(&visitor, name, None).await
}

pub(super) async fn page(visitor: &Visitor, name: String, refusal: Option<&Status>) -> Response {
    let (described, stats, history) = tokio::join!(
        visitor.send(DescribeRequest { skill: name.clone(), ..Default::default() }),
        SkillStats::load(visitor, &name),
        visitor.send(HistoryRequest { skill: name.clone(), allow_stale: true, ..Default::default() }),
    );
    let shown = described.map(|described| {
        let DescribeResponse { skill, versions, revision, .. } = described;
        let skill = skill.unwrap_or_default();
        let releases = history.as_ref().ok().map(|it| Releases { skill: &skill.name, revision, events: &it.events });
        let serving = versions.iter().filter(|it| it.live).chain(versions.iter().filter(|it| it.canary.is_some()));
        html! {
            (about(&skill))
            @if let Some(status) = refusal { (widgets::refusal(status)) }
            div.beside {
                @for version in serving { (card(version, &versions, stats.versions(), releases.as_ref())) }
            }
            @match &history {
                Ok(history) if history.stale => div.problem role="alert" {
                    "NATS is not answering, so there are no figures. This is the skill as the router last saw it, and a release can only be stored once NATS is back."
                },
                Ok(_) => (stats.caveat(&skill.name)),
                // A visitor who may not release is refused the statistics and the history, which is no error.
                Err(status) if status.code() == Code::PermissionDenied => {},
                Err(status) => (widgets::refusal(status)),
            }
            (history_tables(&versions, releases.as_ref()))
            details { summary { "Input schema" } (json(&skill.input_schema_json)) }
        }
    });
    visitor.page(Section::Skills, &name, shown)
}

impl Releases<'_> {
    /// The button leads to the review page, and changes nothing by itself.
    fn button(&self, action: Action, version: &Version, label: &str) -> Markup {
        let role = if version.live { "live" } else { version.canary.as_ref().map_or("", |_| "canary") };
        html! {
            form action={ "/console/skills/" (self.skill) "/release" } {
                input type="hidden" name="action" value=(action.as_str_name());
                input type="hidden" name="version" value=(version.version);
                input type="hidden" name="role" value=(role);
                input type="hidden" name="revision" value=(self.revision);
                button { (label) "…" }
            }
        }
    }

    fn promote(&self, version: &Version) -> Markup {
        self.button(Action::Promote, version, &format!("Promote {}", version.version))
    }
}

fn about(skill: &Skill) -> Markup {
    html! {
        h1 { (skill.name) " " (badge(&skill.domain)) @if skill.effects != "none" { " " (badge(&skill.effects)) } }
        p { (skill.description) }
        p.muted { (skill.negative_description) }
        p { a href={ "/console/calls?skill=" (skill.name) } { "Its calls" } }
    }
}

fn card(
    version: &Version,
    all: &[Version],
    stats: Option<&[VersionStats]>,
    releases: Option<&Releases>,
) -> Markup {
    let live = all.iter().find(|it| it.live).filter(|_| !version.live);
    let has_canary = all.iter().any(|it| it.canary.is_some());
    let target = all.iter().find(|it| it.rollback_target).filter(|_| !has_canary);
    let calls = stats.map(|all| {
        all.iter()
            .find(|it| it.version == version.version)
            .and_then(|it| it.calls.clone())
            .unwrap_or_default()
    });
    html! {
        section.card {
            h3 { (version.version) " " (roles(version)) }
            @if let Some(live) = live { p { (risks(version, live, releases.map_or(&[], |it| it.events))) } }
            p.muted {
                @if let Some(audience) = &version.canary {
                    (audience.percent) "% of sessions" @for caller in &audience.callers { ", and " (caller) }
                } @else { "Every call that no canary takes" }
            }
            @if let Some(calls) = &calls { (call_stats(calls)) }
            @if let Some(releases) = releases {
                div.row {
                    @if !version.live {
                        (releases.promote(version))
                        (releases.button(Action::Rollback, version, &format!("Withdraw {}", version.version)))
                    } @else if let Some(target) = target {
                        (releases.button(Action::Rollback, version, &format!("Roll {} back to {}", version.version, target.version)))
                    }
                }
            }
        }
    }
}

fn call_stats(calls: &Tally) -> Markup {
    html! {
        dl {
            dt { "Calls" } dd { (calls.total) }
            @if let Some(rate) = calls.success_rate {
                // The rate is rounded down, so that 100% means every call.
                dt { "Succeeded" } dd { ((rate * 1000.0 + 1e-9).floor() / 10.0) "%" (bar(0.0, rate, "good")) }
                dt { "Latency" } dd { (duration(seconds(calls.p50))) " median, " (duration(seconds(calls.p95))) " p95" }
            }
            @for cause in calls.causes.iter().take(3) { dt { "Failed" } dd { (cause.count) " × " (cause.code) } }
        }
    }
}

pub(super) fn roles(version: &Version) -> Markup {
    let roles = [
        (version.live, "live"),
        (version.canary.is_some(), "canary"),
        (version.disabled, "disabled"),
        (version.rolled_back, "rolled_back"),
    ];
    html! { @for (_, role) in roles.iter().filter(|(has, _)| *has) { (badge(role)) " " } }
}

/// Shows how a version's effects and confirmation differ from the live version's, and which gates were overridden for it.
pub(super) fn risks(version: &Version, live: &Version, events: &[Event]) -> Markup {
    let own = events.iter().filter(|event| event.version == version.version);
    html! {
        @if version.effects != live.effects {
            span.badge.bad { "effects: " (live.effects) " → " (version.effects) } " "
        }
        @if version.confirm != live.confirm {
            span.badge.warn { "confirm: " (live.confirm) " → " (version.confirm) } " "
        }
        @for gate in own.flat_map(|event| &event.overrides) { span.badge.bad { "overrode " (gate.name) } " " }
    }
}

fn history_tables(versions: &[Version], releases: Option<&Releases>) -> Markup {
    html! {
        h2 { "Versions" }
        table {
            tr { th { "Version" } th { "Published" } th { "Digest" } }
            @for version in versions.iter().rev() {
                @let is_idle = !version.live && version.canary.is_none() && !version.disabled;
                tr {
                    td { (version.version) " " (roles(version)) @if let Some(releases) = releases.filter(|_| is_idle) { (releases.promote(version)) } }
                    td { (time(version.published_at)) }
                    td { code { (version.digest.get(..12).unwrap_or_default()) } }
                }
            }
        }
        @if let Some(releases) = releases {
            h2 { "Latest events" }
            table {
                tr { th { "When" } th { "Who" } th { "What" } th { "Why" } }
                @for event in releases.events {
                    tr { td { (time(event.at)) } td { (event.by) } td { (event.summary) @for gate in &event.overrides { " " span.badge.bad { "overrode " (gate.name) } } } td { (event.reason) " " (event.why) " " span.muted { (event.impact) } } }
                }
            }
        }
    }
}

//! Converts publishes, releases and their history to and from `skillet.v1` messages.

use skillet_engine::Pin;
use skillet_proto::v1;
use skillet_registry::{Audience, Change, Commit, Event, GateResult, History, Override, Release, Rollout};
use skillet_skill::Problem;

use super::wire::{self, given, text, timestamp};
use crate::{
    problems::invalid,
    registry::{
        AskedAudience, ChangeOptions, Diff, Intent, PublishOptions, Published, ReleaseRequest, Released,
    },
};

pub(crate) fn publish_options(options: v1::PublishOptions) -> Result<PublishOptions, Problem> {
    let v1::PublishOptions { canary, promote, commit, overrides, reason, dry_run } = options;
    let rollout = match canary {
        Some(_) if promote => return Err(invalid("`canary` and `promote` are both set.", "Keep one.")),
        None if promote => Rollout::Live,
        Some(asked) => Rollout::Canary(Audience::new(asked.percent, asked.callers)?),
        None => Rollout::Canary(Audience::default()),
    };
    let commit = commit.map(|v1::Commit { id, dirty }| Commit { id, dirty });
    Ok(PublishOptions { rollout, commit, change: ChangeOptions { overrides, reason, dry_run } })
}

pub(crate) fn request(request: v1::ReleaseRequest) -> ReleaseRequest {
    let v1::ReleaseRequest { skill, action, keep_percent, keep_callers, overrides, reason, .. } = request;
    let audience =
        request.audience.map(|v1::Audience { percent, callers }| AskedAudience { percent, callers });
    ReleaseRequest {
        intent: Intent { skill, action, audience, keep_percent, keep_callers },
        request_id: given(request.request_id),
        expected_role: given(request.expected_role),
        expected_revision: request.expected_revision,
        change: ChangeOptions { overrides, reason, dry_run: request.dry_run },
    }
}

pub(crate) fn released(released: Released) -> v1::ReleaseResponse {
    v1::ReleaseResponse {
        name: released.skill.to_string(),
        event: released.event.as_ref().map(event),
        versions: versions(&released.history),
        displaced_canary: displaced_canary(&released.history, released.is_stored),
        advice: released.advice.unwrap_or_default(),
    }
}

pub(crate) fn published(published: Published) -> v1::PublishResponse {
    let Published { pin, created, refusal, gates, overrides, history, missing_settings } = published;
    let gate = |result: GateResult| v1::Gate {
        name: result.gate.name.into(),
        overridden: result.has_failed() && overrides.covers(result.gate),
        fix: if result.has_failed() { result.gate.fix.into() } else { String::new() },
        findings: result.findings,
        note: result.note,
    };
    v1::PublishResponse {
        name: pin.name.to_string(),
        version: Some(version(&history, &pin)),
        created,
        displaced_canary: displaced_canary(&history, created),
        problem: refusal.map(wire::problem),
        missing_settings: missing_settings.iter().map(ToString::to_string).collect(),
        gates: gates.into_iter().map(gate).collect(),
    }
}

pub(crate) fn versions(history: &History) -> Vec<v1::Version> {
    history.versions.values().map(|published| version(history, &published.pin)).collect()
}

/// Names the canary that the latest event displaced, but only to the request that stored that event.
fn displaced_canary(history: &History, is_stored: bool) -> String {
    text(history.displaced_canary.as_ref().filter(|_| is_stored))
}

pub(crate) fn event(event: &Event) -> v1::Event {
    let overridden = |Override { gate: name, findings }| v1::Gate {
        name,
        findings,
        overridden: true,
        ..Default::default()
    };
    let (action, summary) = match &event.change {
        Change::Published(release) => {
            ("publish", format!("published {}@{}, {}", release.pin.name, release.pin.version, role(release)))
        }
        Change::Canary { skill, version, audience } => {
            ("canary", format!("made {skill}@{version} the canary for {audience}"))
        }
        Change::Promoted { skill, version, .. } => ("promote", format!("promoted {skill}@{version}")),
        Change::RolledBack { skill, from, to } => ("rollback", format!("rolled {skill}@{from} back to {to}")),
        Change::Disabled(target) => ("disable", format!("disabled {target}")),
        Change::Enabled(target) => ("enable", format!("enabled {target}")),
        Change::GoldenSet { requests, .. } => {
            ("golden_set", format!("set the golden set, of {requests} requests"))
        }
    };
    let release = if let Change::Published(release) = &event.change { Some(release) } else { None };
    v1::Event {
        at: Some(timestamp(event.at)),
        by: event.by.clone(),
        action: action.into(),
        skill: text(event.change.skill()),
        version: text(event.change.version()),
        reason: event.reason.clone().unwrap_or_default(),
        summary,
        overrides: event.overrides().iter().cloned().map(overridden).collect(),
        why: release.and_then(|it| it.why.clone()).unwrap_or_default(),
        impact: release.and_then(|it| it.impact.clone()).unwrap_or_default(),
        commit: release.and_then(|it| it.commit.clone()).map(|Commit { id, dirty }| v1::Commit { id, dirty }),
    }
}

pub(crate) fn diff(diff: Diff) -> v1::DiffResponse {
    let fields = diff.fields.into_iter().map(|field| v1::FieldChange {
        path: field.path,
        before_json: text(field.before),
        after_json: text(field.after),
    });
    let files = diff.files.into_iter().map(|file| v1::FileChange {
        path: file.path,
        before_bytes: file.before.map(|file| file.bytes),
        after_bytes: file.after.map(|file| file.bytes),
        patch: file.patch,
    });
    v1::DiffResponse {
        from: diff.from.to_string(),
        to: diff.to.to_string(),
        fields: fields.collect(),
        files: files.collect(),
        breaks: diff.breaks,
    }
}

fn role(release: &Release) -> String {
    match &release.canary {
        _ if release.live => "live".into(),
        Some(audience) => format!("the canary for {audience}"),
        None => "serving only those who name it".into(),
    }
}

fn version(history: &History, pin: &Pin) -> v1::Version {
    let canary = history.canary.as_ref().filter(|canary| canary.version == pin.version);
    v1::Version {
        version: pin.version.to_string(),
        digest: pin.package.digest().to_string(),
        published_at: history.versions.get(&pin.version).map(|published| timestamp(published.published_at)),
        live: history.live.as_ref() == Some(&pin.version),
        canary: canary.map(|canary| v1::Audience {
            percent: canary.audience.percent(),
            callers: canary.audience.callers.iter().cloned().collect(),
        }),
        disabled: history.is_disabled(&pin.version),
        rolled_back: history.rolled_back.contains(&pin.version),
        rollback_target: history.rollback_target() == Some(&pin.version),
        effects: pin.effects.as_str().into(),
        confirm: pin.confirm.as_str().into(),
    }
}

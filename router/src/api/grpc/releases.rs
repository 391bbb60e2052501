//! Publishing, releasing and their history, as `skillet.v1` messages.

use std::sync::Arc;

use skillet_proto::v1;
use skillet_skill::{Digest, Problem, SkillRef, limits};
use skillet_store::{Audience, Change, Commit, Event, Override};

use super::wire::{given, timestamp};
use crate::{
    Checked, Gate, Rollout,
    access::{Caller, Role, SkillScope},
    calls::accept::check_id,
    registry::diff::Diff,
    registry::gates::Waiver,
    registry::publish::Terms,
    registry::release::{Action, NOTE_CHARS, Order},
    router::invalid,
};

const USUAL_BASIS_POINTS: u16 = 500;
const MOST_CALLERS: usize = 100;

pub(super) fn terms(
    by: Arc<Caller>,
    options: v1::PublishOptions,
) -> Result<(Terms, Option<Commit>), Problem> {
    let rollout = match options.canary {
        Some(_) if options.promote => {
            return Err(invalid("`canary` and `promote` are both set.", "Keep one."));
        }
        None if options.promote => Rollout::Live,
        canary => Rollout::Canary(audience(canary)?),
    };
    let commit =
        options.commit.map(|v1::Commit { id, dirty }| check_id("commit", &id).map(|()| Commit { id, dirty }));
    let waiver = waiver(&by, &options.overrides, options.reason)?;
    Ok((Terms { by, rollout, waiver, dry_run: options.dry_run }, commit.transpose()?))
}

pub(super) fn order(
    by: Arc<Caller>,
    target: SkillRef,
    request: v1::ReleaseRequest,
) -> Result<Order, Problem> {
    check_id("request_id", &request.request_id)?;
    let asked = v1::ReleaseRequest {
        skill: target.to_string(),
        action: request.action,
        audience: request.audience.clone(),
        keep_percent: request.keep_percent,
        keep_callers: request.keep_callers,
        ..Default::default()
    };
    let action = match request.action() {
        v1::Action::Canary => Action::Canary {
            keep_share: request.keep_percent || request.audience.is_none(),
            keep_callers: request.keep_callers || request.audience.is_none(),
            audience: audience(request.audience)?,
        },
        v1::Action::Promote => Action::Promote,
        v1::Action::Rollback => Action::Rollback,
        v1::Action::Disable => Action::Disable,
        v1::Action::Enable => Action::Enable,
        v1::Action::Unspecified => return Err(invalid("No action is named.", "Set `action`.")),
    };
    let waiver = waiver(&by, &request.overrides, request.reason)?;
    Ok(Order {
        expected_role: given(request.expected_role),
        expected_revision: request.expected_revision,
        dry_run: request.dry_run,
        fingerprint: Digest::of(&prost::Message::encode_to_vec(&asked)),
        by,
        request_id: given(request.request_id),
        target,
        action,
        waiver,
    })
}

/// A gate that whoever it stops can lift protects nobody else.
fn waiver(by: &Caller, overrides: &[String], why: String) -> Result<Waiver, Problem> {
    if !overrides.is_empty() {
        by.need(&[Role::Operator], "override a gate")?;
    }
    Waiver::new(overrides, reason(why)?)
}

pub(super) fn reason(text: String) -> Result<Option<String>, Problem> {
    if text.chars().count() > NOTE_CHARS {
        return Err(invalid(format!("The reason is over {NOTE_CHARS} characters."), "Say it in fewer."));
    }
    Ok(given(text.trim().into()))
}

fn audience(asked: Option<v1::Audience>) -> Result<Audience, Problem> {
    let Some(v1::Audience { percent, callers }) = asked else {
        return Ok(Audience { basis_points: USUAL_BASIS_POINTS, callers: Default::default() });
    };
    if percent != 0.0 && !(0.01..=100.0).contains(&percent) {
        return Err(invalid(
            format!("A canary cannot have {percent}% of sessions."),
            "Use 0, or from 0.01 to 100.",
        ));
    }
    if callers.len() > MOST_CALLERS
        || callers.iter().any(|caller| caller.is_empty() || caller.len() > limits::ID_BYTES)
    {
        let fix = format!("Name up to {MOST_CALLERS}, each in 1 to {} bytes.", limits::ID_BYTES);
        return Err(invalid("The canary's callers cannot be used.", &fix));
    }
    Ok(Audience { basis_points: (percent * 100.0).round() as u16, callers: callers.into_iter().collect() })
}

pub(super) fn gate(Checked { gate, findings, note }: Checked, waiver: &Waiver) -> v1::Gate {
    let fix = if findings.is_empty() { "" } else { gate.fix() };
    v1::Gate {
        name: gate.as_str().into(),
        overridden: !findings.is_empty() && waiver.covers(gate),
        findings,
        note,
        fix: fix.into(),
    }
}

pub(super) fn event(event: &Event, reach: &SkillScope) -> v1::Event {
    // The findings were worded for the operator who overrode them, and these can name and quote any skill.
    let is_withheld = |gate: &str| {
        !matches!(reach, SkillScope::All)
            && matches!(gate.parse(), Ok(Gate::Duplicate | Gate::Routing | Gate::Composition))
    };
    let overridden = |overrides: &[Override]| {
        let gate = |Override { gate, findings }| v1::Gate {
            findings: if is_withheld(&gate) {
                vec!["only a caller with every skill may read these".into()]
            } else {
                findings
            },
            name: gate,
            overridden: true,
            ..Default::default()
        };
        overrides.iter().cloned().map(gate).collect()
    };
    let told = |action: &str, version: Option<&semver::Version>, summary: String| v1::Event {
        at: Some(timestamp(event.at)),
        by: event.by.clone(),
        action: action.into(),
        skill: event.change.skill().map(ToString::to_string).unwrap_or_default(),
        version: version.map(ToString::to_string).unwrap_or_default(),
        reason: event.reason.clone().unwrap_or_default(),
        summary,
        overrides: overridden(&event.overrides),
        ..Default::default()
    };
    match &event.change {
        Change::Published(release) => {
            let (name, version) = (&release.pin.name, &release.pin.version);
            let how = match &release.canary {
                _ if release.live => "live".into(),
                Some(audience) => format!("the canary for {audience}"),
                None => "serving only those who name it".into(),
            };
            v1::Event {
                why: release.why.clone().unwrap_or_default(),
                impact: release.impact.clone().unwrap_or_default(),
                commit: release.commit.clone().map(|Commit { id, dirty }| v1::Commit { id, dirty }),
                overrides: overridden(&release.overrides),
                ..told("publish", Some(version), format!("published {name}@{version}, {how}"))
            }
        }
        Change::Canary { skill, version, audience } => {
            told("canary", Some(version), format!("made {skill}@{version} the canary for {audience}"))
        }
        Change::Promoted { skill, version, overrides } => v1::Event {
            overrides: overridden(overrides),
            ..told("promote", Some(version), format!("promoted {skill}@{version}"))
        },
        Change::RolledBack { skill, from, to } => {
            told("rollback", Some(from), format!("rolled {skill}@{from} back to {to}"))
        }
        Change::Disabled(target) => told("disable", target.version.as_ref(), format!("disabled {target}")),
        Change::Enabled(target) => told("enable", target.version.as_ref(), format!("enabled {target}")),
        Change::GoldenSet { requests, .. } => {
            told("golden_set", None, format!("set the golden set, of {requests} requests"))
        }
    }
}

pub(super) fn diff(diff: Diff) -> v1::DiffResponse {
    let json = |value: Option<serde_json::Value>| value.map(|value| value.to_string()).unwrap_or_default();
    let fields = diff.fields.into_iter().map(|(path, before, after)| v1::FieldChange {
        path,
        before_json: json(before),
        after_json: json(after),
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

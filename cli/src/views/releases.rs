//! Publishes, releases, the history and differences between versions.

use itertools::{Itertools, chain};
use serde_json::{Value, json};
use skillet_proto::v1::{
    Commit, DiffResponse, Event, Gate, PublishOptions, PublishResponse, ReleaseResponse,
};
use skillet_skill::text::{clip, size};

use super::{
    format::{array, clock, embedded, optional, problem, time},
    skills::{version, with_role},
};
use crate::report::{Exit, Report};

pub fn published(responses: &[PublishResponse], options: &PublishOptions, unsent: usize) -> Report {
    let with_notes = options.dry_run || responses.len() == 1;
    let text = |response| publish_lines(response, options, with_notes);
    let (refused, stored): (Vec<_>, Vec<_>) = responses.iter().partition(|it| it.problem.is_some());
    let unsent = (unsent > 0).then(|| format!("{unsent} more were not sent."));
    let lines = stored.into_iter().flat_map(text).chain(unsent).join("\n");
    let mut report = Report::done(json!({"skills": array(responses, publish_json)}), lines);
    if let Some(first) = refused.first() {
        report.json["problem"] = problem(first.problem.as_ref());
        report.exit = Exit::Failed;
    }
    report.with_stderr(refused.into_iter().flat_map(text).join("\n"))
}

fn publish_json(response: &PublishResponse) -> Value {
    let mut fields = version(&response.version.clone().unwrap_or_default());
    fields["name"] = response.name.clone().into();
    fields["displaced_canary"] = optional(&response.displaced_canary).into();
    fields["missing_settings"] = response.missing_settings.clone().into();
    fields["created"] = response.created.into();
    fields["gates"] = array(&response.gates, gate);
    fields["problem"] = problem(response.problem.as_ref());
    fields
}

/// `with_notes` also shows the gates that passed with a note.
fn publish_lines(response: &PublishResponse, options: &PublishOptions, with_notes: bool) -> Vec<String> {
    let PublishResponse { name, created, gates, .. } = response;
    let stored = response.version.clone().unwrap_or_default();
    let verb = match response.problem {
        Some(_) => "refused",
        None if *created => "published",
        None if stored.published_at.is_none() => "would publish",
        None => "unchanged",
    };
    let mut lines = vec![format!("{verb}  {name}@{}", with_role(&stored))];
    let shown = gates.iter().filter(|it| !it.findings.is_empty() || (with_notes && !it.note.is_empty()));
    lines.extend(shown.flat_map(gate_lines));
    let is_held_back = gates.iter().all(|gate| gate.findings.is_empty() || gate.overridden);
    if let Some(problem) = response.problem.as_ref().filter(|_| is_held_back) {
        lines.push(format!("  {}", problem.message));
    } else if response.problem.is_some() {
        let failed = gates.iter().filter(|gate| !gate.findings.is_empty()).map(|gate| &gate.name).join(",");
        lines.push(format!("To publish it all the same: --override {failed} --reason TEXT"));
    } else if *created && stored.canary.is_some() {
        lines.push(format!("  Watch it with `skillet stats {name}`, then `skillet promote {name}`."));
    } else if stored.published_at.is_some() && !stored.live {
        let target = format!("{name}@{}", stored.version);
        if *created {
            lines.push("  A higher version serves, so only calls that name this one get it.".into());
        }
        lines.extend(options.promote.then(|| format!("  To make it live: skillet promote {target}")));
        let as_canary = options.canary.is_some();
        lines.extend(as_canary.then(|| format!("  To choose who gets it: skillet canary {target}")));
    }
    lines.extend(displaced(&response.displaced_canary));
    lines.extend(response.missing_settings.iter().map(|name| {
        format!("  warning: {name} has no value, so calls are refused. Run: skillet settings set {name} JSON --reason TEXT")
    }));
    lines
}

fn displaced(canary: &str) -> Option<String> {
    optional(canary).map(|version| format!("  {version} is no longer the canary."))
}

fn gate(gate: &Gate) -> Value {
    json!({"name": gate.name, "findings": gate.findings, "overridden": gate.overridden, "note": optional(&gate.note), "fix": optional(&gate.fix)})
}

fn gate_lines(gate: &Gate) -> Vec<String> {
    if gate.findings.is_empty() {
        return vec![format!("  passed {}: {}", gate.name, gate.note)];
    }
    let heading = format!("  {} {}:", if gate.overridden { "overrode" } else { "stopped by" }, gate.name);
    let fix = optional(&gate.fix).filter(|_| !gate.overridden).map(|fix| format!("    fix: {fix}"));
    let findings = gate.findings.iter().map(|finding| format!("    {finding}"));
    chain!([heading], findings, fix).collect()
}

pub fn released(response: &ReleaseResponse) -> Report {
    let ReleaseResponse { name, event: change, versions, displaced_canary, advice } = response;
    let notable = versions.iter().filter(|it| it.live || it.canary.is_some() || it.disabled);
    let mut lines = vec![change.as_ref().map_or("unchanged", |event| &event.summary).to_owned()];
    lines.extend(notable.map(|version| format!("  {}", with_role(version))));
    lines.extend(displaced(displaced_canary));
    lines.extend(optional(advice).map(String::from));
    if change.is_none() && advice.is_empty() && !versions.iter().any(|it| it.live && it.disabled) {
        let stopped = versions.iter().rfind(|it| it.disabled).map(|it| format!("{name}@{}", it.version));
        lines.extend(stopped.map(|one| format!("One version is enabled by its name: skillet enable {one}")));
    }
    let json = json!({
        "name": name,
        "event": change.as_ref().map(event),
        "versions": array(versions, version),
        "displaced_canary": optional(displaced_canary),
        "advice": optional(advice),
    });
    Report::done(json, lines.join("\n"))
}

pub fn history(events: &[Event], more: bool) -> Report {
    let mut lines = Vec::new();
    for event in events {
        lines.push(format!("{}  {}  {}", clock(event.at), event.by, event.summary));
        let Commit { id, dirty } = event.commit.clone().unwrap_or_default();
        let commit = if dirty { id + ", with uncommitted changes" } else { id };
        let Event { reason, why, impact, .. } = event;
        let notes = [("reason", reason), ("why", why), ("impact", impact), ("commit", &commit)];
        let notes = notes.iter().filter_map(|(label, note)| Some(format!("  {label}: {}", optional(note)?)));
        let overrides = event.overrides.iter().flat_map(gate_lines);
        // Every line of a note is indented, so that a note cannot be made to look like an event.
        lines.extend(notes.chain(overrides).map(|line| line.replace('\n', "\n    ")));
    }
    lines.extend(events.is_empty().then(|| "Nothing has been published.".into()));
    lines.extend(more.then(|| "There is more; raise --limit.".into()));
    Report::done(json!({"events": array(events, event), "more": more}), lines.join("\n"))
}

fn event(event: &Event) -> Value {
    json!({
        "at": time(event.at),
        "by": event.by,
        "action": event.action,
        "skill": optional(&event.skill),
        "version": optional(&event.version),
        "summary": event.summary,
        "reason": optional(&event.reason),
        "why": optional(&event.why),
        "impact": optional(&event.impact),
        "commit": event.commit.as_ref().map(|commit| json!({"id": commit.id, "dirty": commit.dirty})),
        "overrides": array(&event.overrides, |gate| json!({"gate": gate.name, "findings": gate.findings})),
    })
}

pub fn diff(diff: &DiffResponse) -> Report {
    let mut lines = vec![format!("from {} to {}", diff.from, diff.to)];
    for field in &diff.fields {
        lines.push(field.path.clone());
        lines.extend(optional(&field.before_json).map(|json| format!("  - {}", clip(json, 2000))));
        lines.extend(optional(&field.after_json).map(|json| format!("  + {}", clip(json, 2000))));
    }
    for file in &diff.files {
        let change = match (file.before_bytes, file.after_bytes) {
            (Some(before), Some(after)) => format!("changed, from {} to {}", size(before), size(after)),
            (None, _) => "added".into(),
            (_, None) => "removed".into(),
        };
        lines.push(format!("{}: {change}", file.path));
        lines.extend(file.patch.lines().map(|line| format!("  {line}")));
    }
    lines.extend(diff.breaks.iter().map(|what| format!("breaks callers: {what}")));
    let json = json!({
        "from": diff.from,
        "to": diff.to,
        "fields": array(&diff.fields, |field| json!({"path": field.path, "before": embedded(&field.before_json), "after": embedded(&field.after_json)})),
        "files": array(&diff.files, |file| json!({"path": file.path, "before_bytes": file.before_bytes, "after_bytes": file.after_bytes, "patch": optional(&file.patch)})),
        "breaks": diff.breaks,
    });
    Report::done(json, lines.join("\n"))
}

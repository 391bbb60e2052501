//! Publishes, releases, the history and differences between versions.

use serde_json::{Value, json};
use skillet_proto::v1::{DiffResponse, Event, Gate, PublishOptions, PublishResponse, ReleaseResponse};
use skillet_skill::text::{clip, size};

use super::{
    format::{clock, embedded, optional, problem, time},
    skills::{version, with_role},
};
use crate::report::{Exit, Report};

pub fn published(responses: &[PublishResponse], options: &PublishOptions, unsent: usize) -> Report {
    let dry_run = options.dry_run;
    let mut skills = Vec::new();
    let mut lines = Vec::new();
    let mut refusals = Vec::new();
    for response in responses {
        let stored = response.version.clone().unwrap_or_default();
        let mut fields = version(&stored);
        fields["name"] = response.name.clone().into();
        fields["displaced_canary"] = optional(&response.displaced_canary).into();
        fields["created"] = response.created.into();
        fields["gates"] = response.gates.iter().map(gate).collect();
        fields["problem"] = problem(response.problem.as_ref());
        skills.push(fields);

        let verb = match response.problem {
            Some(_) => "refused",
            None if response.created => "published",
            None if stored.published_at.is_none() => "would publish",
            None => "unchanged",
        };
        let mut own_lines = vec![format!("{verb}  {}@{}", response.name, with_role(&stored))];
        let shown = response.gates.iter().filter(|gate| {
            !gate.findings.is_empty() || ((dry_run || responses.len() == 1) && !gate.note.is_empty())
        });
        own_lines.extend(shown.flat_map(gate_lines));
        let failed: Vec<&str> = response
            .gates
            .iter()
            .filter(|gate| !gate.findings.is_empty())
            .map(|gate| gate.name.as_str())
            .collect();
        if response.problem.is_some() {
            own_lines
                .push(format!("To publish it all the same: --override {} --reason TEXT", failed.join(",")));
        } else if response.created && stored.canary.is_some() {
            own_lines.push(format!(
                "  Watch it with `skillet stats {0}`, then `skillet promote {0}`.",
                response.name
            ));
        } else if stored.published_at.is_some() && !stored.live {
            let target = format!("{}@{}", response.name, stored.version);
            own_lines.extend(
                response
                    .created
                    .then(|| "  A higher version serves, so only calls that name this one get it.".into()),
            );
            own_lines.extend(options.promote.then(|| format!("  To make it live: skillet promote {target}")));
            own_lines.extend(
                options.canary.as_ref().map(|_| format!("  To choose who gets it: skillet canary {target}")),
            );
        }
        own_lines.extend(displaced(&response.displaced_canary));
        if response.problem.is_some() { &mut refusals } else { &mut lines }.extend(own_lines);
    }
    lines.extend((unsent > 0).then(|| format!("{unsent} more were not sent.")));
    let mut report = Report::done(json!({"skills": skills}), lines.join("\n"));
    if let Some(refusal) = responses.iter().find_map(|response| response.problem.as_ref()) {
        report.json["problem"] = problem(Some(refusal));
        (report.stderr, report.exit) = (refusals.join("\n"), Exit::Failed);
    }
    report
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
    [heading]
        .into_iter()
        .chain(gate.findings.iter().map(|finding| format!("    {finding}")))
        .chain(fix)
        .collect()
}

pub fn released(response: &ReleaseResponse) -> Report {
    let notable = response
        .versions
        .iter()
        .filter(|version| version.live || version.canary.is_some() || version.disabled);
    let mut lines = vec![response.event.as_ref().map_or("unchanged", |event| &event.summary).to_owned()];
    lines.extend(notable.map(|version| format!("  {}", with_role(version))));
    lines.extend(displaced(&response.displaced_canary));
    lines.extend(optional(&response.advice).map(String::from));
    if response.versions.iter().all(|version| !version.live || !version.disabled) {
        let stopped = response
            .versions
            .iter()
            .rfind(|version| version.disabled)
            .filter(|_| response.event.is_none() && response.advice.is_empty());
        lines.extend(stopped.map(|one| {
            format!("One version is enabled by its name: skillet enable {}@{}", response.name, one.version)
        }));
    }
    let versions: Value = response.versions.iter().map(version).collect();
    Report::done(
        json!({"name": response.name, "event": response.event.as_ref().map(event), "versions": versions, "displaced_canary": optional(&response.displaced_canary), "advice": optional(&response.advice)}),
        lines.join("\n"),
    )
}

pub fn history(events: &[Event], more: bool) -> Report {
    let mut lines = Vec::new();
    for event in events {
        lines.push(format!("{}  {}  {}", clock(event.at), event.by, event.summary));
        let commit = event.commit.as_ref().map(|commit| {
            format!("{}{}", commit.id, if commit.dirty { ", with uncommitted changes" } else { "" })
        });
        let notes = [
            ("reason", &event.reason),
            ("why", &event.why),
            ("impact", &event.impact),
            ("commit", &commit.unwrap_or_default()),
        ];
        // Every line of a note is indented, so that a note cannot be made to look like an event.
        lines.extend(
            notes
                .iter()
                .filter(|(_, note)| !note.is_empty())
                .map(|(label, note)| format!("  {label}: {}", note.replace('\n', "\n    "))),
        );
        lines.extend(event.overrides.iter().flat_map(gate_lines).map(|line| line.replace('\n', "\n    ")));
    }
    lines.extend(events.is_empty().then(|| "Nothing has been published.".into()));
    lines.extend(more.then(|| "There is more; raise --limit.".into()));
    Report::done(
        json!({"events": events.iter().map(event).collect::<Value>(), "more": more}),
        lines.join("\n"),
    )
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
        "overrides": event.overrides.iter().map(|gate| json!({"gate": gate.name, "findings": gate.findings})).collect::<Value>(),
    })
}

pub fn diff(diff: &DiffResponse) -> Report {
    let mut lines = vec![format!("from {} to {}", diff.from, diff.to)];
    for field in &diff.fields {
        lines.push(field.path.clone());
        let sides = [('-', &field.before_json), ('+', &field.after_json)];
        lines.extend(
            sides
                .iter()
                .filter(|(_, json)| !json.is_empty())
                .map(|(sign, json)| format!("  {sign} {}", clip(json, 2000))),
        );
    }
    for file in &diff.files {
        lines.push(match (file.before_bytes, file.after_bytes) {
            (Some(before), Some(after)) => {
                format!("{}: changed, from {} to {}", file.path, size(before), size(after))
            }
            (None, _) => format!("{}: added", file.path),
            (_, None) => format!("{}: removed", file.path),
        });
        lines.extend(file.patch.lines().map(|line| format!("  {line}")));
    }
    lines.extend(diff.breaks.iter().map(|what| format!("breaks callers: {what}")));
    let fields = diff.fields.iter().map(|field| json!({"path": field.path, "before": embedded(&field.before_json), "after": embedded(&field.after_json)}));
    let files = diff.files.iter().map(|file| {
        json!({"path": file.path, "before_bytes": file.before_bytes, "after_bytes": file.after_bytes, "patch": optional(&file.patch)})
    });
    let (fields, files): (Value, Value) = (fields.collect(), files.collect());
    Report::done(
        json!({"from": diff.from, "to": diff.to, "fields": fields, "files": files, "breaks": diff.breaks}),
        lines.join("\n"),
    )
}

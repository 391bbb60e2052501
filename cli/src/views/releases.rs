use serde_json::{Value, json};
use skillet_proto::v1::{DiffResponse, Event, Gate, PublishOptions, PublishResponse, ReleaseResponse};
use skillet_skill::text::{clip, size};

use super::{
    clock, embedded, optional, problem,
    skills::{version, with_role},
    time,
};
use crate::report::{Exit, Report};

pub fn published(answers: &[PublishResponse], options: &PublishOptions, unsent: usize) -> Report {
    let dry_run = options.dry_run;
    let (mut skills, mut lines, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
    for answer in answers {
        let stored = answer.version.clone().unwrap_or_default();
        let mut fields = version(&stored);
        fields["name"] = answer.name.clone().into();
        fields["displaced_canary"] = optional(&answer.displaced_canary).into();
        fields["created"] = answer.created.into();
        fields["gates"] = answer.gates.iter().map(gate).collect();
        fields["problem"] = problem(answer.problem.as_ref());
        skills.push(fields);

        let verb = match answer.problem {
            Some(_) => "refused",
            None if answer.created => "published",
            None if stored.published_at.is_none() => "would publish",
            None => "unchanged",
        };
        let mut told = vec![format!("{verb}  {}@{}", answer.name, with_role(&stored))];
        let shown = answer.gates.iter().filter(|gate| {
            !gate.findings.is_empty() || ((dry_run || answers.len() == 1) && !gate.note.is_empty())
        });
        told.extend(shown.flat_map(gate_lines));
        let failed: Vec<&str> = answer
            .gates
            .iter()
            .filter(|gate| !gate.findings.is_empty())
            .map(|gate| gate.name.as_str())
            .collect();
        if answer.problem.is_some() {
            told.push(format!("To publish it all the same: --override {} --reason TEXT", failed.join(",")));
        } else if answer.created && stored.canary.is_some() {
            told.push(format!(
                "  Watch it with `skillet stats {0}`, then `skillet promote {0}`.",
                answer.name
            ));
        } else if stored.published_at.is_some() && !stored.live {
            let target = format!("{}@{}", answer.name, stored.version);
            told.extend(
                answer
                    .created
                    .then(|| "  A higher version serves, so only calls that name this one get it.".into()),
            );
            told.extend(options.promote.then(|| format!("  To make it live: skillet promote {target}")));
            told.extend(
                options.canary.as_ref().map(|_| format!("  To choose who gets it: skillet canary {target}")),
            );
        }
        told.extend(displaced(&answer.displaced_canary));
        if answer.problem.is_some() { &mut refusals } else { &mut lines }.extend(told);
    }
    lines.extend((unsent > 0).then(|| format!("{unsent} more were not sent.")));
    let mut report = Report::done(json!({"skills": skills}), lines.join("\n"));
    if let Some(refusal) = answers.iter().find_map(|answer| answer.problem.as_ref()) {
        report.json["problem"] = problem(Some(refusal));
        (report.complaint, report.exit) = (refusals.join("\n"), Exit::Failed);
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

pub fn released(answer: &ReleaseResponse) -> Report {
    let notable =
        answer.versions.iter().filter(|version| version.live || version.canary.is_some() || version.disabled);
    let mut lines = vec![answer.event.as_ref().map_or("unchanged", |event| &event.summary).to_owned()];
    lines.extend(notable.map(|version| format!("  {}", with_role(version))));
    lines.extend(displaced(&answer.displaced_canary));
    lines.extend(optional(&answer.advice).map(String::from));
    if answer.versions.iter().all(|version| !version.live || !version.disabled) {
        let stopped = answer
            .versions
            .iter()
            .rfind(|version| version.disabled)
            .filter(|_| answer.event.is_none() && answer.advice.is_empty());
        lines.extend(stopped.map(|one| {
            format!("One version is enabled by its name: skillet enable {}@{}", answer.name, one.version)
        }));
    }
    let versions: Value = answer.versions.iter().map(version).collect();
    Report::done(
        json!({"name": answer.name, "event": answer.event.as_ref().map(event), "versions": versions, "displaced_canary": optional(&answer.displaced_canary), "advice": optional(&answer.advice)}),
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
        // Indented, so that no note can pass for an event.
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

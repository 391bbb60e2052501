//! Statistics, and the list of calls.

use serde_json::{Value, json};
use skillet_proto::v1::{Invocation, StatsResponse, Tally};

use super::format::{clock, duration, millis, optional, percent, table, time};
use crate::report::Report;

const SHOWN_UNUSED: usize = 50;

pub fn stats(stats: &StatsResponse, with_steps: bool) -> Report {
    let row = |label: String, version: String, calls: &Option<Tally>| {
        let calls = calls.clone().unwrap_or_default();
        let took = |time: Option<_>| time.map_or("-".into(), |time| format!("{:.1?}", duration(Some(time))));
        let causes: Vec<String> =
            calls.causes.iter().map(|cause| format!("{} {}", cause.count, cause.code)).collect();
        [
            label,
            version,
            calls.total.to_string(),
            percent(calls.success_rate),
            took(calls.p50),
            took(calls.p95),
            causes.join(", "),
        ]
    };
    let rows = stats.versions.iter().flat_map(|version| {
        let steps = version
            .steps
            .iter()
            .filter(|_| with_steps)
            .map(|step| row(format!("  {}", step.path), String::new(), &step.calls));
        [row(version.skill.clone(), format!("{} {}", version.version, version.role), &version.calls)]
            .into_iter()
            .chain(steps)
    });
    let mut parts = vec![match stats.versions[..] {
        [] => "No calls.".into(),
        _ => table(["SKILL", "VERSION", "CALLS", "SUCCESS", "P50", "P95", "FAILURES"], rows),
    }];
    if !stats.unused.is_empty() {
        let names: Vec<&str> =
            stats.unused.iter().take(SHOWN_UNUSED).map(|unused| unused.skill.as_str()).collect();
        let rest = stats.unused.len() - names.len();
        parts.push(format!(
            "Unused: {}{}",
            names.join(", "),
            if rest > 0 { format!(", and {rest} more") } else { String::new() }
        ));
    }
    if !stats.overlaps.is_empty() {
        let rows = stats
            .overlaps
            .iter()
            .map(|pair| [pair.skill.clone(), pair.other.clone(), format!("{:.2}", pair.likeness)]);
        parts.push(format!(
            "These overlap. Merge them, or say how they differ:\n{}",
            table(["SKILL", "OTHER", "LIKENESS"], rows)
        ));
    }
    parts.extend(optional(&stats.overlaps_note).map(String::from));

    let versions = stats.versions.iter().map(|version| {
        let steps: Value = version.steps.iter().map(|step| json!({"path": step.path, "calls": tally(&step.calls)})).collect();
        json!({"skill": version.skill, "version": version.version, "role": optional(&version.role), "calls": tally(&version.calls), "steps": steps})
    });
    let json = json!({
        "versions": versions.collect::<Value>(),
        "unused": stats.unused.iter().map(|unused| json!({"skill": unused.skill, "published_at": time(unused.published_at)})).collect::<Value>(),
        "overlaps": stats.overlaps.iter().map(|pair| json!({"skill": pair.skill, "other": pair.other, "likeness": pair.likeness})).collect::<Value>(),
        "overlaps_note": optional(&stats.overlaps_note),
    });
    Report::done(json, parts.join("\n\n"))
}

fn tally(calls: &Option<Tally>) -> Value {
    let calls = calls.clone().unwrap_or_default();
    let [p50, p95, p99] = [calls.p50, calls.p95, calls.p99].map(|time| time.map(|time| millis(Some(time))));
    json!({
        "total": calls.total,
        "succeeded": calls.succeeded,
        "degraded": calls.degraded,
        "failed": calls.failed,
        "success_rate": calls.success_rate,
        "p50_ms": p50,
        "p95_ms": p95,
        "p99_ms": p99,
        "causes": calls.causes.iter().map(|cause| json!({"code": cause.code, "count": cause.count})).collect::<Value>(),
    })
}

pub fn invocations(calls: &[Invocation], more: bool) -> Report {
    let code = |call: &Invocation| call.problem.as_ref().map(|problem| problem.code.clone());
    let rows = calls.iter().map(|call| {
        let state = format!("{} {}", call.state().label(), code(call).unwrap_or_default());
        [
            clock(call.accepted_at),
            format!("{}@{}", call.skill, call.version),
            state,
            call.caller.clone(),
            call.invocation_id.clone(),
        ]
    });
    let mut text = if calls.is_empty() {
        "No calls.".into()
    } else {
        table(["ACCEPTED", "SKILL", "STATE", "CALLER", "INVOCATION"], rows)
    };
    if more {
        text += "\nThere may be more; raise --limit.";
    }
    let listed = calls.iter().map(|call| {
        json!({
            "invocation_id": call.invocation_id,
            "request_id": call.request_id,
            "caller": call.caller,
            "skill": call.skill,
            "version": call.version,
            "state": call.state().label(),
            "code": code(call),
            "attempts": call.attempts,
            "accepted_at": time(call.accepted_at),
            "finished_at": time(call.finished_at),
        })
    });
    Report::done(json!({"invocations": listed.collect::<Value>(), "more": more}), text)
}

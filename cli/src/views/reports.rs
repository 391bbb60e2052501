//! Statistics, and the list of calls.

use itertools::Itertools;
use serde_json::{Value, json};
use skillet_proto::v1::{Invocation, ListInvocationsResponse, StatsResponse, Tally};

use super::format::{array, body, cells, clock, duration, listing, millis, optional, percent, time, took};
use crate::report::Report;

const SHOWN_UNUSED: usize = 50;

pub fn stats(stats: &StatsResponse, with_steps: bool) -> Report {
    let mut rows = Vec::new();
    for version in &stats.versions {
        rows.push(row(&version.skill, &format!("{} {}", version.version, version.role), &version.calls));
        let steps = version.steps.iter().filter(|_| with_steps);
        rows.extend(steps.map(|step| row(&format!("  {}", step.path), "", &step.calls)));
    }
    let header = ["SKILL", "VERSION", "CALLS", "SUCCESS", "P50", "P95", "FAILURES"];
    let mut parts = vec![listing(header, rows.into_iter()).unwrap_or("No calls.".into())];
    let unused = stats.unused.iter().take(SHOWN_UNUSED).map(|unused| &unused.skill).join(", ");
    match stats.unused.len() {
        0 => {}
        1..=SHOWN_UNUSED => parts.push(format!("Unused: {unused}")),
        count => parts.push(format!("Unused: {unused}, and {} more", count - SHOWN_UNUSED)),
    }
    let rows = stats.overlaps.iter().map(|it| cells([&it.skill, &it.other, &format!("{:.2}", it.likeness)]));
    let overlaps = listing(["SKILL", "OTHER", "LIKENESS"], rows);
    parts
        .extend(overlaps.map(|table| format!("These overlap. Merge them, or say how they differ:\n{table}")));
    parts.extend(optional(&stats.overlaps_note).map(String::from));

    let versions = array(&stats.versions, |version| {
        let steps = array(&version.steps, |step| json!({"path": step.path, "calls": tally(&step.calls)}));
        json!({"skill": version.skill, "version": version.version, "role": optional(&version.role), "calls": tally(&version.calls), "steps": steps})
    });
    let json = json!({
        "versions": versions,
        "unused": array(&stats.unused, |unused| json!({"skill": unused.skill, "published_at": time(unused.published_at)})),
        "overlaps": array(&stats.overlaps, |pair| json!({"skill": pair.skill, "other": pair.other, "likeness": pair.likeness})),
        "overlaps_note": optional(&stats.overlaps_note),
    });
    Report::done(json, parts.join("\n\n"))
}

fn row(label: &str, version: &str, calls: &Option<Tally>) -> [String; 7] {
    let Tally { total, success_rate, p50, p95, causes, .. } = calls.clone().unwrap_or_default();
    let [p50, p95] = [p50, p95].map(|time| took(time.map(duration)));
    let causes = causes.iter().map(|cause| format!("{} {}", cause.count, cause.code)).join(", ");
    cells([&label, &version, &total, &percent(success_rate), &p50, &p95, &causes])
}

fn tally(calls: &Option<Tally>) -> Value {
    let calls = calls.clone().unwrap_or_default();
    json!({
        "total": calls.total,
        "succeeded": calls.succeeded,
        "degraded": calls.degraded,
        "failed": calls.failed,
        "success_rate": calls.success_rate,
        "p50_ms": calls.p50.map(millis),
        "p95_ms": calls.p95.map(millis),
        "p99_ms": calls.p99.map(millis),
        "causes": array(&calls.causes, |cause| json!({"code": cause.code, "count": cause.count})),
    })
}

pub fn invocations(listed: &ListInvocationsResponse) -> Report {
    let code = |call: &Invocation| call.problem.as_ref().map(|problem| problem.code.clone());
    let rows = listed.invocations.iter().map(|call| {
        let state = format!("{} {}", call.state().label(), code(call).unwrap_or_default());
        let skill = format!("{}@{}", call.skill, call.version);
        let caller =
            optional(&call.subject).map_or(call.caller.clone(), |it| format!("{} for {it}", call.caller));
        cells([&clock(call.accepted_at), &skill, &state, &caller, &call.invocation_id])
    });
    let header = ["ACCEPTED", "SKILL", "STATE", "CALLER", "INVOCATION"];
    let mut text = listing(header, rows).unwrap_or("No calls.".into());
    if !listed.next_page_token.is_empty() {
        text += "\nThere may be more; raise --limit.";
    }
    Report::done(body::<skillet_http_api::InvocationList, _>(listed), text)
}

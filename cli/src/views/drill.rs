//! The report of `skillet drill`.

use itertools::Itertools;
use serde_json::json;
use skillet_drill::{Bystanders, DrillReport, EffectsReport, Fallback, FaultReport};
use skillet_skill::{Code, Problem, Retry, text::size};

use super::format::{cells, listing};
use crate::report::Report;

const MAX_TICKETS_SHOWN: usize = 10;

pub fn report(drill: &DrillReport) -> Report {
    let header = ["FAULT", "OF", "HIT", "RETRY", "DEGRADE", "TICKET", "NOTIFIED", "STALL", "RECOVERY"];
    let mut lines = Vec::from_iter(listing(header, drill.faults.iter().map(row)).map(|table| table + "\n"));
    lines.extend(drill.faults.iter().filter_map(|fault| fault.overload.as_ref()).map(|overload| {
        format!(
            "With a full queue, {} calls/s came and {} were served. A refusal took {} ms, and at p99 {} ms.",
            overload.offered_per_second,
            overload.served_per_second,
            overload.refusal_p50_ms,
            overload.refusal_p99_ms
        )
    }));
    lines.extend(drill.faults.iter().filter_map(|fault| {
        let Bystanders { calls, slowest_ms, .. } = fault.bystanders.as_ref()?;
        Some(format!("During {}, the slowest of {calls} other calls took {slowest_ms} ms.", fault.kind))
    }));
    for memory in &drill.memory {
        let (early, late) = (size(memory.early_bytes), size(memory.late_bytes));
        lines.push(format!("{} held {early} early, and {late} late.", memory.process));
    }
    let calls = &drill.calls;
    let (ok, failed, unknown) = (calls.ok, calls.failed, calls.unknown);
    let already_done = match calls.already_done {
        0 => String::new(),
        count => format!(" {count} already done,"),
    };
    lines.push(format!(
        "Calls: {ok} ok (accepted),{already_done} {failed} failed (refused), {unknown} unknown."
    ));
    let states = calls.states.iter().map(|(state, count)| format!("{count} {state}")).join(", ");
    lines.push(format!("Read back: {}.", if states.is_empty() { "none" } else { &states }));
    if calls.irreversible_effects > 0 {
        lines.push(format!("Irreversible effects: {}.", calls.irreversible_effects));
    }
    for id in drill.tickets_left_open.iter().take(MAX_TICKETS_SHOWN) {
        lines.push(format!("Left open, since its skill has effects: {id}"));
    }
    if let Some(more @ 1..) = drill.tickets_left_open.len().checked_sub(MAX_TICKETS_SHOWN) {
        lines.push(format!("Left open: {more} more, which --json lists."));
    }
    lines.extend(effects(&drill.effects));
    lines.extend(drill.passed.then(|| "Passed: no invariant broke.".into()));
    let report = Report::done(json!(drill), lines.join("\n"));
    if drill.passed {
        return report;
    }

    let broken = drill.violations.iter().map(|violation| {
        let invariant = json!(violation.invariant);
        let call = violation.request_id.as_deref().unwrap_or("the drill");
        format!("{} in {call}: {}", invariant.as_str().unwrap_or_default(), violation.detail)
    });
    let findings = broken.chain(drill.shortfalls.iter().cloned()).join("\n");
    let (violations, others) = (drill.violation_count, drill.shortfalls.len());
    let message = format!("The drill failed. Broken invariants: {violations}. Other reasons: {others}.");
    let fix = "See the list of them. --history FILE keeps each call, and --keep DIR a cluster's logs.";
    let problem = Problem::new(Code::DRILL_FAILED, message, fix, Retry::Never);
    let stderr = format!("{findings}\n{problem}");
    report.and_failure(problem).with_stderr(stderr)
}

fn effects(EffectsReport { keys, counted, unchecked, .. }: &EffectsReport) -> Vec<String> {
    let checked = (*keys > 0).then(|| format!("Effects: the check counted {counted} under {keys} keys."));
    let unchecked = (!unchecked.is_empty()).then(|| {
        format!(
            "Effects were not checked for {}: a call may have taken effect twice. That takes a `check`, and a `key` for each call.",
            unchecked.join(", ")
        )
    });
    checked.into_iter().chain(unchecked).collect()
}

fn row(fault: &FaultReport) -> [String; 9] {
    let seconds = |millis: u64| format!("{:.1} s", millis as f64 / 1000.0);
    let [retry, degrade, ticket, notified] = Fallback::ALL.map(|kind| match fault.fallbacks.get(&kind) {
        Some(count @ 1..) => count.to_string(),
        _ => "-".into(),
    });
    let (stall, recovery) = (seconds(fault.stall_ms), fault.recovery_ms.map_or("never".into(), seconds));
    cells([&fault.kind, &fault.target, &fault.hits, &retry, &degrade, &ticket, &notified, &stall, &recovery])
}

//! The report of `skillet drill`.

use serde_json::json;
use skillet_drill::{Bystanders, DrillReport, Fallback, FaultReport};
use skillet_skill::{Code, Problem, Retry, text::size};

use super::format::table;
use crate::report::Report;

pub fn report(drill: &DrillReport) -> Report {
    let mut lines = Vec::new();
    if !drill.faults.is_empty() {
        let header = ["FAULT", "OF", "HIT", "RETRY", "DEGRADE", "TICKET", "NOTIFIED", "STALL", "RECOVERY"];
        lines.push(table(header, drill.faults.iter().map(row)) + "\n");
    }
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
    lines.extend(drill.memory.iter().map(|memory| {
        format!(
            "{} held {} early, and {} late.",
            memory.process,
            size(memory.early_bytes),
            size(memory.late_bytes)
        )
    }));
    let calls = &drill.calls;
    let states: Vec<String> = calls.states.iter().map(|(state, count)| format!("{count} {state}")).collect();
    lines.push(format!(
        "Calls: {} ok (accepted), {} failed (refused), {} unknown.",
        calls.ok, calls.failed, calls.unknown
    ));
    lines.push(format!("Read back: {}.", if states.is_empty() { "none".into() } else { states.join(", ") }));
    lines.extend(
        (calls.irreversible_effects > 0)
            .then(|| format!("Irreversible effects: {}.", calls.irreversible_effects)),
    );
    lines.extend(
        drill.tickets_left_open.iter().map(|id| format!("Left open, since its skill has effects: {id}")),
    );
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
    let findings: Vec<String> = broken.chain(drill.shortfalls.iter().cloned()).collect();
    let message = format!(
        "The drill failed. Broken invariants: {}. Other reasons: {}.",
        drill.violation_count,
        drill.shortfalls.len()
    );
    let fix = "See the list of them. --history FILE keeps each call, and --keep DIR a cluster's logs.";
    let failure = Report::from(Problem::new(Code::DRILL_FAILED, message, fix, Retry::Never));
    report.and_failure(Report { stderr: format!("{}\n{}", findings.join("\n"), failure.stderr), ..failure })
}

fn row(fault: &FaultReport) -> [String; 9] {
    let seconds = |millis: u64| format!("{:.1} s", millis as f64 / 1000.0);
    let [retry, degrade, ticket, notified] =
        Fallback::ALL.map(|fallback| match fault.fallbacks.get(&fallback) {
            Some(count @ 1..) => count.to_string(),
            _ => "-".into(),
        });
    let (stall, recovery) = (seconds(fault.stall_ms), fault.recovery_ms.map_or("never".into(), seconds));
    [
        fault.kind.clone(),
        fault.target.clone(),
        fault.hits.to_string(),
        retry,
        degrade,
        ticket,
        notified,
        stall,
        recovery,
    ]
}

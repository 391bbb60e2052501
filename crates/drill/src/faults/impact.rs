//! What a fault did, and how that falls short of what the scenario expected.

use std::{collections::HashSet, time::Duration};

use crate::{
    load::Checkpoint,
    report::{Bystanders, FaultReport, Overload},
    scenario::FaultSpec,
};

#[derive(Default)]
pub(super) struct Impact {
    pub target: String,
    pub start: Checkpoint,
    /// Recovery is timed from here: when a process was killed or paused, or when a lasting fault ended.
    pub end: Checkpoint,
    /// How many calls, processes or connections the fault hit.
    pub hits: usize,
    /// The ids of the calls that the fault hit. `None` stands for every call that was in flight.
    pub invocations: Option<HashSet<String>>,
    pub overload: Option<Overload>,
    pub bystanders: Option<Bystanders>,
}

/// Lists what the scenario expected of this fault and did not get. A fault that the end of the load has cut
/// short need not have led to a fallback.
pub(super) fn shortfalls(fault: &FaultSpec, report: &FaultReport, was_cut_short: bool) -> Vec<String> {
    if report.hits == 0 {
        let hint =
            "; do the routers and workers have --allow-faults, and does the load reach what it is for?";
        return vec![format!("it never fired{}", if fault.kind.api_type().is_some() { hint } else { "" })];
    }
    let missing = fault.expect.iter().filter(|expected| !was_cut_short && report.fallbacks[expected] == 0);
    let mut found = Vec::from_iter(missing.map(|expected| format!("no {expected:?} fired").to_lowercase()));
    found.extend(report.recovery_ms.is_none().then(|| "calls did not recover".into()));
    if let Some(Bystanders { calls, harm, .. }) = &report.bystanders {
        found.extend_from_slice(harm);
        found.extend((*calls == 0).then(|| "the drill sent no call meanwhile".into()));
    }
    let slowest_answer = report.bystanders.as_ref().map(|bystanders| bystanders.slowest_ms);
    let slow_refusal = report.overload.as_ref().map(|overload| overload.refusal_p99_ms);
    for (limit, took, what) in [
        (fault.answers_within, slowest_answer, "a call was answered"),
        (fault.resumes_within, Some(report.stall_ms), "work resumed"),
        (fault.recovers_within, report.recovery_ms, "calls recovered"),
        (fault.refuses_within, slow_refusal, "calls were refused"),
    ] {
        let late = limit.zip(took.map(Duration::from_millis)).filter(|(limit, took)| took > limit);
        found.extend(late.map(|(limit, took)| format!("{what} after {took:?}, and not within {limit:?}")));
    }
    found
}

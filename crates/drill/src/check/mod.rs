//! Finds where a history breaks what Skillet guarantees.

mod effects;
mod once;
mod violation;

use std::collections::HashSet;

use itertools::Itertools;
use skillet_skill::State;
pub use violation::{Invariant, Violation};

use crate::history::{Acceptance, CallHistory, History, Observation};

pub fn check(history: &History) -> Vec<Violation> {
    let mut found = Vec::new();
    let mut stored = HashSet::new();
    for call in &history.calls {
        let id = call.observations().next().map(|seen| &seen.invocation_id);
        let effects = id.and_then(|id| history.effects.get(id)).copied().unwrap_or(0);
        stored.extend(id);
        check_call(call, effects, |invariant, detail| {
            let request_id = Some(call.request_id.clone());
            found.push(Violation { invariant, request_id, key: None, detail: detail.into() });
        });
    }
    found.extend(history.counted.iter().flat_map(|counts| effects::check(&history.calls, counts)));
    found.extend(once::check(&history.calls));
    let of_no_call = |invariant, detail| Violation { invariant, request_id: None, key: None, detail };
    for id in history.effects.keys().filter(|id| !stored.contains(id)) {
        found.push(of_no_call(Invariant::StrayEffect, format!("{id} took effect, and is not stored")));
    }
    if history.jobs_left > 0 {
        found.push(of_no_call(Invariant::QueueNotDrained, format!("{} jobs are left", history.jobs_left)));
    }
    found
}

/// Reports each invariant that a call breaks. `effects` is how often the call took effect.
fn check_call(call: &CallHistory, effects: u32, mut report: impl FnMut(Invariant, &str)) {
    let mut require = |holds: bool, invariant, detail: &str| {
        if !holds {
            report(invariant, detail);
        }
    };
    if let Some(last) = &call.read_back {
        require(last.is_settled(), Invariant::LostCall, &format!("it is still {}", last.state.as_str()));
        let is_refused = call.status == Acceptance::Failed;
        require(!is_refused, Invariant::RefusedButStored, "it was refused, and is stored");
    } else {
        require(call.status != Acceptance::Ok, Invariant::LostCall, "it was accepted, and is not stored");
    }
    require(!call.took_a_conflict, Invariant::ConflictTaken, "another request under its id was answered");
    let is_conflict = call.refusal.as_deref() == Some("REQUEST_ID_CONFLICT");
    require(!is_conflict, Invariant::DuplicateRefused, "the same request again was taken for another");
    require(!call.shown_to_a_stranger, Invariant::ShownToAStranger, "another caller could read it");
    require(effects <= 1, Invariant::DoubledEffect, &format!("it took effect {effects} times"));
    let Some(Observation { version, .. }) = call.observations().next() else { return };
    let is_pinned = call.observations().map(|seen| &seen.version).chain(&call.ran_as).all_equal();
    require(is_pinned, Invariant::VersionChanged, &format!("it was accepted as {version}, and moved"));

    let Some(result) = call.observations().find(|seen| seen.has_ended()) else { return };
    // Answers to concurrent duplicates come in any order, but the read-back comes after them all.
    let mut results = call.answers.iter().filter(|seen| seen.has_ended()).chain(&call.read_back);
    if let Some(other) = results.find(|seen| *seen != result) {
        let detail = format!("it was {}, and also {}", describe(result), describe(other));
        require(false, Invariant::TwoResults, &detail);
    }
    if result.state.has_a_result() {
        let is_right = call.expected.is_none() || result.output == call.expected;
        require(is_right, Invariant::WrongResult, "its output is not that of its arguments");
        let is_missing = call.is_irreversible && effects == 0;
        require(!is_missing, Invariant::MissingEffect, "it succeeded, and took no effect");
    } else {
        // An agent that sees a failure may pay again, so a call that took effect must not fail.
        let state = result.state.as_str();
        require(effects == 0, Invariant::UnreportedEffect, &format!("it took effect, and is {state}"));
    }
    let is_explained = result.state != State::Failed || result.problem.is_some();
    require(is_explained, Invariant::FailureWithoutAProblem, "it failed with no code, message and fix");
}

fn describe(Observation { state, finished_at, attempts, .. }: &Observation) -> String {
    format!("{} at {} in attempt {attempts}", state.as_str(), finished_at.as_deref().unwrap_or("no time"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One valid payment, as format 1 stores it.
    const VALID: &str = include_str!("../../formats/history-1.json");

    fn broken(corrupt: impl FnOnce(&mut CallHistory, &mut History)) -> Vec<Invariant> {
        let mut history = History::from_json(VALID).unwrap();
        let mut call = history.calls.remove(0);
        corrupt(&mut call, &mut history);
        history.calls.push(call);
        check(&history).into_iter().map(|violation| violation.invariant).collect()
    }

    fn everywhere(call: &mut CallHistory, change: impl Fn(&mut Observation)) {
        call.answers.iter_mut().chain(&mut call.read_back).for_each(change);
    }

    fn end_as(call: &mut CallHistory, state: State) {
        everywhere(call, |seen| seen.state = if seen.has_ended() { state } else { seen.state });
    }

    #[test]
    fn a_valid_history_passes_whatever_became_of_a_call_that_got_no_answer() {
        assert_eq!(broken(|_, _| {}), []);
        assert_eq!(broken(|call, _| (call.status, call.answers) = (Acceptance::Unknown, Vec::new())), []);
        for status in [Acceptance::Unknown, Acceptance::Failed] {
            let never_stored = |call: &mut CallHistory, history: &mut History| {
                (call.status, call.answers, call.read_back, history.effects) =
                    (status, Vec::new(), None, [].into());
            };
            assert_eq!(broken(never_stored), []);
        }
    }

    #[test]
    fn each_broken_invariant_is_found_and_no_other() {
        use Invariant::*;
        type Corrupt = fn(&mut CallHistory, &mut History);
        let corrupted: [(Invariant, Corrupt); 18] = [
            (LostCall, |call, _| call.read_back = None),
            (LostCall, |call, _| everywhere(call, |seen| seen.state = State::Running)),
            (TwoResults, |call, _| call.read_back.as_mut().unwrap().attempts = 2),
            (TwoResults, |call, _| {
                call.answers.push(Observation { output: None, ..call.answers[1].clone() })
            }),
            (TwoResults, |call, _| call.read_back.as_mut().unwrap().state = State::AwaitingHuman),
            (DoubledEffect, |_, history| history.effects.values_mut().for_each(|count| *count = 2)),
            (MissingEffect, |_, history| history.effects.clear()),
            (StrayEffect, |_, history| history.effects.extend([("inv_other".into(), 1)])),
            (WrongResult, |call, _| everywhere(call, |seen| seen.output = None)),
            (ConflictTaken, |call, _| call.took_a_conflict = true),
            (RefusedButStored, |call, _| call.status = Acceptance::Failed),
            (VersionChanged, |call, _| call.answers[0].version = "0.9.0".into()),
            (ShownToAStranger, |call, _| call.shown_to_a_stranger = true),
            (VersionChanged, |call, _| call.ran_as.push("1.1.0".into())),
            (DuplicateRefused, |call, _| call.refusal = Some("REQUEST_ID_CONFLICT".into())),
            (UnreportedEffect, |call, _| end_as(call, State::Cancelled)),
            (FailureWithoutAProblem, |call, history| {
                end_as(call, State::Failed);
                history.effects.clear();
            }),
            (QueueNotDrained, |_, history| history.jobs_left = 1),
        ];
        for (invariant, corrupt) in corrupted {
            assert_eq!(broken(corrupt), [invariant]);
        }
    }
}

//! Checks that one call at most keeps each `once` key, and that no call is refused a key that nobody holds.

use std::collections::BTreeMap;

use itertools::Itertools;
use skillet_skill::{Code, State};

use super::violation::{Invariant, Violation};
use crate::history::{Acceptance, CallHistory, OnceKey};

/// How long a key may stay reserved for a call that was never stored, with a wide margin.
const RESERVATION_MS: u64 = 60_000;

pub(super) fn check(calls: &[CallHistory]) -> Vec<Violation> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for call in calls {
        for used in &call.once_keys {
            by_key.entry((&used.skill, &used.key)).or_default().push((call, used));
        }
    }
    let mut found = Vec::new();
    let mut report = |invariant, call: &CallHistory, key: &String, detail| {
        let request_id = Some(call.request_id.clone());
        found.push(Violation { invariant, request_id, key: Some(key.clone()), detail });
    };
    for ((_, key), users) in &by_key {
        let ran = users.iter().filter(|(call, used)| has_run(call, used)).map(|(call, _)| *call);
        if let [first, second, ..] = ran.unique_by(|call| &call.request_id).collect_vec()[..] {
            let detail = format!("it ran under the `once` key `{key}`, and so did {}", first.request_id);
            report(Invariant::RanTwice, second, key, detail);
        }
    }
    let unstored = calls.iter().filter(|call| may_have_reserved(call)).into_group_map_by(|call| &call.skill);
    for refused in calls.iter().filter(|call| was_refused(call)) {
        let Some(OnceKey { key, .. }) = refused.once_keys.last() else { continue };
        let mut users = refused.once_keys.iter().flat_map(|used| &by_key[&(&used.skill, &used.key)]);
        let mut unstored = unstored.get(&refused.skill).into_iter().flatten();
        let is_explained = refused.holder.as_ref().is_some_and(|holder| holder.is_outside_the_drill)
            || users.any(|(other, used)| may_have_held(other, used, refused))
            || unstored.any(|other| may_have_reserved_before(other, refused));
        if !is_explained {
            let detail = format!("it got ALREADY_DONE, and no call held the `once` key `{key}`");
            report(Invariant::RefusedButNotDone, refused, key, detail);
        }
    }
    found
}

/// Whether the call did, or may have done, the work under the key.
fn has_run(call: &CallHistory, used: &OnceKey) -> bool {
    let is_in_doubt = call.read_back.as_ref().is_some_and(|last| {
        last.state == State::AwaitingHuman && last.problem.as_deref() == Some(Code::OUTCOME_UNKNOWN.as_str())
    });
    // The doubt of a composite may be about another step than the key's.
    used.kept || (is_in_doubt && used.step.is_empty())
}

/// A call that meets the key only in a step is accepted, and then fails.
fn was_refused(call: &CallHistory) -> bool {
    call.was_already_done()
        || call.observations().any(|seen| seen.problem.as_deref() == Some(Code::ALREADY_DONE.as_str()))
}

fn may_have_held(other: &CallHistory, used: &OnceKey, refused: &CallHistory) -> bool {
    let Some(last) = other.read_back.as_ref().filter(|_| came_before(other, refused)) else { return false };
    let was_free_before = other.answers.iter().any(|seen| seen.has_ended())
        && other.done_ms.is_some_and(|done| done < refused.sent_ms);
    used.kept || !last.has_ended() || (!was_told_done(refused) && !was_free_before)
}

/// A router reserves a key before it stores the call, and may die or refuse the call in between.
fn may_have_reserved(call: &CallHistory) -> bool {
    call.read_back.is_none() && (call.status == Acceptance::Unknown || !call.was_already_done())
}

fn may_have_reserved_before(other: &CallHistory, refused: &CallHistory) -> bool {
    let is_recent = other.done_ms.is_none_or(|done| done + RESERVATION_MS >= refused.sent_ms);
    !was_told_done(refused) && came_before(other, refused) && is_recent
}

fn came_before(other: &CallHistory, refused: &CallHistory) -> bool {
    // The caller of a stored call may have stopped asking before the call met the key.
    let refused_by = refused.done_ms.filter(|_| refused.read_back.is_none());
    other.request_id != refused.request_id && refused_by.is_none_or(|done| other.sent_ms <= done)
}

fn was_told_done(call: &CallHistory) -> bool {
    call.holder.as_ref().is_some_and(|holder| matches!(holder.state.as_str(), "done" | "partly_done"))
}

#[cfg(test)]
mod tests {
    use Invariant::*;
    use State::*;

    use super::*;
    use crate::history::Holder;

    /// A call under the key `A1` that takes 10 ms.
    fn call(state: State, sent_ms: u64) -> CallHistory {
        let used =
            OnceKey { skill: "pay".into(), key: "A1".into(), step: String::new(), kept: state == Succeeded };
        let mut call = CallHistory { sent_ms, once_keys: vec![used], ..CallHistory::example(state) };
        (call.request_id, call.done_ms) = (format!("at-{sent_ms}"), Some(sent_ms + 10));
        call
    }

    fn refused(state: &str, sent_ms: u64) -> CallHistory {
        let holder = Some(Holder { state: state.into(), is_outside_the_drill: false });
        CallHistory { refusal: Some("ALREADY_DONE".into()), holder, ..call(Rejected, sent_ms) }
    }

    fn with_problem(code: &str, mut call: CallHistory) -> CallHistory {
        call.read_back.as_mut().unwrap().problem = Some(code.into());
        call
    }

    fn broken(calls: &[CallHistory]) -> Vec<Invariant> {
        check(calls).into_iter().map(|violation| violation.invariant).collect()
    }

    #[test]
    fn two_calls_may_share_a_key_only_if_one_did_nothing() {
        let in_doubt = with_problem("OUTCOME_UNKNOWN", call(AwaitingHuman, 0));
        assert_eq!(broken(&[call(Succeeded, 0), call(Succeeded, 50)]), [RanTwice]);
        assert_eq!(broken(&[in_doubt, call(Succeeded, 50)]), [RanTwice]);
        assert_eq!(broken(&[call(Failed, 0), call(Succeeded, 50)]), []);
        let mut of_another_skill = call(Succeeded, 50);
        of_another_skill.once_keys[0].skill = "mail".into();
        assert_eq!(broken(&[call(Succeeded, 0), of_another_skill]), []);
    }

    #[test]
    fn a_refusal_needs_a_call_that_could_hold_the_key_at_that_time() {
        let unknown = || CallHistory { status: Acceptance::Unknown, once_keys: vec![], ..call(Rejected, 0) };
        let failed_in_a_step = || with_problem("ALREADY_DONE", call(Failed, 50));
        for (other, refusal, is_valid) in [
            (call(Succeeded, 0), refused("done", 50), true),
            (call(NeedsConfirmation, 0), refused("waiting", 50), true),
            (call(Failed, 45), refused("in_progress", 50), true),
            (unknown(), refused("in_progress", 50), true),
            (call(Succeeded, 0), failed_in_a_step(), true),
            (call(Failed, 0), failed_in_a_step(), false),
            (call(Failed, 0), refused("in_progress", 50), false),
            (call(Failed, 45), refused("done", 50), false),
            (call(Succeeded, 90), refused("done", 50), false),
            (unknown(), refused("done", 50), false),
            (unknown(), refused("in_progress", 2 * RESERVATION_MS), false),
        ] {
            let case = format!("{:?} at {}, then {:?}", other.read_back, other.sent_ms, refusal.holder);
            let wanted = Vec::from_iter((!is_valid).then_some(RefusedButNotDone));
            assert_eq!(broken(&[other, refusal]), wanted, "{case}");
        }
        let mut alone = [refused("done", 0)];
        assert_eq!(broken(&alone), [RefusedButNotDone]);
        alone[0].holder.as_mut().unwrap().is_outside_the_drill = true;
        assert_eq!(broken(&alone), []);
    }
}

//! Compares the effects that were counted under each key with what the key's calls were told.

use std::collections::BTreeMap;

use itertools::Itertools;
use skillet_skill::{Code, Effects, State};

use super::violation::{Invariant, Violation};
use crate::history::{Acceptance, CallHistory};

pub(super) fn check(calls: &[CallHistory], counts: &BTreeMap<String, u32>) -> Vec<Violation> {
    let by_key = calls.iter().filter_map(|call| Some((call.key.as_ref()?, call))).into_group_map();
    let judge = |(key, calls): (&String, Vec<&CallHistory>)| {
        let count = counts.get(key).copied().unwrap_or(0);
        let succeeded = calls.iter().find(|call| call.has_succeeded());
        let acted = succeeded.or_else(|| calls.iter().find(|call| !did_nothing(call)));
        let (invariant, detail) = match (count, succeeded, acted) {
            (2.., ..) => {
                let asked =
                    if calls.len() == 1 { "one call".into() } else { format!("{} calls", calls.len()) };
                (Invariant::DoubledEffect, format!("the key `{key}` took effect {count} times, in {asked}"))
            }
            (0, Some(_), _) => {
                (Invariant::MissingEffect, format!("it succeeded, and its key `{key}` has no effect"))
            }
            (1, _, None) => (
                Invariant::UnreportedEffect,
                format!("the key `{key}` took effect, and each of its calls was told that nothing happened"),
            ),
            _ => return None,
        };
        let request_id = acted.or(calls.first()).map(|call| call.request_id.clone());
        Some(Violation { invariant, request_id, key: Some(key.clone()), detail })
    };
    by_key.into_iter().sorted_by_key(|(key, calls)| (calls[0].sent_ms, *key)).filter_map(judge).collect()
}

/// Whether Skillet's answer promises that the call had no effect.
fn did_nothing(call: &CallHistory) -> bool {
    let Some(last) = &call.read_back else { return call.status != Acceptance::Ok };
    match last.state {
        State::Rejected | State::NeedsConfirmation => true,
        State::Failed | State::Cancelled | State::NeedsInput => {
            // Only irreversible work is tracked. Idempotent work that fails may have taken effect.
            let is_tracked = call.effects != Effects::Idempotent || last.attempts == 0;
            let was_in_doubt = last.problem.as_deref() == Some(Code::OUTCOME_UNKNOWN.as_str())
                || last.fallbacks.iter().any(|taken| taken == "human");
            is_tracked && !was_in_doubt
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use Invariant::*;
    use State::*;

    use super::*;

    /// Judges calls that share one key, with no, one and two effects under it.
    fn judged(effects: Effects, states: &[State]) -> [Option<Invariant>; 3] {
        let call =
            |state: &State| CallHistory { key: Some("A1".into()), effects, ..CallHistory::example(*state) };
        let calls = states.iter().map(call).collect_vec();
        [0, 1, 2]
            .map(|count| check(&calls, &[("A1".into(), count)].into()).pop().map(|found| found.invariant))
    }

    #[test]
    fn a_success_has_one_effect_a_failure_none_and_a_ticket_either() {
        let one = [Some(MissingEffect), None, Some(DoubledEffect)];
        let none = [None, Some(UnreportedEffect), Some(DoubledEffect)];
        let either = [None, None, Some(DoubledEffect)];
        for (states, wanted) in [
            (&[Succeeded][..], one),
            (&[Failed, Succeeded, Rejected], one),
            (&[Succeeded, Succeeded], one),
            (&[Failed], none),
            (&[Rejected, NeedsConfirmation, Cancelled], none),
            (&[AwaitingHuman], either),
            (&[Failed, AwaitingHuman], either),
        ] {
            assert_eq!(judged(Effects::Irreversible, states), wanted, "{states:?}");
        }
        assert_eq!(judged(Effects::Idempotent, &[Failed]), either);
        assert_eq!(judged(Effects::Idempotent, &[Rejected]), none);
    }
}

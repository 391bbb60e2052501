//! Rolls back a canary that fails clearly more often than its live version. Every router watches, and
//! the first to act wins.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use skillet_engine::{CallSummary, InvocationId};
use skillet_skill::{Code, Problem, SkillRef};
use skillet_store::{Change, Event, History, Start, Stored};
use tokio::time::sleep;

use crate::{
    Router,
    access::Caller,
    registry::change::{Outcome, Proposal},
    registry::gates::Waiver,
};

pub(crate) const WATCHER: &str = "skillet";
const PAUSE: Duration = Duration::from_millis(500);
/// How far back in the ledger a watch starts, to know the live version's rate from the outset.
const LOOK_BACK: u64 = 30_000;
/// Of each version. Older calls would dilute a fault that has just begun.
const LATEST_CALLS: usize = 500;
const LEAST_FAILURES: usize = 5;
/// Standard deviations. Many, since the question is asked again after every call.
const CLEARLY: f64 = 3.5;
/// What a caller can bring about with any version, by its deadline or its arguments.
const CALLERS_MISTAKES: [Code; 3] = [Code::DEADLINE_EXCEEDED, Code::PARAM_INVALID, Code::PARAM_MISSING];

#[derive(Default)]
struct Recent(HashMap<SkillRef, VecDeque<Seen>>);

struct Seen {
    call: InvocationId,
    caller: String,
    session: Option<u32>,
    by_version: bool,
    accepted_at: Timestamp,
    failed: bool,
    /// Whether it failed for one of [`CALLERS_MISTAKES`].
    may_be_a_mistake: bool,
}

#[derive(Clone, Copy, Default)]
struct Rate {
    failures: usize,
    calls: usize,
}

impl Router {
    pub(crate) async fn watch_canaries(self: Arc<Self>) {
        // From 0, or an alert would miss the first.
        metrics::counter!("skillet_canary_rollbacks_total").increment(0);
        loop {
            sleep(PAUSE).await;
            if !self.catalogue.registry.read().with_a_canary.is_empty()
                && let Err(problem) = self.watch_while_needed().await
            {
                tracing::debug!("cannot watch the canaries: {problem}");
            }
        }
    }

    async fn watch_while_needed(&self) -> Result<(), Problem> {
        let (ledger, registry) = (&self.store.ledger, &self.catalogue.registry);
        let outlines =
            ledger.summaries(Start::Position(ledger.extent().await?.end().saturating_sub(LOOK_BACK))).await?;
        let mut recent = Recent::default();
        let (watcher, waiver) = (Caller::unbounded(WATCHER), Waiver::default());
        loop {
            let (listed, more) = outlines.next().await?;
            listed.into_iter().for_each(|call| recent.note(call.summary));
            let names = registry.read().with_a_canary.clone();
            if names.is_empty() {
                return Ok(());
            }
            for name in names.iter().filter(|name| recent.rollback(&registry.history(*name)).is_some()) {
                let proposal =
                    Proposal { by: &watcher, skill: name, waiver: &waiver, dry_run: false, upload: None };
                if let (Outcome::Changed(event), _) =
                    self.change(proposal, |history| Ok(recent.rollback(history))).await?
                {
                    metrics::counter!("skillet_canary_rollbacks_total").increment(1);
                    tracing::warn!(skill = %name, "rolled a canary back: {}", event.reason.unwrap_or_default());
                }
            }
            if !more {
                sleep(PAUSE).await;
            }
        }
    }
}

impl Recent {
    /// A call counts once for each version that it ran, also if it had a ticket and ended later.
    fn note(&mut self, outline: CallSummary) {
        let CallSummary { id: call, caller, session, by_version, accepted_at, .. } = outline.clone();
        for piece in outline.into_steps() {
            let may_be_a_mistake = piece.cause.as_ref().is_some_and(|cause| CALLERS_MISTAKES.contains(cause));
            let Some((worked, version)) = piece.worked().zip(piece.skill) else { continue };
            if may_be_a_mistake && by_version {
                continue;
            }
            let latest = self.0.entry(version).or_default();
            match latest.iter_mut().rfind(|seen| seen.call == call) {
                Some(seen) if seen.failed => {}
                Some(seen) => (seen.failed, seen.may_be_a_mistake) = (!worked, may_be_a_mistake),
                None => latest.push_back(Seen {
                    call: call.clone(),
                    caller: caller.clone(),
                    session,
                    by_version,
                    accepted_at,
                    failed: !worked,
                    may_be_a_mistake,
                }),
            }
            latest.drain(..latest.len().saturating_sub(LATEST_CALLS));
        }
    }

    fn calls(&self, Stored { pin, .. }: &Stored, since: Timestamp) -> Vec<&Seen> {
        let latest = self.0.get(&SkillRef { name: pin.name.clone(), version: Some(pin.version.clone()) });
        latest.into_iter().flatten().filter(|seen| seen.accepted_at >= since).collect()
    }

    fn rollback(&self, history: &History) -> Option<Event> {
        let (canary, live, since) = (history.canary()?, history.live()?, history.canary.as_ref()?.since);
        let (canary_calls, live_calls) = (self.calls(canary, since), self.calls(live, Timestamp::MIN));
        let (ours, usual) = (Rate::of(&canary_calls, |_| true), Rate::of(&live_calls, |_| true));
        // In an outage that hits both, the live version's good past must not count against the canary.
        let meanwhile = Rate::of(&live_calls, |seen| seen.accepted_at >= since);
        let shares_the_trouble = meanwhile.failures > 0 && !ours.is_clearly_worse_than(meanwhile);
        let is_worse = ours.is_clearly_worse_than(usual) && !shares_the_trouble;
        (is_worse && is_the_canarys_fault(&canary_calls, &live_calls)).then(|| {
            let reason = format!(
                "The canary failed {} of {} calls, and the live version {} of {}.",
                ours.failures, ours.calls, usual.failures, usual.calls
            );
            let (skill, from, to) =
                (canary.pin.name.clone(), canary.pin.version.clone(), live.pin.version.clone());
            Event::new(WATCHER, Some(reason), Change::RolledBack { skill, from, to })
        })
    }
}

/// Whether the failures are more than the doing of the one caller that had most of them.
fn is_the_canarys_fault(canary: &[&Seen], live: &[&Seen]) -> bool {
    let mut failures = BTreeMap::<&str, usize>::new();
    canary.iter().filter(|seen| seen.failed).for_each(|seen| *failures.entry(&seen.caller).or_default() += 1);
    let Some((suspect, _)) = failures.into_iter().max_by_key(|(_, count)| *count) else { return false };
    let others = Rate::of(canary, |seen| seen.caller != suspect);
    if others.is_above(Rate::of(live, |_| true)) {
        return true;
    }
    if others.calls > 0 && others.failures == 0 {
        return false;
    }
    // The suspect is the only witness, so it is compared with itself on the live version. Where that has other
    // callers, it counts only as releases sample it: not by naming the version, and once for each session.
    let is_alone = canary.iter().chain(live).all(|seen| seen.caller == suspect);
    let mut sessions = HashSet::new();
    let sampled = Rate::of(canary, |seen| {
        seen.caller == suspect
            && !seen.may_be_a_mistake
            && (is_alone
                || (!seen.by_version && seen.session.is_none_or(|id| sessions.insert((id, seen.failed)))))
    });
    sampled.is_clearly_worse_than(Rate::of(live, |seen| seen.caller == suspect && !seen.may_be_a_mistake))
}

impl Rate {
    fn of(calls: &[&Seen], mut counts: impl FnMut(&Seen) -> bool) -> Self {
        calls.iter().filter(|seen| counts(seen)).fold(Self::default(), |rate, seen| rate.and(seen.failed))
    }

    fn and(self, failed: bool) -> Self {
        Self { failures: self.failures + usize::from(failed), calls: self.calls + 1 }
    }

    fn is_clearly_worse_than(self, other: Self) -> bool {
        self.failures >= LEAST_FAILURES && self.is_above(other)
    }

    fn is_above(self, other: Self) -> bool {
        self.failures > 0 && other.calls > 0 && self.bound(-CLEARLY) > other.bound(CLEARLY)
    }

    /// One end of Wilson's score interval, which holds for few calls and for rates near 0 or 1.
    fn bound(self, z: f64) -> f64 {
        let (failures, calls) = (self.failures as f64, self.calls as f64);
        let spread = (failures * (calls - failures) / calls + z * z / 4.0).sqrt();
        (failures + z * z / 2.0 + z * spread) / (calls + z * z)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 200 canaries are rolled back within 500 calls, when every twentieth call is the canary's.
    fn rolled_back(live_rate: f64, canary_rate: f64) -> usize {
        let is_rolled_back = |seed: &u64| {
            let (mut random, mut canary, mut live) =
                (fastrand::Rng::with_seed(*seed), Rate::default(), Rate::default());
            let mut latest = VecDeque::new();
            (0..LATEST_CALLS).any(|_| {
                for failed in std::iter::repeat_with(|| random.f64() < live_rate).take(19) {
                    latest.push_back(failed);
                    live = live.and(failed);
                    if live.calls > LATEST_CALLS {
                        live = Rate {
                            failures: live.failures - usize::from(latest.pop_front().unwrap()),
                            calls: LATEST_CALLS,
                        };
                    }
                }
                canary = canary.and(random.f64() < canary_rate);
                canary.is_clearly_worse_than(live)
            })
        };
        (0..200).filter(is_rolled_back).count()
    }

    /// `count` calls of one caller, each in a session of its own.
    fn calls(caller: &str, count: u32, failed: bool) -> Vec<Seen> {
        let seen = |n: u32| Seen {
            call: InvocationId::of(caller, &n.to_string()),
            caller: caller.into(),
            session: Some(n),
            by_version: false,
            accepted_at: Timestamp::MIN,
            failed,
            may_be_a_mistake: false,
        };
        (0..count).map(seen).collect()
    }

    fn is_blamed<const N: usize, const M: usize>(canary: [Vec<Seen>; N], live: [Vec<Seen>; M]) -> bool {
        is_the_canarys_fault(&Vec::from_iter(canary.iter().flatten()), &Vec::from_iter(live.iter().flatten()))
    }

    #[test]
    fn one_callers_failures_count_only_against_its_own_calls_and_as_a_fair_sample() {
        let (good, bad) = (|caller| calls(caller, 40, false), |caller| calls(caller, 9, true));
        let changed = |change: fn(&mut Seen)| {
            let mut calls = bad("a");
            calls.iter_mut().for_each(change);
            calls
        };
        assert!(is_blamed([bad("a"), bad("b")], [good("c")]));
        assert!(is_blamed([bad("a")], [good("a"), good("b")]));
        assert!(is_blamed([changed(|seen| seen.by_version = true)], [good("a")]));

        assert!(!is_blamed([bad("a")], [good("b")]));
        assert!(!is_blamed([bad("a"), calls("b", 3, false)], [good("a")]));
        assert!(!is_blamed([changed(|seen| seen.by_version = true)], [good("a"), good("b")]));
        assert!(!is_blamed([changed(|seen| seen.session = Some(0))], [good("a"), good("b")]));
        assert!(!is_blamed([changed(|seen| seen.may_be_a_mistake = true)], [good("a")]));
    }

    #[test]
    fn chance_alone_rolls_nothing_back_and_a_worse_canary_goes() {
        for rate in [0.01, 0.1, 0.5] {
            assert!(rolled_back(rate, rate) <= 1, "{rate}");
        }
        assert_eq!(rolled_back(0.01, 0.15), 200);
        assert_eq!(rolled_back(0.1, 0.3), 200);
    }
}

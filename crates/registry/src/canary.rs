//! Decides when a canary fails clearly more often than the live version, and so must be rolled back.

use std::collections::{HashMap, HashSet, VecDeque};

use itertools::Itertools;
use jiff::Timestamp;
use skillet_engine::{CallSummary, InvocationId};
use skillet_skill::{Code, SkillRef};

use crate::{Change, History, PublishedVersion};

/// How many of each version's latest calls count. Older calls would dilute a fault that has just begun.
const WINDOW: usize = 500;
const MIN_FAILURES: usize = 5;
/// The width of the confidence intervals, in standard deviations. It is high because the test is repeated after
/// every call.
const Z_SCORE: f64 = 3.5;
/// Failures that a caller can cause with any version, by its deadline or its arguments.
const CALLER_ERRORS: [Code; 3] = [Code::DEADLINE_EXCEEDED, Code::PARAM_INVALID, Code::PARAM_MISSING];

/// A sliding window over the latest calls of each version.
#[derive(Default)]
pub struct CanaryMonitor(HashMap<SkillRef, VecDeque<Sample>>);

/// How one version fared in one call.
struct Sample {
    call: InvocationId,
    caller: String,
    session: Option<u32>,
    by_version: bool,
    accepted_at: Timestamp,
    failed: bool,
    /// Whether the call failed with one of [`CALLER_ERRORS`].
    is_caller_error: bool,
}

#[derive(Clone, Copy, Default)]
struct FailureRate {
    failures: usize,
    calls: usize,
}

impl CanaryMonitor {
    /// Counts a call once for each version that it ran. A call that had a ticket is recorded again when it ends, and
    /// still counts once.
    pub fn record(&mut self, summary: CallSummary) {
        let CallSummary { id: call, caller, session, by_version, accepted_at, .. } = summary.clone();
        for step in summary.into_steps() {
            let is_caller_error = step.cause.as_ref().is_some_and(|cause| CALLER_ERRORS.contains(cause));
            let Some((worked, version)) = step.worked().zip(step.skill) else { continue };
            if is_caller_error && by_version {
                continue;
            }
            let window = self.0.entry(version).or_default();
            match window.iter_mut().rfind(|sample| sample.call == call) {
                Some(sample) if sample.failed => {}
                Some(sample) => {
                    sample.failed = !worked;
                    sample.is_caller_error = is_caller_error;
                }
                None => window.push_back(Sample {
                    call: call.clone(),
                    caller: caller.clone(),
                    session,
                    by_version,
                    accepted_at,
                    failed: !worked,
                    is_caller_error,
                }),
            }
            window.drain(..window.len().saturating_sub(WINDOW));
        }
    }

    /// Returns the rollback that the skill's canary has earned, if any, and the reason to record with it.
    pub fn rollback(&self, history: &History) -> Option<(Change, String)> {
        let since = history.canary.as_ref()?.since;
        let canary = history.canary()?;
        let live = history.live()?;
        let canary_calls = self.samples(canary, since);
        let live_calls = self.samples(live, Timestamp::MIN);
        let rate = FailureRate::of(&canary_calls, |_| true);
        let baseline = FailureRate::of(&live_calls, |_| true);
        // In an outage that hits both versions, the live version's good past must not count against the canary.
        let concurrent = FailureRate::of(&live_calls, |sample| sample.accepted_at >= since);
        let is_shared_outage = concurrent.failures > 0 && !rate.is_clearly_worse_than(concurrent);
        let is_worse = rate.is_clearly_worse_than(baseline) && !is_shared_outage;
        (is_worse && is_canary_to_blame(&canary_calls, &live_calls)).then(|| {
            let reason = format!(
                "The canary failed {} of {} calls, and the live version {} of {}.",
                rate.failures, rate.calls, baseline.failures, baseline.calls
            );
            let change = Change::RolledBack {
                skill: canary.pin.name.clone(),
                from: canary.pin.version.clone(),
                to: live.pin.version.clone(),
            };
            (change, reason)
        })
    }

    fn samples(&self, version: &PublishedVersion, since: Timestamp) -> Vec<&Sample> {
        let window = self.0.get(&version.reference());
        window.into_iter().flatten().filter(|sample| sample.accepted_at >= since).collect()
    }
}

/// Says whether the canary's failures are more than the doing of the one caller that had most of them.
fn is_canary_to_blame(canary: &[&Sample], live: &[&Sample]) -> bool {
    let failures = canary.iter().filter(|sample| sample.failed).map(|sample| &*sample.caller).counts();
    // The name breaks a tie, so that every router suspects the same caller.
    let Some((_, suspect)) = failures.into_iter().map(|(name, count)| (count, name)).max() else {
        return false;
    };
    let others = FailureRate::of(canary, |sample| sample.caller != suspect);
    if others.is_above(FailureRate::of(live, |_| true)) {
        return true;
    }
    if others.calls > 0 && others.failures == 0 {
        return false;
    }
    // The suspect's calls are the only evidence, so they are compared with its own calls to the live version.
    // If the skill has other callers, the suspect must not be able to force a rollback on them. Its calls that name
    // the version are then left out, and each of its sessions counts once.
    let is_only_caller = canary.iter().chain(live).all(|sample| sample.caller == suspect);
    let counts = |sample: &Sample| sample.caller == suspect && !sample.is_caller_error;
    let mut sessions = HashSet::new();
    let mut is_fair = |sample: &Sample| {
        !sample.by_version && sample.session.is_none_or(|id| sessions.insert((id, sample.failed)))
    };
    FailureRate::of(canary, |sample| counts(sample) && (is_only_caller || is_fair(sample)))
        .is_clearly_worse_than(FailureRate::of(live, counts))
}

impl FailureRate {
    fn of(samples: &[&Sample], mut counts: impl FnMut(&Sample) -> bool) -> Self {
        let counted = samples.iter().filter(|sample| counts(sample));
        counted.fold(Self::default(), |rate, sample| rate.and(sample.failed))
    }

    fn and(self, failed: bool) -> Self {
        Self { failures: self.failures + usize::from(failed), calls: self.calls + 1 }
    }

    fn is_clearly_worse_than(self, other: Self) -> bool {
        self.failures >= MIN_FAILURES && self.is_above(other)
    }

    fn is_above(self, other: Self) -> bool {
        self.failures > 0 && other.calls > 0 && self.wilson_bound(-Z_SCORE) > other.wilson_bound(Z_SCORE)
    }

    /// Returns one end of the Wilson score interval, which also holds for few calls and for rates near 0 or 1.
    fn wilson_bound(self, z: f64) -> f64 {
        let failures = self.failures as f64;
        let calls = self.calls as f64;
        let spread = (failures * (calls - failures) / calls + z * z / 4.0).sqrt();
        (failures + z * z / 2.0 + z * spread) / (calls + z * z)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    /// Counts how many of 200 canaries are rolled back within 500 calls, when every twentieth call is the canary's.
    fn rolled_back(live_rate: f64, canary_rate: f64) -> usize {
        let is_rolled_back = |seed: &u64| {
            let mut random = fastrand::Rng::with_seed(*seed);
            let mut canary = FailureRate::default();
            let mut live = FailureRate::default();
            let mut latest = VecDeque::new();
            (0..WINDOW).any(|_| {
                for failed in std::iter::repeat_with(|| random.f64() < live_rate).take(19) {
                    latest.push_back(failed);
                    live = live.and(failed);
                    if live.calls > WINDOW {
                        live = FailureRate {
                            failures: live.failures - usize::from(latest.pop_front().unwrap()),
                            calls: WINDOW,
                        };
                    }
                }
                canary = canary.and(random.f64() < canary_rate);
                canary.is_clearly_worse_than(live)
            })
        };
        (0..200).filter(is_rolled_back).count()
    }

    /// Makes `count` calls of one caller, each in a session of its own.
    fn calls(caller: &str, count: u32, failed: bool) -> Vec<Sample> {
        let sample = |n: u32| Sample {
            call: InvocationId::of(caller, &n.to_string()),
            caller: caller.into(),
            session: Some(n),
            by_version: false,
            accepted_at: Timestamp::MIN,
            failed,
            is_caller_error: false,
        };
        (0..count).map(sample).collect()
    }

    fn is_blamed<const N: usize, const M: usize>(canary: [Vec<Sample>; N], live: [Vec<Sample>; M]) -> bool {
        is_canary_to_blame(&Vec::from_iter(canary.iter().flatten()), &Vec::from_iter(live.iter().flatten()))
    }

    #[test]
    fn one_callers_failures_count_only_against_its_own_calls_and_as_a_fair_sample() {
        let good = |caller| calls(caller, 40, false);
        let bad = |caller| calls(caller, 9, true);
        let changed = |change: fn(&mut Sample)| {
            let mut calls = bad("a");
            calls.iter_mut().for_each(change);
            calls
        };
        assert!(is_blamed([bad("a"), bad("b")], [good("c")]));
        assert!(is_blamed([bad("a")], [good("a"), good("b")]));
        assert!(is_blamed([changed(|sample| sample.by_version = true)], [good("a")]));

        assert!(!is_blamed([bad("a")], [good("b")]));
        assert!(!is_blamed([bad("a"), calls("b", 3, false)], [good("a")]));
        assert!(!is_blamed([changed(|sample| sample.by_version = true)], [good("a"), good("b")]));
        assert!(!is_blamed([changed(|sample| sample.session = Some(0))], [good("a"), good("b")]));
        assert!(!is_blamed([changed(|sample| sample.is_caller_error = true)], [good("a")]));
    }

    #[test]
    fn chance_alone_rolls_nothing_back_and_a_worse_canary_goes() {
        for rate in [0.01, 0.1, 0.5] {
            assert!(rolled_back(rate, rate) <= 1, "{rate}");
        }
        assert_eq!(rolled_back(0.01, 0.15), 200);
        assert_eq!(rolled_back(0.1, 0.3), 200);
    }

    #[test]
    fn an_outage_that_also_hits_the_live_version_rolls_nothing_back() {
        let mut registry = TestRegistry::with_live(&["pay@1.0.0"]);
        registry.publish_canary("pay@1.1.0", "");
        let failing_now = || {
            let now = |sample| Sample { accepted_at: Timestamp::MAX, ..sample };
            calls("a", 9, true).into_iter().map(now)
        };
        let mut monitor = CanaryMonitor::default();
        monitor.0.insert(reference("pay@1.1.0"), failing_now().collect());
        monitor.0.insert(reference("pay@1.0.0"), calls("a", 400, false).into());
        let (_, reason) = monitor.rollback(&registry.of("pay")).unwrap();
        assert_eq!(reason, "The canary failed 9 of 9 calls, and the live version 0 of 400.");

        monitor.0.entry(reference("pay@1.0.0")).or_default().extend(failing_now());
        assert_eq!(monitor.rollback(&registry.of("pay")), None);
    }
}

//! What a drill found. `--json` prints it, so its fields are public: add to them, never change them.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use skillet_skill::{Effects, text::size};

use crate::{
    Fallback, History, Violation, check,
    history::{Acceptance, CallHistory},
};

const MAX_VIOLATIONS_SHOWN: usize = 100;

#[derive(Default, Serialize)]
pub struct DrillReport {
    pub passed: bool,
    pub seed: Option<u64>,
    pub duration_ms: Option<u64>,
    pub calls: Counts,
    pub effects: EffectsReport,
    pub faults: Vec<FaultReport>,
    pub memory: Vec<Memory>,
    pub violation_count: usize,
    /// The first `MAX_VIOLATIONS_SHOWN` violations.
    pub violations: Vec<Violation>,
    /// The reasons, other than a violation, for which the drill fails.
    pub shortfalls: Vec<String>,
    /// The tickets of skills with real effects, which a person must look into.
    pub tickets_left_open: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Counts {
    pub ok: usize,
    pub failed: usize,
    pub unknown: usize,
    /// The calls that were answered with `ALREADY_DONE`. They count here only, even if an earlier try got no answer.
    pub already_done: usize,
    /// The number of calls in each state when they were read back.
    pub states: BTreeMap<&'static str, usize>,
    pub irreversible_effects: usize,
}

/// What is known of the effects that the calls had.
#[derive(Default, Serialize)]
pub struct EffectsReport {
    /// Whether effects were counted, and for every skill that has any.
    pub checked: bool,
    /// The number of keys whose effects were counted.
    pub keys: usize,
    /// The number of effects under those keys.
    pub counted: u64,
    /// The skills with effects that nothing counted.
    pub unchecked: Vec<String>,
}

#[derive(Serialize)]
pub struct FaultReport {
    #[serde(rename = "type")]
    pub kind: String,
    pub target: String,
    pub at_ms: u64,
    /// How many calls, processes or connections the fault hit.
    pub hits: usize,
    /// How many of the calls that were hit took each fallback.
    pub fallbacks: BTreeMap<Fallback, usize>,
    /// The longest time in which no call succeeded.
    pub stall_ms: u64,
    /// `None` if calls did not recover.
    pub recovery_ms: Option<u64>,
    pub overload: Option<Overload>,
    pub bystanders: Option<Bystanders>,
}

/// The drill's own calls during a neighbour's load.
#[derive(Serialize)]
pub struct Bystanders {
    pub calls: usize,
    pub slowest_ms: u64,
    /// Each distinct way in which one of these calls, or a process, was affected.
    pub harm: Vec<String>,
}

#[derive(Serialize)]
pub struct Overload {
    pub offered_per_second: f64,
    pub served_per_second: f64,
    pub refusal_p50_ms: u64,
    pub refusal_p99_ms: u64,
}

/// The resident memory of a process that was never killed: the medians of the second and the last quarter of the samples.
#[derive(Serialize)]
pub struct Memory {
    pub process: String,
    pub early_bytes: u64,
    pub late_bytes: u64,
}

impl DrillReport {
    /// Adds the counts and violations that `history` shows, and decides whether the drill passed.
    pub fn checked(mut self, history: &History) -> Self {
        for call in &history.calls {
            *match call.status {
                Acceptance::Ok => &mut self.calls.ok,
                _ if call.was_already_done() && call.read_back.is_none() => &mut self.calls.already_done,
                Acceptance::Failed => &mut self.calls.failed,
                Acceptance::Unknown => &mut self.calls.unknown,
            } += 1;
            if let Some(last) = &call.read_back {
                *self.calls.states.entry(last.state.as_str()).or_default() += 1;
            }
        }
        self.calls.irreversible_effects = history.effects.len();
        self.effects = EffectsReport::of(history);
        self.shortfalls.extend(history.check_failure.iter().map(|why| format!("the check failed: {why}")));
        if history.counted.is_some() && self.effects.counted == 0 {
            self.shortfalls.push("the check saw no effect under any of the drill's keys".into());
        }
        self.violations = check(history);
        self.violation_count = self.violations.len();
        self.violations.truncate(MAX_VIOLATIONS_SHOWN);
        self.shortfalls.extend((self.calls.ok == 0).then(|| "no call was accepted".into()));
        Self { passed: self.violations.is_empty() && self.shortfalls.is_empty(), ..self }
    }

    /// Adds the memory of each process with at least four samples, and a shortfall if it grew by over `limit` times.
    pub(crate) fn add_memory(&mut self, samples: BTreeMap<String, Vec<u64>>, limit: Option<f64>) {
        for (process, samples) in samples.into_iter().filter(|(_, samples)| samples.len() >= 4) {
            let quarter = samples.len() / 4;
            let early_bytes = percentile(&samples[quarter..2 * quarter], 50);
            let late_bytes = percentile(&samples[samples.len() - quarter..], 50);
            if let Some(limit) = limit.filter(|limit| late_bytes as f64 > limit * early_bytes as f64) {
                let [early, late] = [early_bytes, late_bytes].map(size);
                self.shortfalls.push(format!("{process} grew from {early} to {late}, over {limit} times"));
            }
            self.memory.push(Memory { process, early_bytes, late_bytes });
        }
        if limit.is_some() && self.memory.is_empty() {
            self.shortfalls.push("memory was not measured; that needs Linux and four faults".into());
        }
    }
}

impl EffectsReport {
    fn of(History { calls, counted, .. }: &History) -> Self {
        let keys =
            calls.iter().filter(|_| counted.is_some()).filter_map(|call| call.key.as_ref()).unique().count();
        let is_counted =
            |call: &CallHistory| call.is_irreversible || (call.key.is_some() && counted.is_some());
        let unchecked = calls.iter().filter(|call| call.effects != Effects::None && !is_counted(call));
        let unchecked = unchecked.map(|call| &call.skill).unique().cloned().collect_vec();
        Self {
            checked: unchecked.is_empty() && calls.iter().any(is_counted),
            keys,
            counted: counted.iter().flat_map(BTreeMap::values).map(|count| u64::from(*count)).sum(),
            unchecked,
        }
    }
}

/// Uses the nearest-rank method.
pub(crate) fn percentile(values: &[u64], percent: usize) -> u64 {
    let rank = (values.len() * percent).div_ceil(100);
    values.iter().copied().sorted_unstable().nth(rank.saturating_sub(1)).unwrap_or(0)
}

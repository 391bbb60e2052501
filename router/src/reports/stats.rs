//! Counts the ledger's calls by skill, version and step, and finds skills that are unused or overlap.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use indexmap::IndexMap;
use jiff::Timestamp;
use skillet_engine::{CallSummary, StepSummary};
use skillet_registry::VersionRole;
use skillet_routing::Overlap;
use skillet_skill::{Name, Problem, SkillRef, State};
use skillet_store::{Listed, Start};

use super::{CLOCK_SKEW, Reports};
use crate::{access::SkillScope, problems::interrupted, routing::Routing};

const MAX_OVERLAPS: usize = 100;

#[derive(Default)]
pub(crate) struct Stats {
    pub versions: BTreeMap<SkillRef, VersionStats>,
    /// Enabled skills with no call in the period and no recent success, each with the time of its first publish.
    pub unused: Vec<(Name, Timestamp)>,
    /// `None` if there are too many skills to compare each pair.
    pub overlaps: Option<Vec<Overlap>>,
}

#[derive(Default)]
pub(crate) struct VersionStats {
    pub role: Option<VersionRole>,
    pub calls: Tally,
    /// Each step by its path, in the order in which the steps first ran.
    pub steps: IndexMap<String, Tally>,
}

#[derive(Default)]
pub(crate) struct Tally {
    pub total: u64,
    pub succeeded: u64,
    pub degraded: u64,
    pub failed: u64,
    pub causes: BTreeMap<String, u64>,
    micros: Vec<u64>,
}

impl Reports {
    /// Reports on the calls accepted from `since` on: those of `skill`, or of every skill in scope if that is empty.
    pub async fn stats(&self, scope: &SkillScope, skill: &str, since: Timestamp) -> Result<Stats, Problem> {
        let Routing { catalogue, learning, .. } = &*self.routing;
        let only = catalogue.canonical_filter(skill, scope).await?.map(|skill| skill.name);
        let _permit = self.scans.acquire().await;
        catalogue.catch_up().await?;
        learning.catch_up().await?;
        let is_wanted =
            |name: &Name| only.as_ref().is_none_or(|only| only == name) && catalogue.allows(scope, name);

        let mut stats = Stats::default();
        let start = Start::Time(since.checked_sub(CLOCK_SKEW).unwrap_or(since));
        let count = |call: Listed| {
            if call.summary.accepted_at >= since {
                stats.count(call.summary, is_wanted)
            }
        };
        let last = *self.store.ledger.extent().await?.end();
        self.store.ledger.summaries(start).await?.until(last, count).await?;

        let index = self.routing.index();
        let called: HashSet<Name> = stats.versions.keys().map(|version| version.name.clone()).collect();
        let skills = catalogue.mirror.read().skills.clone();
        for (name, history) in skills.into_iter().filter(|(name, _)| is_wanted(name)) {
            for serving in history.serving() {
                // A canary and its live version are there to be compared, so both are shown even with no calls.
                if history.canary.is_some() || stats.versions.contains_key(&serving.reference()) {
                    let version = stats.versions.entry(serving.reference()).or_default();
                    version.role = history.role_of(&serving.pin.version);
                }
            }
            if !called.contains(&name)
                && !index.succeeded_recently(&name)
                && !history.disabled.contains_key(&None)
            {
                stats.unused.extend(history.events.first().map(|(_, first)| (name, first.at)));
            }
        }

        let compare = move || index.overlaps(only.as_ref());
        stats.overlaps = tokio::task::spawn_blocking(compare).await.map_err(interrupted)?;
        if let Some(pairs) = &mut stats.overlaps {
            pairs.retain(|pair| pair.skills.iter().all(|skill| catalogue.allows(scope, skill)));
            pairs.truncate(MAX_OVERLAPS);
        }
        Ok(stats)
    }
}

impl Stats {
    /// Counts the call for its own skill, with its steps, and once more for each skill that a step called.
    fn count(&mut self, call: CallSummary, is_wanted: impl Fn(&Name) -> bool) {
        let parts = call.into_steps();
        for part in &parts {
            let Some(version) = part.skill.as_ref().filter(|it| is_wanted(&it.name)) else { continue };
            let VersionStats { calls, steps, .. } = self.versions.entry(version.clone()).or_default();
            calls.add(part);
            let is_whole_call = part.path.is_empty();
            for step in parts.iter().skip(1).filter(|_| is_whole_call) {
                steps.entry(step.path.clone()).or_default().add(step);
            }
        }
    }
}

impl Tally {
    pub fn success_rate(&self) -> Option<f64> {
        let ended = self.succeeded + self.degraded + self.failed;
        (ended > 0).then(|| self.succeeded as f64 / ended as f64)
    }

    /// Returns a percentile of the durations, by the nearest-rank method.
    pub fn percentile(&mut self, percent: usize) -> Option<Duration> {
        let rank = (self.micros.len() * percent).div_ceil(100).checked_sub(1)?;
        Some(Duration::from_micros(*self.micros.select_nth_unstable(rank).1))
    }

    fn add(&mut self, step: &StepSummary) {
        self.total += 1;
        let Some(worked) = step.worked() else { return };
        *match step.state {
            _ if worked => &mut self.succeeded,
            State::Degraded => &mut self.degraded,
            _ => &mut self.failed,
        } += 1;
        if let Some(cause) = step.cause.as_ref().filter(|_| !worked) {
            *self.causes.entry(cause.to_string()).or_default() += 1;
        }
        self.micros.extend(step.micros);
    }
}

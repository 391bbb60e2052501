//! Counts the ledger's calls by skill, version and step.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use jiff::Timestamp;
use skillet_engine::{CallSummary, StepSummary};
use skillet_routing::Overlap;
use skillet_skill::{Name, Problem, SkillRef, State};
use skillet_store::Start;

use crate::{Router, access::SkillScope, reports::listing::CLOCK_SKEW, router::interrupted};

pub(crate) struct Stats {
    pub versions: BTreeMap<SkillRef, Counted>,
    /// Each with the time of its first publish.
    pub unused: Vec<(Name, Timestamp)>,
    pub overlaps: Option<Vec<Overlap>>,
}

#[derive(Default)]
pub(crate) struct Counted {
    pub calls: Tally,
    /// In the order they first ran.
    pub steps: Vec<(String, Tally)>,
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

impl Router {
    pub(crate) async fn stats(
        &self,
        reach: &SkillScope,
        only: Option<&Name>,
        since: Timestamp,
    ) -> Result<Stats, Problem> {
        let _turn = self.surveys.acquire().await;
        self.catalogue.catch_up().await?;
        self.learning.catch_up().await?;
        let is_wanted =
            |name: &Name| only.is_none_or(|only| only == name) && self.catalogue.allows(reach, name);
        let (ledger, mut versions) = (&self.store.ledger, BTreeMap::new());
        let last = *ledger.extent().await?.end();
        let outlines = ledger.summaries(Start::Time(since.checked_sub(CLOCK_SKEW).unwrap_or(since))).await?;
        outlines
            .until(last, |call| {
                if call.summary.accepted_at >= since {
                    count(call.summary, &is_wanted, &mut versions)
                }
            })
            .await?;

        let called: HashSet<Name> = versions.keys().map(|version| version.name.clone()).collect();
        let (recall, mut unused) = (self.chooser.recall.clone(), Vec::new());
        let skills: Vec<_> = self
            .catalogue
            .registry
            .read()
            .skills
            .clone()
            .into_iter()
            .filter(|(name, _)| is_wanted(name))
            .collect();
        for (name, history) in skills {
            if history.canary.is_some() {
                for stored in history.live().into_iter().chain(history.canary()) {
                    versions
                        .entry(SkillRef { name: name.clone(), version: Some(stored.pin.version.clone()) })
                        .or_default();
                }
            }
            if !called.contains(&name)
                && !recall.succeeded_of_late(&name)
                && !history.disabled.contains_key(&None)
            {
                unused.extend(history.events.first().map(|(_, first)| (name, first.at)));
            }
        }
        let only = only.cloned();
        let mut overlaps =
            tokio::task::spawn_blocking(move || recall.overlaps(only.as_ref())).await.map_err(interrupted)?;
        if let Some(pairs) = &mut overlaps {
            pairs.retain(|pair| pair.skills.iter().all(|skill| self.catalogue.allows(reach, skill)));
        }
        Ok(Stats { versions, unused, overlaps })
    }
}

fn count(call: CallSummary, is_wanted: &impl Fn(&Name) -> bool, versions: &mut BTreeMap<SkillRef, Counted>) {
    let pieces = call.into_steps();
    for piece in &pieces {
        let Some(version) = piece.skill.as_ref().filter(|version| is_wanted(&version.name)) else { continue };
        let counted = versions.entry(version.clone()).or_default();
        counted.calls.add(piece);
        for step in pieces.iter().skip(1).filter(|_| piece.path.is_empty()) {
            let known = counted.steps.iter().position(|(path, _)| *path == step.path);
            let index = known.unwrap_or_else(|| {
                counted.steps.push((step.path.clone(), Tally::default()));
                counted.steps.len() - 1
            });
            counted.steps[index].1.add(step);
        }
    }
}

impl Tally {
    fn add(&mut self, piece: &StepSummary) {
        self.total += 1;
        let Some(worked) = piece.worked() else { return };
        *match piece.state {
            _ if worked => &mut self.succeeded,
            State::Degraded => &mut self.degraded,
            _ => &mut self.failed,
        } += 1;
        if let Some(cause) = piece.cause.as_ref().filter(|_| !worked) {
            *self.causes.entry(cause.to_string()).or_default() += 1;
        }
        self.micros.extend(piece.micros);
    }

    pub fn success_rate(&self) -> Option<f64> {
        let ended = self.succeeded + self.degraded + self.failed;
        (ended > 0).then(|| self.succeeded as f64 / ended as f64)
    }

    /// By nearest rank.
    pub fn percentile(&mut self, percent: usize) -> Option<Duration> {
        let rank = (self.micros.len() * percent).div_ceil(100).checked_sub(1)?;
        Some(Duration::from_micros(*self.micros.select_nth_unstable(rank).1))
    }
}

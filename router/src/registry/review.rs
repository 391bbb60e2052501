//! The gates that compare a version with other skills. They run at its publish, and again whenever it is to serve
//! more, for the skills that have gone live since.

use std::{collections::HashSet, sync::Arc};

use semver::Version;
use skillet_routing::{Decision, Overlap, Review, RoutingRegression, eval::Case};
use skillet_skill::{Manifest, Name, Problem, SkillRef, text::clip};
use skillet_store::{Change, History, Stored};

use crate::{
    Checked, Gate, Router, access::SkillScope, registry::catalogue::HIDDEN_SKILL,
    registry::change::Transition, registry::composition::View, registry::gates::compatibility,
    router::interrupted,
};

/// What a version is compared with.
pub(crate) struct Field {
    pub golden: Vec<Case>,
    /// `None` for every skill.
    pub rivals: Option<HashSet<Name>>,
}

impl Router {
    pub(crate) async fn try_in_routing(
        &self,
        live: Option<Arc<Manifest>>,
        newcomer: &Arc<Manifest>,
        Field { golden, rivals }: Field,
        reach: &SkillScope,
    ) -> Result<[Checked; 2], Problem> {
        // A skill that was published a moment ago must be compared by meaning too.
        self.index.embed_changes().await;
        let (recall, after) = (self.chooser.recall.clone(), newcomer.clone());
        let _turn = self.surveys.acquire().await;
        let review = move || recall.review(live, after, &golden, rivals.as_ref());
        let Review { duplicates, regressions, replayed, keyword_only_reason } =
            tokio::task::spawn_blocking(review).await.map_err(interrupted)?;
        let may_see = |skill: &Name| self.catalogue.allows(reach, skill);
        let twin = |Overlap { skills: [_, other], likeness }: &Overlap| match may_see(other) {
            true => format!("it is a near-duplicate of `{other}` (likeness {likeness:.2})"),
            false => format!("it is a near-duplicate of {HIDDEN_SKILL}"),
        };
        let theft = |theft: &RoutingRegression| match theft.is_golden {
            true if !matches!(reach, SkillScope::All) => {
                "a request of the golden set would be routed worse; an operator's --dry-run shows which"
                    .into()
            }
            false if !theft.expect.iter().all(may_see) => {
                format!("it would take, or tie for, a request of {HIDDEN_SKILL}")
            }
            _ => told(theft, &newcomer.name),
        };
        let how =
            keyword_only_reason.map(|why| format!(", by keyword only, because {why}")).unwrap_or_default();
        Ok([
            Gate::Duplicate.found(distinct(duplicates.iter().map(twin)), String::new()),
            Gate::Routing
                .found(distinct(regressions.iter().map(theft)), format!("{replayed} requests replayed{how}")),
        ])
    }

    /// What the version's own gates could not have seen. `reviewed_until` is the position up to which this change
    /// has been reviewed already. A rollback is not held up by a matter of wording.
    pub(crate) async fn review_again(
        &self,
        transition: &Transition<'_>,
        view: &View<'_>,
        reviewed_until: Option<u64>,
        reach: &SkillScope,
    ) -> Result<Vec<Checked>, Problem> {
        let Transition { before, after, .. } = transition;
        let stored = match transition.enables_the_skill() {
            true => after.live(),
            false => transition.arrivals().first().copied(),
        };
        let Some(stored) = stored.filter(|_| !transition.is_a_rollback()) else { return Ok(Vec::new()) };
        let (version, manifest) = (&stored.pin.version, view.manifest(stored).await?);
        let live = match before.live().filter(|_| !transition.enables_the_skill()) {
            Some(live) => Some(self.catalogue.manifest(live).await?),
            None => None,
        };
        let mut checks = Vec::new();
        if let Some(live) = live.as_ref().filter(|live| live.version < *version) {
            checks.push(compatibility(&manifest, live).await?);
        }
        let since = reviewed_until.unwrap_or_else(|| match transition.enables_the_skill() {
            true => disabled_at(before),
            false => published_at(before, version),
        });
        if !after.is_disabled(version)
            && let Some(field) = self.field_since(stored, since).await?
        {
            checks.extend(self.try_in_routing(live, &manifest, field, reach).await?);
        }
        checks.retain(|check| !check.findings.is_empty() && !was_overridden(before, version, check.gate));
        Ok(checks)
    }

    /// What has changed after the position `since`, if anything has.
    async fn field_since(&self, Stored { pin, .. }: &Stored, since: u64) -> Result<Option<Field>, Problem> {
        // An operator who let the later skill past these gates has answered for the pair.
        let is_a_rival = |history: &History| {
            let is_answered_for = |live| {
                [Gate::Duplicate, Gate::Routing].iter().any(|gate| was_overridden(history, live, *gate))
            };
            history.live_since > since && !history.live.as_ref().is_some_and(is_answered_for)
        };
        let rivals: HashSet<Name> = {
            let skills = &self.catalogue.registry.read().skills;
            let others = skills.iter().filter(|(name, history)| **name != pin.name && is_a_rival(history));
            others.map(|(name, _)| name.clone()).collect()
        };
        let golden_is_new = self.catalogue.registry.history(None).position() > since;
        if rivals.is_empty() && !golden_is_new {
            return Ok(None);
        }
        let mut golden = self.golden_cases().await?;
        golden.retain(|case| {
            golden_is_new || case.expect.iter().any(|name| *name == pin.name || rivals.contains(name))
        });
        Ok(Some(Field { golden, rivals: Some(rivals) }))
    }
}

fn was_overridden(history: &History, version: &Version, gate: Gate) -> bool {
    history.overrides(version).any(|earlier| [gate.as_str(), Gate::All.as_str()].contains(&&*earlier.gate))
}

fn published_at(history: &History, version: &Version) -> u64 {
    let is_it = |change: &Change| matches!(change, Change::Published(it) if it.pin.version == *version);
    history.events.iter().rfind(|(_, event)| is_it(&event.change)).map_or(0, |(position, _)| *position)
}

/// The position from which the skill as a whole has been disabled.
fn disabled_at(history: &History) -> u64 {
    let latest = history.events.iter().rev();
    let since_enabled = latest
        .take_while(|(_, event)| !matches!(event.change, Change::Enabled(SkillRef { version: None, .. })));
    let disablings = since_enabled
        .filter(|(_, event)| matches!(event.change, Change::Disabled(SkillRef { version: None, .. })));
    disablings.map(|(position, _)| *position).min().unwrap_or(0)
}

/// Findings about what is hidden read alike, and their number would tell of it too.
fn distinct(findings: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = HashSet::new();
    findings.filter(|finding| seen.insert(finding.clone())).collect()
}

fn told(theft: &RoutingRegression, newcomer: &Name) -> String {
    let owners: Vec<String> = theft.expect.iter().map(|name| format!("`{name}`")).collect();
    let (query, owners) = (clip(&theft.query, 200), owners.join(" and "));
    let source = if theft.is_golden { "golden set" } else { "example" };
    match theft.first.as_ref() {
        _ if theft.expect.is_empty() => format!("it would take “{query}” ({source}), which no skill should"),
        _ if theft.expect.contains(newcomer) => format!("it would lose its own “{query}” ({source})"),
        Some(first) if first == newcomer || theft.decision == Decision::Several => {
            format!("it would take “{query}” ({source}) from {owners}")
        }
        _ => format!("it would tie with {owners} for “{query}” ({source})"),
    }
}

//! The `duplicate` and `routing` gates: a version must not copy another skill, or take the requests meant for one.
//!
//! At publish time the version is compared with every skill. At each later release it is compared again, with the
//! skills that have gone live since.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use itertools::Itertools;
use skillet_registry::{Gate, GateResult, HIDDEN_SKILL, History, PublishedVersion, Source};
use skillet_routing::{Decision, Overlap, Review, RoutingRegression, eval::GoldenCase};
use skillet_skill::{Manifest, Name, Problem, text::clip};

use super::check::{Check, PublishContext, ReleaseContext};
use crate::{access::SkillScope, problems::interrupted, registry::Registry};

pub(super) const DUPLICATE: Gate =
    Gate::new("duplicate", "Publish a version of that skill, or say in the description how the two differ.")
        .revealing_other_skills();
pub(super) const ROUTING: Gate =
    Gate::new("routing", "Narrow the description, hints and examples, or add `negative_description`.")
        .revealing_other_skills();

pub(super) struct DuplicateAndRouting;

/// What a version is compared with.
struct Comparison {
    golden: Vec<GoldenCase>,
    /// `None` for every skill.
    skills: Option<HashSet<Name>>,
}

#[async_trait]
impl Check for DuplicateAndRouting {
    async fn on_publish(&self, context: &PublishContext<'_>) -> Result<Vec<GateResult>, Problem> {
        let &PublishContext { registry, candidate, history, scope, .. } = context;
        let everything = Comparison { golden: registry.golden_cases().await?, skills: None };
        review(registry, history.live(), &candidate.package.manifest, everything, scope).await
    }

    async fn on_release(&self, context: &ReleaseContext<'_>) -> Result<Vec<GateResult>, Problem> {
        let &ReleaseContext { registry, transition, preview, checked_until, scope, .. } = context;
        let released = transition.released().filter(|it| !transition.after.is_disabled(&it.pin.version));
        let Some(released) = released else { return Ok(Vec::new()) };
        let version = &released.pin.version;
        let since = checked_until.unwrap_or_else(|| match transition.enables_the_skill() {
            true => transition.before.disabled_since(),
            false => transition.before.release_of(version).map_or(0, |(position, _)| position),
        });
        let Some(changes) = changes_since(registry, &released.pin.name, since).await? else {
            return Ok(Vec::new());
        };
        let manifest = preview.manifest(released).await?;
        let results = review(registry, transition.replaced(), &manifest, changes, scope).await?;
        Ok(context.new_failures(version, results))
    }
}

/// Returns the other skills and the golden requests that are new after the position `since`, if there are any.
async fn changes_since(registry: &Registry, skill: &Name, since: u64) -> Result<Option<Comparison>, Problem> {
    let mirror = &registry.catalogue.mirror;
    // An operator who let the later skill past these gates has already accepted the pair.
    let is_new = |history: &History| {
        let is_accepted = |live| [DUPLICATE, ROUTING].iter().any(|gate| history.was_overridden(live, *gate));
        history.live_since > since && !history.live.as_ref().is_some_and(is_accepted)
    };
    let skills: HashSet<Name> = {
        let snapshot = mirror.read();
        let others = snapshot.skills.iter().filter(|(name, history)| *name != skill && is_new(history));
        others.map(|(name, _)| name.clone()).collect()
    };
    let golden_is_new = mirror.history(None).position() > since;
    if skills.is_empty() && !golden_is_new {
        return Ok(None);
    }
    let mut golden = registry.golden_cases().await?;
    golden.retain(|case| golden_is_new || case.expect.iter().any(|it| it == skill || skills.contains(it)));
    Ok(Some(Comparison { golden, skills: Some(skills) }))
}

/// Replays requests with `new` in the place of `live`, and words the findings for a reader with `scope`.
async fn review(
    registry: &Registry,
    live: Option<&Arc<PublishedVersion>>,
    new: &Arc<Manifest>,
    Comparison { golden, skills }: Comparison,
    scope: &SkillScope,
) -> Result<Vec<GateResult>, Problem> {
    let live = match live {
        Some(live) => Some(registry.catalogue.manifest(live).await?),
        None => None,
    };
    // A skill that was published a moment ago must be compared by its embedding too.
    registry.routing.embed_changes().await;
    let _permit = registry.scans.acquire().await;
    let index = registry.routing.index();
    let manifest = new.clone();
    let replay = move || index.review(live, manifest, &golden, skills.as_ref());
    let Review { duplicates, regressions, replayed, keyword_only_reason } =
        tokio::task::spawn_blocking(replay).await.map_err(interrupted)?;

    let can_see = |skill: &Name| registry.catalogue.allows(scope, skill);
    let duplicates = duplicates.iter().map(|Overlap { skills: [_, other], likeness }| match can_see(other) {
        true => format!("it is a near-duplicate of `{other}` (likeness {likeness:.2})"),
        false => format!("it is a near-duplicate of {HIDDEN_SKILL}"),
    });
    let regressions = regressions.iter().map(|regression| match regression.is_golden {
        true if !scope.is_all() => {
            "a request of the golden set would be routed worse; an operator's --dry-run shows which".into()
        }
        false if !regression.expect.iter().all(can_see) => {
            format!("it would take, or tie for, a request of {HIDDEN_SKILL}")
        }
        _ => describe(regression, &new.name),
    });
    let how = keyword_only_reason.map(|why| format!(", by keyword only, because {why}")).unwrap_or_default();
    // Findings about hidden skills read alike, and the number of repeats would reveal something of those skills.
    Ok(vec![
        DUPLICATE.result(duplicates.unique()),
        ROUTING.result(regressions.unique()).with_note(format!("{replayed} requests replayed{how}")),
    ])
}

fn describe(regression: &RoutingRegression, skill: &Name) -> String {
    let RoutingRegression { query, is_golden, expect, decision, first } = regression;
    let owners = expect.iter().map(|name| format!("`{name}`")).join(" and ");
    let request = format!("“{}” ({})", clip(query, 200), if *is_golden { "golden set" } else { "example" });
    match first {
        _ if expect.is_empty() => format!("it would take {request}, which no skill should"),
        _ if expect.contains(skill) => format!("it would lose its own {request}"),
        Some(first) if first == skill || *decision == Decision::Several => {
            format!("it would take {request} from {owners}")
        }
        _ => format!("it would tie with {owners} for {request}"),
    }
}

//! The one path by which a skill's history grows. Each change is authorised, put through the gates, and stored only if
//! what the gates saw is still current.

use std::sync::Arc;

use parking_lot::Mutex;
use skillet_registry::{
    Actor, Change, ChangeOutcome, Event, GateResult, History, Overrides, Preview, Source, Transition,
};
use skillet_skill::{Name, Problem, SkillRef};

use super::{
    Catalogue, Registry,
    candidate::Candidate,
    case_runs::CaseRuns,
    gates::{self, ReleaseContext},
    service::{MAX_APPEND_ATTEMPTS, too_many_conflicts},
};
use crate::access::{Caller, Role};

/// What a caller can ask for with any publish or release.
#[derive(Default)]
pub(crate) struct ChangeOptions {
    /// The names of the gates to override.
    pub overrides: Vec<String>,
    pub reason: String,
    /// Runs every check, and stores nothing.
    pub dry_run: bool,
}

pub(super) struct Proposal<'a> {
    pub by: &'a Caller,
    pub skill: &'a Name,
    pub overrides: &'a Overrides,
    pub dry_run: bool,
    pub package: Option<NewPackage<'a>>,
}

/// The package of a publish, which the registry does not have yet.
pub(super) struct NewPackage<'a> {
    pub candidate: &'a Candidate,
    /// What the gates found at publish time, when they had seen the registry up to the position `checked_until`.
    pub results: Vec<GateResult>,
    pub checked_until: u64,
    /// The packages that are published together with this one, and are not stored yet. The gates take them as live.
    pub others: &'a [&'a Candidate],
    pub case_runs: &'a CaseRuns<'a>,
}

impl ChangeOptions {
    /// Only an operator may override: a gate that a publisher could lift would protect nobody else.
    pub(super) fn authorised_overrides(&self, by: &Caller) -> Result<Overrides, Problem> {
        if !self.overrides.is_empty() {
            by.require_role(&[Role::Operator], "override a gate")?;
        }
        Overrides::parse(&self.overrides, &self.reason, &gates::all())
    }
}

impl Registry {
    /// Stores the event that `decide` makes from the skill's history, and returns the outcome with the gates' results.
    /// If another change is stored first, `decide` and the release gates run again.
    pub(super) async fn change(
        &self,
        Proposal { by, skill, overrides, dry_run, package }: Proposal<'_>,
        mut decide: impl FnMut(&History, Actor) -> Result<ChangeOutcome, Problem>,
    ) -> Result<(ChangeOutcome, Vec<GateResult>), Problem> {
        let catalogue = &*self.catalogue;
        let mut unstored = package.as_ref().map(|package| package.candidate);
        let unpublished = unstored.map(|candidate| &candidate.package.manifest);
        let mut checked_until = package.as_ref().map(|package| package.checked_until);
        let others = package.as_ref().map_or(&[][..], |package| package.others);
        let no_packages = CaseRuns::new(&self.store, Vec::new());
        let case_runs = package.as_ref().map_or(&no_packages, |package| package.case_runs);
        let mut results = package.map(|package| package.results).unwrap_or_default();
        let append_lock = Mutex::new(None);
        // The lock must not be held while cases run, or a rollback on this router would wait for them.
        let release_lock = || drop(append_lock.lock().take());
        for _ in 0..MAX_APPEND_ATTEMPTS {
            let basis = self.basis(Some(skill)).await?;
            catalogue.authorise(by, skill, &basis.history, unpublished.map(Arc::as_ref))?;
            let actor = Actor {
                name: &by.name,
                is_operator: by.has_role(Role::Operator),
                at: self.store.now(),
                reason: overrides.reason.clone(),
            };
            let mut event = match decide(&basis.history, actor)? {
                ChangeOutcome::Changed(event) => event,
                nothing_to_store => return Ok((nothing_to_store, results)),
            };

            let transition = Transition::new(&basis.history, basis.end + 1, &event);
            let replaced =
                others.iter().map(|other| (other.pin.name.clone(), once_live(catalogue, other, &event)));
            let replaced = Vec::from_iter(replaced.chain([(skill.clone(), transition.after.clone())]));
            let manifests =
                Vec::from_iter(others.iter().map(|other| &other.package.manifest).chain(unpublished));
            let preview = Preview::new(catalogue, replaced, manifests);
            authorise_transition(catalogue, by, &transition, &preview).await?;
            let can_see = |skill: &Name| catalogue.allows(&by.scope, skill);
            for version in transition.incoming() {
                if let Some(cycle) = preview.find_cycle(version, &can_see).await? {
                    return Err(cycle);
                }
            }
            let context = ReleaseContext {
                registry: self,
                transition: &transition,
                preview: &preview,
                checked_until,
                scope: &by.scope,
                case_runs,
                before_slow_work: &release_lock,
            };
            gates::on_release(&context, overrides, &mut results).await?;
            checked_until = Some(basis.end);
            let depends_on_other_skills = transition.depends_on_other_skills();
            match overrides.judge(&transition.subject(skill), &results) {
                Ok(overridden) => *event.overrides_mut() = overridden,
                Err(refusal) => return Ok((ChangeOutcome::Refused(refusal), results)),
            }
            if dry_run {
                return Ok((ChangeOutcome::Changed(event), results));
            }

            // Files are stored first, so that no event names a missing file.
            if let Some(candidate) = unstored.take() {
                candidate.store_files(&self.store.blobs).await?;
            }
            // The lock is kept through conflicts, so that the changes on one router cannot starve each other.
            if depends_on_other_skills && append_lock.lock().is_none() {
                let guard = self.append_lock.lock().await;
                *append_lock.lock() = Some(guard);
            }
            if self.append(&event, &basis, depends_on_other_skills.then_some(basis.end)).await? {
                release_lock();
                self.routing.embed_changes().await;
                return Ok((ChangeOutcome::Changed(event), results));
            }
        }
        Err(too_many_conflicts())
    }
}

/// The history that a candidate's skill will have. `like` is an event of the same request.
fn once_live(catalogue: &Catalogue, candidate: &Candidate, like: &Event) -> Arc<History> {
    let mut event = like.clone();
    event.change = Change::Published(candidate.release().into());
    Transition::new(&catalogue.history(&candidate.pin.name), u64::MAX, &event).after
}

/// Authorises what an event does, once the event is known.
async fn authorise_transition(
    catalogue: &Catalogue,
    by: &Caller,
    transition: &Transition<'_>,
    preview: &Preview<'_, Catalogue>,
) -> Result<(), Problem> {
    let Transition { before, event, .. } = transition;
    for version in transition.incoming() {
        let manifest = preview.manifest(version).await?;
        catalogue.authorise(by, &version.pin.name, before, Some(&manifest))?;
    }
    if let Change::Disabled(SkillRef { version: Some(version), .. })
    | Change::Enabled(SkillRef { version: Some(version), .. }) = &event.change
        && let Some(target) = before.versions.get(version)
    {
        by.require_pool(&target.pin.pool)?;
    }
    // Only an operator may undo an operator's disable. If the role was not recorded, any other caller may have had it.
    if let Change::Enabled(target) = &event.change
        && let Some(disabling) = before.disabled.get(&target.version)
        && disabling.by_operator.unwrap_or(disabling.by != by.name)
    {
        by.require_role(&[Role::Operator], &format!("enable `{target}`, which `{}` disabled", disabling.by))?;
    }
    Ok(())
}

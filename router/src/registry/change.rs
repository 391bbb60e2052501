//! The one way in which a skill's history grows: each change is authorised, checked against the whole registry,
//! and stored only if what the checks saw still stands.

use std::sync::Arc;

use semver::Version;
use skillet_skill::{Manifest, Name, Problem, SkillRef};
use skillet_store::{Change, Event, History, Stored};

use crate::{
    Checked, Gate, Router,
    access::{Caller, Role},
    registry::catalogue::{Basis, MOST_RACES, Scope, too_many_races},
    registry::composition::View,
    registry::gates::{Waiver, soak},
    registry::publish::Candidate,
};

pub(crate) struct Proposal<'a> {
    pub by: &'a Caller,
    pub skill: &'a Name,
    pub waiver: &'a Waiver,
    pub dry_run: bool,
    pub upload: Option<Upload<'a>>,
}

/// A package that the registry does not have yet.
pub(crate) struct Upload<'a> {
    pub candidate: &'a Candidate,
    /// What its gates found, which had the registry up to `gated_at`.
    pub checks: Vec<Checked>,
    pub gated_at: u64,
}

pub(crate) enum Outcome {
    /// Things already stood as was asked.
    Unchanged,
    /// The event was stored, or in a dry run would be.
    Changed(Box<Event>),
    /// A gate stopped it.
    Refused(Problem),
}

/// One event, with the skill's history on either side of it.
pub(crate) struct Transition<'a> {
    pub before: &'a History,
    pub after: Arc<History>,
    pub event: &'a Event,
}

impl Router {
    /// Stores the event that `decide` makes of the skill's history, and asks again after each lost race.
    pub(crate) async fn change(
        &self,
        proposal: Proposal<'_>,
        mut decide: impl FnMut(&History) -> Result<Option<Event>, Problem>,
    ) -> Result<(Outcome, Vec<Checked>), Problem> {
        let Proposal { by, skill, waiver, dry_run, upload } = proposal;
        let mut unstored = upload.as_ref().map(|upload| upload.candidate);
        let newcomer = unstored.map(|candidate| &candidate.package.manifest);
        let mut reviewed_until = upload.as_ref().map(|upload| upload.gated_at);
        let mut reviews = upload.map(|upload| upload.checks).unwrap_or_default();
        let mut turn = None;
        for _ in 0..MOST_RACES {
            let basis = self.catalogue.basis(Some(skill)).await?;
            self.authorise(by, skill, &basis.history, newcomer.map(Arc::as_ref))?;
            let Some(mut event) = decide(&basis.history)? else { return Ok((Outcome::Unchanged, reviews)) };
            event.by_operator = Some(by.is(Role::Operator));
            let transition = Transition::new(&basis, &event);
            let view = View::new(&self.catalogue, [(skill.clone(), transition.after.clone())], newcomer);
            self.authorise_transition(by, &transition, &view).await?;
            for arrival in transition.arrivals() {
                view.check_for_a_cycle(arrival, &by.reach).await?;
            }

            let mut checks = Vec::new();
            if let Some(version) = transition.promoted() {
                checks.push(soak(&basis.history, version, self.options.min_soak));
            }
            if !waiver.covers(Gate::All) {
                checks.extend(view.check_composition(&transition, &by.reach).await?);
                let found = self.review_again(&transition, &view, reviewed_until, &by.reach).await?;
                found.into_iter().for_each(|check| check.add_to(&mut reviews));
                reviewed_until = Some(basis.end);
            }
            let checks = [reviews.clone(), checks].concat();
            let scope = transition.scope();
            let event = match waiver.settle(&transition.label(skill), &checks) {
                Ok(overrides) => event.overriding(overrides),
                Err(refusal) => return Ok((Outcome::Refused(refusal), checks)),
            };
            if dry_run {
                return Ok((Outcome::Changed(event.into()), checks));
            }

            // Files go first, so that no event names a missing one.
            if let Some(candidate) = unstored.take() {
                self.store_files(candidate).await?;
            }
            // The turn is kept through lost races, so that the changes on one router cannot starve each other.
            if scope == Scope::Registry && turn.is_none() {
                turn = Some(self.catalogue.turns.lock().await);
            }
            if self.catalogue.append(&event, &basis, scope).await? {
                drop(turn);
                self.index.embed_changes().await;
                return Ok((Outcome::Changed(event.into()), checks));
            }
        }
        Err(too_many_races())
    }

    /// The skill must be the caller's to change as it stands, and so must a version that the caller brings.
    pub(crate) fn authorise(
        &self,
        by: &Caller,
        skill: &Name,
        history: &History,
        version: Option<&Manifest>,
    ) -> Result<(), Problem> {
        let is_in_reach = (history.live.is_none() || self.catalogue.allows(&by.reach, skill))
            && version.is_none_or(|version| by.reach.covers(skill.as_str(), Some(&version.domain)));
        if !is_in_reach {
            let what = format!("publish or release `{skill}`");
            return Err(by.denied(&what, "It is not among its `skills` or `domains`."));
        }
        let pools = history.serving().map(|stored| &stored.pin.pool);
        pools.chain(version.map(|version| &version.pool)).try_for_each(|pool| by.need_pool(pool))
    }

    async fn authorise_transition(
        &self,
        by: &Caller,
        transition: &Transition<'_>,
        view: &View<'_>,
    ) -> Result<(), Problem> {
        let Transition { before, event, .. } = transition;
        for arrival in transition.arrivals() {
            self.authorise(by, &arrival.pin.name, before, Some(&*view.manifest(arrival).await?))?;
        }
        if let Change::Disabled(SkillRef { version: Some(version), .. })
        | Change::Enabled(SkillRef { version: Some(version), .. }) = &event.change
            && let Some(stored) = before.versions.get(version)
        {
            by.need_pool(&stored.pin.pool)?;
        }
        if let Change::Enabled(target) = &event.change
            && let Some(disabling) = before.disabled.get(&target.version)
            // Where the role was not recorded, anyone else may have been an operator.
            && disabling.by_operator.unwrap_or(disabling.by != by.name)
        {
            by.need(&[Role::Operator], &format!("enable `{target}`, which `{}` disabled", disabling.by))?;
        }
        Ok(())
    }
}

impl<'a> Transition<'a> {
    fn new(basis: &'a Basis, event: &'a Event) -> Self {
        let mut after = History::clone(&basis.history);
        after.apply(basis.end + 1, event.clone().into());
        Self { before: &basis.history, after: after.into(), event }
    }

    /// The versions that become the live one or the canary.
    pub fn arrivals(&self) -> Vec<&Arc<Stored>> {
        let roles = [(self.before.live(), self.after.live()), (self.before.canary(), self.after.canary())];
        let is_new = |(old, new): &(Option<&Arc<Stored>>, Option<&Arc<Stored>>)| {
            old.map(|old| &old.pin) != new.map(|new| &new.pin)
        };
        roles.into_iter().filter(is_new).filter_map(|(_, new)| new).collect()
    }

    pub fn is_a_rollback(&self) -> bool {
        matches!(self.event.change, Change::RolledBack { .. })
    }

    pub fn enables_the_skill(&self) -> bool {
        matches!(self.event.change, Change::Enabled(SkillRef { version: None, .. }))
    }

    /// The version that takes the place of a live one, other than by a rollback.
    fn promoted(&self) -> Option<&Version> {
        let (before, after) = self.before.live.as_ref().zip(self.after.live.as_ref())?;
        (before != after && !self.is_a_rollback()).then_some(after)
    }

    /// Taking something out of service depends on no other skill, and so never waits for one.
    fn scope(&self) -> Scope {
        if self.arrivals().is_empty() && !self.enables_the_skill() { Scope::Skill } else { Scope::Registry }
    }

    fn label(&self, skill: &Name) -> String {
        match &self.event.change {
            Change::Published(release) => format!("{skill}@{}", release.pin.version),
            Change::Canary { version, .. } | Change::Promoted { version, .. } => format!("{skill}@{version}"),
            Change::RolledBack { to, .. } => format!("The rollback of {skill} to {to}"),
            _ => skill.to_string(),
        }
    }
}

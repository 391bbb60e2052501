//! A proposed event, and its effect on a skill before it is stored.

use std::sync::Arc;

use semver::Version;
use skillet_skill::{Name, Problem, SkillRef};

use crate::{Change, Event, History, PublishedVersion};

/// What a request to change a skill comes to.
#[derive(Debug, derive_more::From)]
pub enum ChangeOutcome {
    /// The request makes this event.
    #[from(Event)]
    Changed(Box<Event>),
    /// An earlier request with the same idempotency key made this event.
    Replayed(Arc<Event>),
    /// The skill is already as the request asks. `advice` says what to do if the caller meant something else.
    Unchanged { advice: Option<String> },
    /// A gate stopped the change.
    Refused(Problem),
}

/// One event, with the skill's history before and after it.
pub struct Transition<'a> {
    pub before: &'a History,
    pub after: Arc<History>,
    pub event: &'a Event,
}

impl<'a> Transition<'a> {
    pub fn new(before: &'a History, position: u64, event: &'a Event) -> Self {
        let mut after = before.clone();
        after.apply(position, event.clone().into());
        Self { before, after: after.into(), event }
    }

    /// Returns the versions that become the live one or the canary.
    pub fn incoming(&self) -> Vec<&Arc<PublishedVersion>> {
        let roles = [(self.before.live(), self.after.live()), (self.before.canary(), self.after.canary())];
        let changed = roles.into_iter().filter(|(old, new)| old.map(|it| &it.pin) != new.map(|it| &it.pin));
        changed.filter_map(|(_, new)| new).collect()
    }

    pub fn is_a_rollback(&self) -> bool {
        matches!(self.event.change, Change::RolledBack { .. })
    }

    pub fn enables_the_skill(&self) -> bool {
        matches!(self.event.change, Change::Enabled(SkillRef { version: None, .. }))
    }

    /// Returns the version that replaces a live one, other than by a rollback.
    pub fn promoted(&self) -> Option<&Version> {
        let (before, after) = self.before.live.as_ref().zip(self.after.live.as_ref())?;
        (before != after && !self.is_a_rollback()).then_some(after)
    }

    /// Returns the version that starts to serve more requests, by a release or because its skill is enabled again.
    /// A rollback gives `None`: it is an emergency measure, and only the composition gate may hold it up.
    pub fn released(&self) -> Option<&Arc<PublishedVersion>> {
        match self.enables_the_skill() {
            true => self.after.live(),
            false => self.incoming().first().copied().filter(|_| !self.is_a_rollback()),
        }
    }

    /// Returns the live version that [`Self::released`] takes requests from.
    pub fn replaced(&self) -> Option<&Arc<PublishedVersion>> {
        self.before.live().filter(|_| !self.enables_the_skill())
    }

    /// Says whether the event must be checked again if another skill changes first. Taking a version out of
    /// service depends on no other skill, so it never waits for one.
    pub fn depends_on_other_skills(&self) -> bool {
        !self.incoming().is_empty() || self.enables_the_skill()
    }

    /// Names the change at the start of a sentence.
    pub fn subject(&self, skill: &Name) -> String {
        match &self.event.change {
            Change::Published(release) => format!("{skill}@{}", release.pin.version),
            Change::Canary { version, .. } | Change::Promoted { version, .. } => format!("{skill}@{version}"),
            Change::RolledBack { to, .. } => format!("The rollback of {skill} to {to}"),
            _ => skill.to_string(),
        }
    }
}

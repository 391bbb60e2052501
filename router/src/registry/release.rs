//! Canary, promote, rollback, disable and enable. Each is one event, decided on the skill's whole history.

use std::sync::Arc;

use semver::Version;
use skillet_skill::{Code, Digest, Problem, Retry, SkillRef, text::clip};
use skillet_store::{Audience, Change, Event, History};

use crate::{
    Router,
    access::{Caller, Role},
    registry::change::{Outcome, Proposal},
    registry::gates::Waiver,
};

/// For a reason, and for each of a version's notes.
pub(crate) const NOTE_CHARS: usize = 2000;

pub(crate) enum Action {
    /// What is kept is taken from the audience that the version has, if it is the canary already.
    Canary {
        audience: Audience,
        keep_share: bool,
        keep_callers: bool,
    },
    Promote,
    Rollback,
    Disable,
    Enable,
}

pub(crate) struct Order {
    pub by: Arc<Caller>,
    pub request_id: Option<String>,
    /// Of what it asks for, without its reason.
    pub fingerprint: Digest,
    pub target: SkillRef,
    pub action: Action,
    pub waiver: Waiver,
    /// What the version must still be: `live` or `canary`.
    pub expected_role: Option<String>,
    /// How many events the skill's history must still have.
    pub expected_revision: Option<u64>,
    pub dry_run: bool,
}

pub(crate) enum Released {
    Changed(Box<Event>),
    /// An earlier request with the same id made this event.
    Replayed(Box<Event>),
    /// Things already stood as was asked, with advice if they may not be as was meant.
    Unchanged(Option<String>),
}

impl Router {
    pub(crate) async fn release(&self, order: &Order) -> Result<Released, Problem> {
        let mut meant = order.target.version.clone();
        let mut without_an_event = Released::Unchanged(None);
        let decide = |history: &History| {
            if let Some(earlier) = order.carried_out_in(history)? {
                without_an_event = Released::Replayed(earlier.clone().into());
                return Ok(None);
            }
            // Settled once, so that a request which loses a race does not turn to another version.
            meant = meant.take().or_else(|| order.usual_version(history));
            order.check_expectations(history, meant.as_ref())?;
            let advice = order.second_rollback(history);
            let change = if advice.is_some() { None } else { order.change(history, meant.as_ref())? };
            without_an_event = Released::Unchanged(advice);
            Ok(change.map(|change| {
                let mut event = Event::new(&order.by.name, order.waiver.reason.clone(), change);
                event.request_id.clone_from(&order.request_id);
                event.fingerprint = order.request_id.as_ref().map(|_| order.fingerprint);
                event
            }))
        };
        let Order { by, target, waiver, dry_run, .. } = order;
        let proposal = Proposal { by, skill: &target.name, waiver, dry_run: *dry_run, upload: None };
        match self.change(proposal, decide).await?.0 {
            Outcome::Changed(event) => Ok(Released::Changed(event)),
            Outcome::Unchanged => Ok(without_an_event),
            Outcome::Refused(refusal) => Err(refusal),
        }
    }
}

impl Order {
    /// The event of an earlier request with this id. An error if that asked for something else.
    fn carried_out_in<'a>(&self, history: &'a History) -> Result<Option<&'a Event>, Problem> {
        let Some(id) = &self.request_id else { return Ok(None) };
        let mut events = history.events.iter().map(|(_, event)| &**event);
        let Some(earlier) =
            events.rfind(|event| event.by == self.by.name && event.request_id.as_ref() == Some(id))
        else {
            return Ok(None);
        };
        if earlier.fingerprint.map_or_else(|| self.could_make(&earlier.change), |it| it == self.fingerprint) {
            return Ok(Some(earlier));
        }
        let message = format!(
            "The request_id {:?} was used for a different release of `{}`, so nothing was changed.",
            clip(id, 80),
            self.target.name
        );
        Err(Problem::new(
            Code::REQUEST_ID_CONFLICT,
            message,
            "Use a new request_id for a new request.",
            Retry::NewId,
        ))
    }

    /// For a stored event that has no fingerprint.
    fn could_make(&self, change: &Change) -> bool {
        match (&self.action, change) {
            (Action::Canary { .. }, Change::Canary { version, .. })
            | (Action::Promote, Change::Promoted { version, .. })
            | (Action::Rollback, Change::RolledBack { from: version, .. }) => {
                self.target.version.as_ref().is_none_or(|named| named == version)
            }
            (Action::Disable, Change::Disabled(target)) | (Action::Enable, Change::Enabled(target)) => {
                *target == self.target
            }
            _ => false,
        }
    }

    fn check_expectations(&self, history: &History, version: Option<&Version>) -> Result<(), Problem> {
        let is_live = version.is_some() && version == history.live.as_ref();
        let is_canary = history.canary.as_ref().is_some_and(|canary| Some(&canary.version) == version);
        let role = is_live.then_some("live").or(is_canary.then_some("canary"));
        let (target, skill) = (&self.target, &self.target.name);
        let what = match (self.expected_role.as_deref(), self.expected_revision, &history.canary) {
            (Some(expected), ..) if Some(expected) != role => {
                format!("{target} is not the {} version now", clip(expected, 20))
            }
            (_, Some(expected), _) if expected != history.events.len() as u64 => {
                format!("`{skill}` has changed since it was looked at")
            }
            // A role says nothing of a canary, which this would withdraw.
            (Some("live"), None, Some(canary)) if matches!(self.action, Action::Rollback) => {
                format!("`{skill}` has the canary {} now", canary.version)
            }
            _ => return Ok(()),
        };
        refused(format!("{what}, so nothing was changed."), "Look at its versions again.".into())
    }

    /// A rollback that names no version and follows a rollback is taken for a retry. This says how to go further.
    fn second_rollback(&self, history: &History) -> Option<String> {
        let is_bare = matches!(self.action, Action::Rollback) && self.target.version.is_none();
        let mut changes = history.events.iter().map(|(_, event)| &event.change);
        let latest = changes.rfind(|change| match change {
            Change::Published(release) => release.live || release.canary.is_some(),
            Change::Disabled(_) | Change::Enabled(_) => false,
            _ => true,
        });
        let Change::RolledBack { skill, from, to } = latest.filter(|_| is_bare)? else { return None };
        let further = match history.rollback_target() {
            Some(earlier) => {
                format!("To go further back, to {earlier}, run `skillet rollback {skill}@{to}`.")
            }
            None => format!("There is no earlier version. To stop it, run `skillet disable {skill}`."),
        };
        Some(format!("{skill}@{from} was rolled back already, and {to} is live. {further}"))
    }

    fn usual_version(&self, history: &History) -> Option<Version> {
        let canary = history.canary.as_ref().map(|canary| canary.version.clone());
        match self.action {
            Action::Canary { .. } | Action::Promote => canary,
            Action::Rollback => canary.or(history.live.clone()),
            Action::Disable | Action::Enable => None,
        }
    }

    fn change(&self, history: &History, version: Option<&Version>) -> Result<Option<Change>, Problem> {
        let (target, skill) = (self.target.clone(), self.target.name.clone());
        let is_live = version.is_some() && version == history.live.as_ref();
        let canary = history.canary.as_ref().filter(|canary| Some(&canary.version) == version);
        Ok(match (&self.action, version.cloned()) {
            (Action::Disable, Some(_)) if is_live => {
                return refused(
                    format!("{target} is live."),
                    format!("Roll it back first, or disable `{skill}` as a whole."),
                );
            }
            (Action::Disable, version) => {
                // An operator's disable is recorded over a publisher's, which the publisher could undo.
                let is_weaker =
                    |earlier: &Arc<Event>| self.by.is(Role::Operator) && earlier.by_operator != Some(true);
                history.disabled.get(&version).is_none_or(is_weaker).then_some(Change::Disabled(target))
            }
            (Action::Enable, version) => {
                let was_rolled_back = version.as_ref().is_some_and(|it| history.rolled_back.contains(it));
                (was_rolled_back || history.disabled.contains_key(&version))
                    .then_some(Change::Enabled(target))
            }
            (_, None) => {
                return refused(
                    format!("`{skill}` has no canary."),
                    format!("Publish a later version, or name one: {skill}@VERSION."),
                );
            }
            (Action::Rollback, Some(from)) if is_live => {
                let Some(to) = history.rollback_target().cloned() else {
                    return refused(
                        format!("{skill}@{from} has no earlier live version to go back to."),
                        format!("To stop it, run `skillet disable {skill}`."),
                    );
                };
                Some(Change::RolledBack { skill, from, to })
            }
            (Action::Rollback, Some(from)) => {
                canary.and(history.live.clone()).map(|to| Change::RolledBack { skill, from, to })
            }
            (_, version) if history.disabled.contains_key(&version) => {
                return refused(
                    format!("{target} is disabled."),
                    format!("Run `skillet enable {target}` first."),
                );
            }
            (Action::Canary { .. }, _) if is_live => {
                return refused(
                    format!("{target} is live, and so cannot be the canary."),
                    "Name another version.".into(),
                );
            }
            (Action::Canary { audience, keep_share, keep_callers }, Some(version)) => {
                let before = canary.map(|canary| &canary.audience);
                let source = |keep: &bool| before.filter(|_| *keep).unwrap_or(audience);
                let audience = Audience {
                    basis_points: source(keep_share).basis_points,
                    callers: source(keep_callers).callers.clone(),
                };
                (before != Some(&audience)).then_some(Change::Canary { skill, version, audience })
            }
            (Action::Promote, _) if is_live => None,
            (Action::Promote, Some(version)) => {
                Some(Change::Promoted { skill, version, overrides: Vec::new() })
            }
        })
    }
}

fn refused<T>(message: String, fix: String) -> Result<T, Problem> {
    Err(Problem::new(Code::RELEASE_REFUSED, message, fix, Retry::Never))
}

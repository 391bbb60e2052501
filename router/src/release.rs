//! Canary, promote, rollback, disable and enable. Each is one event, decided on the skill's whole history.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use semver::Version;
use skillet_skill::{Code, Problem, Retry, SkillRef, text::clip};
use skillet_store::{Audience, Change, Event, History};

use crate::{Checked, Gate, Router, gates::Waiver};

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
    pub by: String,
    pub request_id: Option<String>,
    pub target: SkillRef,
    pub action: Action,
    pub waiver: Waiver,
    /// What the version must still be: `live` or `canary`.
    pub expected_role: Option<String>,
}

impl Router {
    /// `None` if things already stood as was asked.
    pub(crate) async fn release(&self, order: &Order) -> Result<Option<Event>, Problem> {
        let (mut meant, mut earlier) = (order.target.version.clone(), None);
        let decide = |history: &History| {
            let is_this_order = |event: &Event| {
                order.request_id.is_some() && (&event.by, &event.request_id) == (&order.by, &order.request_id)
            };
            earlier = history
                .events
                .iter()
                .rfind(|(_, event)| is_this_order(event))
                .map(|(_, event)| Event::clone(event));
            if earlier.is_some() {
                return Ok(None);
            }
            // Settled once, so that the loser of a race between two rollbacks does not go back a second step.
            meant = meant.take().or_else(|| order.usual_version(history));
            Ok(order.change(history, meant.as_ref(), self.options.min_soak)?.map(|change| {
                let mut event = Event::new(&order.by, order.waiver.reason.clone(), change);
                event.request_id.clone_from(&order.request_id);
                event
            }))
        };
        let event = self.catalogue.amend(Some(&order.target.name), decide).await?;
        self.index.embed_changes().await;
        Ok(event.or(earlier))
    }
}

impl Order {
    fn usual_version(&self, history: &History) -> Option<Version> {
        let canary = history.canary.as_ref().map(|canary| canary.version.clone());
        match self.action {
            Action::Canary { .. } | Action::Promote => canary,
            Action::Rollback => canary.or(history.live.clone()),
            Action::Disable | Action::Enable => None,
        }
    }

    fn change(
        &self,
        history: &History,
        version: Option<&Version>,
        min_soak: Duration,
    ) -> Result<Option<Change>, Problem> {
        let (target, skill) = (self.target.clone(), self.target.name.clone());
        let refused = |message: String, fix: String| {
            Err(Problem::new(Code::RELEASE_REFUSED, message, fix, Retry::Never))
        };
        let is_live = version.is_some() && version == history.live.as_ref();
        let canary = history.canary.as_ref().filter(|canary| Some(&canary.version) == version);
        let role = is_live.then_some("live").or(canary.map(|_| "canary"));
        if let Some(expected) = self.expected_role.as_deref().filter(|expected| Some(*expected) != role) {
            return refused(
                format!("{target} is not the {} version now, so nothing was changed.", clip(expected, 20)),
                "Look at its versions again.".into(),
            );
        }
        Ok(match (&self.action, version.cloned()) {
            (Action::Disable, Some(_)) if is_live => {
                return refused(
                    format!("{target} is live."),
                    format!("Roll it back first, or disable `{skill}` as a whole."),
                );
            }
            (Action::Disable, version) => {
                (!history.disabled.contains_key(&version)).then_some(Change::Disabled(target))
            }
            (Action::Enable, version) => {
                history.disabled.contains_key(&version).then_some(Change::Enabled(target))
            }
            (_, None) => {
                return refused(
                    format!("`{skill}` has no canary."),
                    format!("Publish a later version, or name one: {skill}@VERSION."),
                );
            }
            (Action::Rollback, Some(from)) if is_live => {
                let usable = |once: &&Version| {
                    **once != from && !history.disabled.contains_key(&Some((*once).clone()))
                };
                let Some(to) = history.once_live.iter().rfind(usable).cloned() else {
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
                let overrides = self
                    .waiver
                    .settle(&format!("{skill}@{version}"), &[soak(history, &version, min_soak)])?;
                Some(Change::Promoted { skill, version, overrides })
            }
        })
    }
}

/// A version that rollbacks would return to has had its soak.
pub(crate) fn soak(history: &History, version: &Version, least: Duration) -> Checked {
    let canary = history.canary.as_ref().filter(|canary| canary.version == *version);
    let soaked = canary
        .and_then(|canary| Timestamp::now().duration_since(canary.since).try_into().ok())
        .unwrap_or(Duration::ZERO);
    let shown = |time: Duration| SignedDuration::from_secs(time.as_secs() as i64);
    let too_soon = soaked < least && !history.once_live.contains(version);
    let finding = || match canary {
        Some(_) => {
            format!("it has been the canary for {:#}, and the minimum is {:#}", shown(soaked), shown(least))
        }
        None => format!("it is not the canary, and must first be that for {:#}", shown(least)),
    };
    Gate::Soak.found(too_soon.then(finding), String::new())
}

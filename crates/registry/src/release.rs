//! Decides what canary, promote, rollback, disable and enable do to a skill. Each makes at most one event.

use std::sync::Arc;

use semver::Version;
use skillet_skill::{Code, Digest, Problem, Retry, SkillRef, text::clip};

use crate::{Actor, Audience, Change, ChangeOutcome, Event, History};

pub struct ReleaseCommand {
    pub target: SkillRef,
    pub action: Action,
    /// The idempotency key. A retry with the same key gets the first request's event.
    pub request_id: Option<String>,
    /// A digest of the target and the action, without the reason.
    pub fingerprint: Digest,
    /// The role that the version must still have: `live` or `canary`.
    pub expected_role: Option<String>,
    /// The [`History::revision`] that the skill must still have.
    pub expected_revision: Option<u64>,
}

pub enum Action {
    /// If the version is already the canary, `keep_share` and `keep_callers` leave that part of its audience as it is.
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

impl ReleaseCommand {
    /// Returns the version that the command acts on: the one that it names, or else the action's default.
    ///
    /// Keep this version for a retry after a lost race. Otherwise two simultaneous rollbacks would go back two versions.
    pub fn version_in(&self, history: &History) -> Option<Version> {
        let canary = history.canary.as_ref().map(|canary| &canary.version);
        let default = match self.action {
            Action::Canary { .. } | Action::Promote => canary,
            Action::Rollback => canary.or(history.live.as_ref()),
            Action::Disable | Action::Enable => None,
        };
        self.target.version.as_ref().or(default).cloned()
    }

    /// `version` comes from [`Self::version_in`].
    pub fn decide(
        &self,
        history: &History,
        version: Option<&Version>,
        actor: Actor,
    ) -> Result<ChangeOutcome, Problem> {
        if let Some(earlier) = self.earlier_event(history, actor.name)? {
            return Ok(ChangeOutcome::Replayed(earlier.clone()));
        }
        self.check_preconditions(history, version)?;
        if let advice @ Some(_) = self.repeated_rollback(history) {
            return Ok(ChangeOutcome::Unchanged { advice });
        }
        let Some(change) = self.change(history, version, actor.is_operator)? else {
            return Ok(ChangeOutcome::Unchanged { advice: None });
        };
        let mut event = actor.event(change);
        event.request_id.clone_from(&self.request_id);
        event.fingerprint = self.request_id.as_ref().map(|_| self.fingerprint);
        Ok(event.into())
    }

    /// Finds the event of `caller`'s earlier request with this key. It is an error if that request was a different one.
    fn earlier_event<'a>(
        &self,
        history: &'a History,
        caller: &str,
    ) -> Result<Option<&'a Arc<Event>>, Problem> {
        let Some(id) = &self.request_id else { return Ok(None) };
        let mut events = history.events.iter().map(|(_, event)| event);
        let Some(earlier) = events.rfind(|event| event.by == caller && event.request_id.as_ref() == Some(id))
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
        let fix = "Use a new request_id for a new request.";
        Err(Problem::new(Code::REQUEST_ID_CONFLICT, message, fix, Retry::NewId))
    }

    /// Compares the command with a stored event that has no fingerprint.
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

    fn check_preconditions(&self, history: &History, version: Option<&Version>) -> Result<(), Problem> {
        let role = version.and_then(|version| history.role_of(version)).map(<&str>::from);
        let skill = &self.target.name;
        let unmet = match (self.expected_role.as_deref(), self.expected_revision, &history.canary) {
            (Some(expected), ..) if Some(expected) != role => {
                format!("{} is not the {} version now", self.target, clip(expected, 20))
            }
            (_, Some(expected), _) if expected != history.revision() => {
                format!("`{skill}` has changed since it was looked at")
            }
            // The rollback would also end the canary, and a role alone does not show that the caller knows of it.
            (Some("live"), None, Some(canary)) if matches!(self.action, Action::Rollback) => {
                format!("`{skill}` has the canary {} now", canary.version)
            }
            _ => return Ok(()),
        };
        refused(format!("{unmet}, so nothing was changed."), "Look at its versions again.")
    }

    /// Treats a rollback that names no version and follows a rollback as a retry. Returns advice on going further back.
    fn repeated_rollback(&self, history: &History) -> Option<String> {
        if !matches!(self.action, Action::Rollback) || self.target.version.is_some() {
            return None;
        }
        let latest = history.events.iter().map(|(_, event)| &event.change).rfind(|change| match change {
            Change::Published(release) => release.live || release.canary.is_some(),
            Change::Disabled(_) | Change::Enabled(_) => false,
            _ => true,
        });
        let Change::RolledBack { skill, from, to } = latest? else { return None };
        let further = match history.rollback_target() {
            Some(earlier) => {
                format!("To go further back, to {earlier}, run `skillet rollback {skill}@{to}`.")
            }
            None => format!("There is no earlier version. To stop it, run `skillet disable {skill}`."),
        };
        Some(format!("{skill}@{from} was rolled back already, and {to} is live. {further}"))
    }

    /// Returns `None` if the skill is already as the command asks.
    fn change(
        &self,
        history: &History,
        version: Option<&Version>,
        by_operator: bool,
    ) -> Result<Option<Change>, Problem> {
        let target = self.target.clone();
        let skill = self.target.name.clone();
        let is_live = version.is_some() && version == history.live.as_ref();
        let canary = history.canary.as_ref().filter(|canary| Some(&canary.version) == version);
        Ok(match (&self.action, version.cloned()) {
            (Action::Disable, Some(_)) if is_live => {
                let fix = format!("Roll it back first, or disable `{skill}` as a whole.");
                return refused(format!("{target} is live."), fix);
            }
            (Action::Disable, version) => {
                // An operator's disable replaces a publisher's, which the publisher could undo.
                let is_weaker = |earlier: &Arc<Event>| by_operator && earlier.by_operator != Some(true);
                history.disabled.get(&version).is_none_or(is_weaker).then_some(Change::Disabled(target))
            }
            (Action::Enable, version) => {
                let was_rolled_back = version.as_ref().is_some_and(|it| history.rolled_back.contains(it));
                (was_rolled_back || history.disabled.contains_key(&version))
                    .then_some(Change::Enabled(target))
            }
            (_, None) => {
                let fix = format!("Publish a later version, or name one: {skill}@VERSION.");
                return refused(format!("`{skill}` has no canary."), fix);
            }
            (Action::Rollback, Some(from)) if is_live => {
                let Some(to) = history.rollback_target().cloned() else {
                    let message = format!("{skill}@{from} has no earlier live version to go back to.");
                    return refused(message, format!("To stop it, run `skillet disable {skill}`."));
                };
                Some(Change::RolledBack { skill, from, to })
            }
            (Action::Rollback, Some(from)) => {
                canary.and(history.live.clone()).map(|to| Change::RolledBack { skill, from, to })
            }
            (_, version) if history.disabled.contains_key(&version) => {
                let fix = format!("Run `skillet enable {target}` first.");
                return refused(format!("{target} is disabled."), fix);
            }
            (Action::Canary { .. }, _) if is_live => {
                let message = format!("{target} is live, and so cannot be the canary.");
                return refused(message, "Name another version.");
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

fn refused<T>(message: String, fix: impl AsRef<str>) -> Result<T, Problem> {
    Err(Problem::new(Code::RELEASE_REFUSED, message, fix, Retry::Never))
}

#[cfg(test)]
mod tests {
    use super::{Action::*, *};
    use crate::testing::*;

    fn three_versions() -> TestRegistry {
        TestRegistry::with_live(&["pay@1.0.0", "pay@1.1.0", "pay@1.2.0"])
    }

    #[test]
    fn a_rollback_ends_the_canary_before_it_touches_the_live_version() {
        let mut registry = three_versions();
        registry.publish_canary("pay@1.3.0", "");
        registry.run(command(Rollback, "pay")).unwrap();
        assert_eq!(registry.serving("pay"), ["1.2.0"]);
    }

    #[test]
    fn a_second_rollback_must_name_its_version() {
        let mut registry = three_versions();
        registry.run(command(Rollback, "pay")).unwrap();
        let repeated = registry.run(command(Rollback, "pay")).unwrap();
        let ChangeOutcome::Unchanged { advice: Some(advice) } = repeated else { panic!("{repeated:?}") };
        assert!(advice.contains("skillet rollback pay@1.1.0"), "{advice}");
        registry.run(command(Rollback, "pay@1.1.0")).unwrap();
        assert_eq!(registry.serving("pay"), ["1.0.0"]);
        assert_eq!(registry.run(command(Rollback, "pay@1.0.0")).unwrap_err().code, Code::RELEASE_REFUSED);
    }

    #[test]
    fn a_disabled_version_is_skipped_by_rollbacks_and_cannot_be_promoted() {
        let mut registry = three_versions();
        assert_eq!(registry.run(command(Disable, "pay@1.2.0")).unwrap_err().message, "pay@1.2.0 is live.");
        registry.run(command(Disable, "pay@1.1.0")).unwrap();
        registry.run(command(Rollback, "pay")).unwrap();
        assert_eq!(registry.serving("pay"), ["1.0.0"]);
        let refusal = registry.run(command(Promote, "pay@1.1.0")).unwrap_err();
        assert_eq!(refusal.message, "pay@1.1.0 is disabled.");
    }

    #[test]
    fn a_request_id_replays_its_event_and_refuses_another_request() {
        let keyed =
            |action, target| ReleaseCommand { request_id: Some("k".into()), ..command(action, target) };
        let mut registry = three_versions();
        registry.run(keyed(Promote, "pay@1.0.0")).unwrap();
        registry.run(command(Promote, "pay@1.2.0")).unwrap();
        assert!(matches!(registry.run(keyed(Promote, "pay@1.0.0")), Ok(ChangeOutcome::Replayed(_))));
        assert_eq!(registry.run(keyed(Promote, "pay@1.1.0")).unwrap_err().code, Code::REQUEST_ID_CONFLICT);
        assert_eq!(registry.serving("pay"), ["1.2.0"]);
    }

    #[test]
    fn a_command_whose_precondition_no_longer_holds_is_refused() {
        let rollback = |role: &str, expected_revision| ReleaseCommand {
            expected_role: Some(role.into()),
            expected_revision,
            ..command(Rollback, "pay@1.2.0")
        };
        let mut registry = three_versions();
        registry.publish_canary("pay@1.3.0", "");
        for (stale, words) in [
            (rollback("canary", None), "not the canary version"),
            (rollback("live", Some(3)), "has changed"),
            (rollback("live", None), "has the canary 1.3.0"),
        ] {
            assert!(registry.run(stale).unwrap_err().message.contains(words), "{words}");
        }
        registry.run(rollback("live", Some(4))).unwrap();
        assert_eq!(registry.serving("pay"), ["1.1.0"]);
    }

    #[test]
    fn a_new_share_keeps_the_canarys_callers_and_its_start() {
        let canary = |percent, callers: &[&str], keep_callers| {
            let audience = Audience::new(percent, callers.iter().map(ToString::to_string).collect()).unwrap();
            command(Action::Canary { audience, keep_share: false, keep_callers }, "pay@1.1.0")
        };
        let mut registry = three_versions();
        registry.run(canary(1.0, &["ann"], false)).unwrap();
        let started = registry.of("pay").canary.as_ref().unwrap().since;
        registry.run(canary(50.0, &[], true)).unwrap();
        let widened = registry.of("pay").canary.clone().unwrap();
        assert_eq!(widened.audience.to_string(), "50% of sessions, ann");
        assert_eq!(widened.since, started);
    }
}

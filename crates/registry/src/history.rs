//! The state of one skill, folded from its events: its versions, and which are live, the canary or disabled.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_lock::OnceCell;
use jiff::Timestamp;
use semver::Version;
use skillet_engine::Pin;
use skillet_skill::{Code, Manifest, Problem, Retry, SkillRef};

use crate::{Audience, Change, Event, Gate, Release, Requester};

/// A position is an event's sequence number in the log of the whole registry.
#[derive(Clone, Default)]
pub struct History {
    pub versions: BTreeMap<Version, Arc<PublishedVersion>>,
    pub live: Option<Version>,
    /// The stack of versions that rollbacks return to, the most recent last.
    pub previously_live: Vec<Version>,
    pub canary: Option<Canary>,
    /// The canary that the latest event ended by making another version the canary or live.
    pub displaced_canary: Option<Version>,
    /// The event that disabled each version. The key `None` stands for the whole skill.
    pub disabled: BTreeMap<Option<Version>, Arc<Event>>,
    /// Versions that were rolled back, and have been neither released nor enabled since.
    pub rolled_back: BTreeSet<Version>,
    /// The position from which routing has offered the live version.
    pub live_since: u64,
    /// Set once an event could not be read. That event may have been a `disable`, so the skill fails closed.
    pub unreadable: Option<Problem>,
    /// Each event with its position, oldest first.
    pub events: Vec<(u64, Arc<Event>)>,
}

pub struct PublishedVersion {
    pub pin: Pin,
    pub published_at: Timestamp,
    /// See [`Release::adapted_callers`].
    pub adapted_callers: Vec<SkillRef>,
    /// Filled on first use. Concurrent requests wait for one read of the manifest.
    pub(crate) manifest: OnceCell<Arc<Manifest>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Canary {
    pub version: Version,
    pub audience: Audience,
    /// When the version became the canary. A change of audience does not reset this time.
    pub since: Timestamp,
}

/// The two roles in which a version serves calls that name no version.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum VersionRole {
    Live,
    Canary,
}

impl History {
    pub fn apply(&mut self, position: u64, event: Arc<Event>) {
        self.displaced_canary = None;
        let live_before = self.live.clone();
        match &event.change {
            Change::Published(release) => {
                let version = &release.pin.version;
                let pin = release.pin.clone();
                let published = PublishedVersion {
                    pin,
                    published_at: event.at,
                    adapted_callers: release.adapted_callers.clone(),
                    manifest: OnceCell::new(),
                };
                self.versions.insert(version.clone(), published.into());
                match &release.canary {
                    _ if release.live => self.make_live(version),
                    Some(audience) => self.make_canary(version, audience, event.at),
                    None => {}
                }
            }
            Change::Canary { version, audience, .. } => self.make_canary(version, audience, event.at),
            Change::Promoted { version, .. } => self.make_live(version),
            Change::RolledBack { from, to, .. } => self.roll_back(from, to),
            Change::Disabled(SkillRef { version, .. }) => {
                self.canary.take_if(|canary| Some(&canary.version) == version.as_ref());
                self.disabled.insert(version.clone(), event.clone());
            }
            Change::Enabled(SkillRef { version, .. }) => {
                self.disabled.remove(version);
                match version {
                    Some(version) => drop(self.rolled_back.take(version)),
                    None => self.live_since = position,
                }
            }
            Change::GoldenSet { .. } => {}
        }
        if self.live != live_before {
            self.live_since = position;
        }
        self.events.push((position, event));
    }

    /// Returns the position of the latest event, which the next event's compare-and-set must expect.
    pub fn position(&self) -> u64 {
        self.events.last().map_or(0, |(position, _)| *position)
    }

    /// Returns the number of events, by which a client can tell that the skill has changed.
    pub fn revision(&self) -> u64 {
        self.events.len() as u64
    }

    /// Returns the latest publish of `version`, with its position. Only `skillet dev` publishes a version twice.
    pub fn release_of(&self, version: &Version) -> Option<(u64, &Release)> {
        self.events.iter().rev().find_map(|(position, event)| match &event.change {
            Change::Published(release) if release.pin.version == *version => Some((*position, &**release)),
            _ => None,
        })
    }

    pub fn live(&self) -> Option<&Arc<PublishedVersion>> {
        self.versions.get(self.live.as_ref()?)
    }

    pub fn canary(&self) -> Option<&Arc<PublishedVersion>> {
        self.versions.get(&self.canary.as_ref()?.version)
    }

    /// Returns the live version and then the canary.
    pub fn serving(&self) -> impl Iterator<Item = &Arc<PublishedVersion>> {
        self.live().into_iter().chain(self.canary())
    }

    pub fn role_of(&self, version: &Version) -> Option<VersionRole> {
        match &self.canary {
            _ if self.live.as_ref() == Some(version) => Some(VersionRole::Live),
            Some(canary) if canary.version == *version => Some(VersionRole::Canary),
            _ => None,
        }
    }

    /// Returns the canary if `requester` is in its audience.
    pub fn canary_for(&self, requester: &Requester) -> Option<&Arc<PublishedVersion>> {
        let audience = &self.canary.as_ref()?.audience;
        self.canary().filter(|canary| audience.includes(requester, &canary.pin))
    }

    /// Returns the named version, or with `None` the version that serves `requester`.
    pub fn resolve(
        &self,
        version: Option<&Version>,
        requester: &Requester,
    ) -> Option<&Arc<PublishedVersion>> {
        match version {
            Some(version) => self.versions.get(version),
            None => self.canary_for(requester).or(self.live()),
        }
    }

    /// Returns the version whose callers would move to `version`: the live one, or for a backport the next lower one.
    pub fn predecessor(&self, version: &Version) -> Option<&Arc<PublishedVersion>> {
        let below = || self.versions.range(..version).next_back().map(|(_, below)| below);
        self.live().filter(|live| live.pin.version < *version).or_else(below)
    }

    /// Returns the version that a rollback of the live one returns to.
    pub fn rollback_target(&self) -> Option<&Version> {
        self.previously_live.iter().rfind(|earlier| {
            Some(*earlier) != self.live.as_ref() && !self.disabled.contains_key(&Some((*earlier).clone()))
        })
    }

    /// Says whether an operator overrode `gate` when `version` was published, made the canary or promoted.
    pub fn was_overridden(&self, version: &Version, gate: Gate) -> bool {
        let releases_it = |change: &Change| {
            matches!(change, Change::Published(_) | Change::Canary { .. } | Change::Promoted { .. })
                && change.version() == Some(version)
        };
        let releases = self.events.iter().filter(|(_, event)| releases_it(&event.change));
        let mut overrides = releases.flat_map(|(_, event)| event.overrides());
        overrides.any(|overridden| overridden.gate == gate.name || overridden.gate == Gate::ALL.name)
    }

    /// Returns the position from which the whole skill has been disabled, or 0 if it is enabled.
    pub fn disabled_since(&self) -> u64 {
        let mut since = 0;
        for (position, event) in self.events.iter().rev() {
            match event.change {
                Change::Enabled(SkillRef { version: None, .. }) => break,
                Change::Disabled(SkillRef { version: None, .. }) => since = *position,
                _ => {}
            }
        }
        since
    }

    pub fn is_disabled(&self, version: &Version) -> bool {
        self.unreadable.is_some() || self.disabled_by(version).is_some()
    }

    pub fn check_readable(&self) -> Result<(), Problem> {
        self.unreadable.clone().map_or(Ok(()), Err)
    }

    pub fn check_enabled(&self, version: &Version) -> Result<(), Problem> {
        self.check_readable()?;
        let Some(Event { change: Change::Disabled(target), reason, .. }) = self.disabled_by(version) else {
            return Ok(());
        };
        let reason = reason.as_ref().map_or(".".into(), |reason| format!(": {reason}"));
        let fix = format!("Use another skill, or have an operator run `skillet enable {target}`.");
        Err(Problem::new(Code::SKILL_DISABLED, format!("`{target}` is disabled{reason}"), fix, Retry::Never))
    }

    /// Refuses a reference that names a version which was rolled back.
    pub(crate) fn check_not_rolled_back(&self, reference: &SkillRef) -> Result<(), Problem> {
        if !reference.version.as_ref().is_some_and(|version| self.rolled_back.contains(version)) {
            return Ok(());
        }
        let fix = format!(
            "Use `{}` alone for the live version, or have its publisher run `skillet enable {reference}`.",
            reference.name
        );
        Err(Problem::new(Code::SKILL_DISABLED, format!("`{reference}` was rolled back."), fix, Retry::Never))
    }

    /// Returns the event that disabled the whole skill, or else the one that disabled `version`.
    fn disabled_by(&self, version: &Version) -> Option<&Event> {
        let covers = |target: &Option<Version>| target.as_ref().is_none_or(|target| target == version);
        self.disabled.iter().find(|(target, _)| covers(target)).map(|(_, event)| &**event)
    }

    fn make_live(&mut self, version: &Version) {
        self.rolled_back.remove(version);
        self.end_canary_of(version);
        self.previously_live.extend(self.live.replace(version.clone()).filter(|before| before != version));
    }

    fn make_canary(&mut self, version: &Version, audience: &Audience, at: Timestamp) {
        self.rolled_back.remove(version);
        self.displaced_canary =
            self.canary.take_if(|canary| canary.version != *version).map(|canary| canary.version);
        let since = self.canary.as_ref().map_or(at, |canary| canary.since);
        self.canary = Some(Canary { version: version.clone(), audience: audience.clone(), since });
    }

    fn roll_back(&mut self, from: &Version, to: &Version) {
        self.end_canary_of(from);
        self.rolled_back.insert(from.clone());
        self.rolled_back.remove(to);
        if self.live.as_ref() == Some(from) {
            let kept = self.previously_live.iter().rposition(|earlier| earlier == to);
            self.previously_live.truncate(kept.unwrap_or(0));
            self.live = Some(to.clone());
        }
    }

    /// Ends the canary for an event about `version`. A canary of any other version counts as displaced.
    fn end_canary_of(&mut self, version: &Version) {
        self.displaced_canary =
            self.canary.take().map(|canary| canary.version).filter(|canary| canary != version);
    }
}

impl PublishedVersion {
    /// Returns `name@version`.
    pub fn reference(&self) -> SkillRef {
        SkillRef { name: self.pin.name.clone(), version: Some(self.pin.version.clone()) }
    }
}

//! Where one skill stands, as its events add up.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use semver::Version;
use skillet_engine::Pin;
use skillet_skill::{Code, Digest, Manifest, Problem, Retry, SkillRef};
use tokio::sync::OnceCell;

use crate::{Audience, Blobs, Change, Error, Event, Override, Release};

#[derive(Clone, Default)]
pub struct History {
    pub versions: BTreeMap<Version, Arc<Stored>>,
    pub live: Option<Version>,
    /// What rollbacks return to, the next one last.
    pub once_live: Vec<Version>,
    pub canary: Option<Canary>,
    /// The canary until the latest event made another version the canary or live.
    pub displaced: Option<Version>,
    /// With the event that did it. The key `None` is the whole skill.
    pub disabled: BTreeMap<Option<Version>, Arc<Event>>,
    /// Taken out by a rollback, and since then neither released nor enabled.
    pub rolled_back: BTreeSet<Version>,
    /// The position from which routing has offered the live version.
    pub live_since: u64,
    /// Set once an event could not be read. It may have been a `disable`, so the skill is then closed.
    pub unreadable: Option<Error>,
    /// Each with its position in the registry.
    pub events: Vec<(u64, Arc<Event>)>,
}

/// One published version.
pub struct Stored {
    pub pin: Pin,
    pub published_at: Timestamp,
    manifest: OnceCell<Arc<Manifest>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Canary {
    pub version: Version,
    pub audience: Audience,
    /// A change of audience does not move this.
    pub since: Timestamp,
}

/// Who asks. With no session, only a caller's name can lead to a canary.
#[derive(Clone, Default)]
pub struct Asker {
    pub caller: String,
    pub session_id: Option<String>,
}

impl History {
    pub fn apply(&mut self, position: u64, event: Arc<Event>) {
        self.displaced = None;
        let live_before = self.live.clone();
        match &event.change {
            Change::Published(release) => {
                let version = &release.pin.version;
                let stored =
                    Stored { pin: release.pin.clone(), published_at: event.at, manifest: OnceCell::new() };
                self.versions.insert(version.clone(), stored.into());
                match &release.canary {
                    _ if release.live => self.go_live(version),
                    Some(audience) => self.try_out(version, audience, event.at),
                    None => {}
                }
            }
            Change::Canary { version, audience, .. } => self.try_out(version, audience, event.at),
            Change::Promoted { version, .. } => self.go_live(version),
            Change::RolledBack { from, to, .. } => {
                self.displaced =
                    self.canary.take().map(|canary| canary.version).filter(|canary| canary != from);
                self.rolled_back.insert(from.clone());
                self.rolled_back.remove(to);
                if self.live.as_ref() == Some(from) {
                    self.once_live.truncate(self.once_live.iter().rposition(|once| once == to).unwrap_or(0));
                    self.live = Some(to.clone());
                }
            }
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

    /// What the next event must be based on.
    pub fn position(&self) -> u64 {
        self.events.last().map_or(0, |(position, _)| *position)
    }

    pub fn releases(&self) -> impl DoubleEndedIterator<Item = &Release> {
        self.events.iter().filter_map(|(_, event)| {
            if let Change::Published(release) = &event.change { Some(&**release) } else { None }
        })
    }

    pub fn live(&self) -> Option<&Arc<Stored>> {
        self.versions.get(self.live.as_ref()?)
    }

    pub fn canary(&self) -> Option<&Arc<Stored>> {
        self.versions.get(&self.canary.as_ref()?.version)
    }

    /// The live version and the canary.
    pub fn serving(&self) -> impl Iterator<Item = &Arc<Stored>> {
        self.live().into_iter().chain(self.canary())
    }

    /// The version that a rollback of the live one returns to.
    pub fn rollback_target(&self) -> Option<&Version> {
        self.once_live.iter().rfind(|once| {
            Some(*once) != self.live.as_ref() && !self.disabled.contains_key(&Some((*once).clone()))
        })
    }

    /// Each gate that was overridden for this version, when it was published or released.
    pub fn overrides(&self, version: &Version) -> impl Iterator<Item = &Override> {
        self.events.iter().flat_map(move |(_, event)| match &event.change {
            Change::Published(release) if release.pin.version == *version => &release.overrides[..],
            Change::Promoted { version: promoted, overrides, .. } if promoted == version => overrides,
            Change::Canary { version: canary, .. } if canary == version => &event.overrides,
            _ => &[],
        })
    }

    /// The same on every router, and for as long as the canary's share does not shrink.
    pub fn canary_for(&self, asker: &Asker) -> Option<&Arc<Stored>> {
        let (Canary { version, audience, .. }, stored) = self.canary.as_ref().zip(self.canary())?;
        let is_drawn = |session: &String| {
            // With the version, so that the same sessions do not bear every release.
            let lot =
                Digest::of_fields([stored.pin.name.as_str(), &version.to_string(), &asker.caller, session]);
            lot.as_number() % 10_000 < audience.basis_points.into()
        };
        (audience.callers.contains(&asker.caller) || asker.session_id.as_ref().is_some_and(is_drawn))
            .then_some(stored)
    }

    pub fn is_disabled(&self, version: &Version) -> bool {
        self.unreadable.is_some()
            || self.disabled.keys().any(|target| target.as_ref().is_none_or(|target| target == version))
    }

    pub fn check_readable(&self) -> Result<(), Error> {
        self.unreadable.clone().map_or(Ok(()), Err)
    }

    pub fn check_enabled(&self, version: &Version) -> Result<(), Problem> {
        self.check_readable()?;
        let mut stops =
            self.disabled.iter().filter(|(target, _)| target.as_ref().is_none_or(|target| target == version));
        let Some(((target, event), stored)) = stops.next().zip(self.versions.get(version)) else {
            return Ok(());
        };
        let target = SkillRef { name: stored.pin.name.clone(), version: target.clone() };
        let reason = event.reason.as_ref().map_or(".".into(), |reason| format!(": {reason}"));
        let fix = format!("Use another skill, or have an operator run `skillet enable {target}`.");
        Err(Problem::new(Code::SKILL_DISABLED, format!("`{target}` is disabled{reason}"), fix, Retry::Never))
    }

    /// Refuses a reference that names a version which was rolled back.
    pub fn check_not_rolled_back(&self, reference: &SkillRef) -> Result<(), Problem> {
        if !reference.version.as_ref().is_some_and(|version| self.rolled_back.contains(version)) {
            return Ok(());
        }
        let fix = format!(
            "Use `{}` alone for the live version, or have its publisher run `skillet enable {reference}`.",
            reference.name
        );
        Err(Problem::new(Code::SKILL_DISABLED, format!("`{reference}` was rolled back."), fix, Retry::Never))
    }

    fn go_live(&mut self, version: &Version) {
        self.rolled_back.remove(version);
        self.displaced = self.canary.take().map(|canary| canary.version).filter(|canary| canary != version);
        self.once_live.extend(self.live.replace(version.clone()).filter(|before| before != version));
    }

    fn try_out(&mut self, version: &Version, audience: &Audience, at: Timestamp) {
        self.rolled_back.remove(version);
        self.displaced =
            self.canary.take_if(|canary| canary.version != *version).map(|canary| canary.version);
        let since = self.canary.as_ref().map_or(at, |canary| canary.since);
        self.canary = Some(Canary { version: version.clone(), audience: audience.clone(), since });
    }
}

impl Stored {
    /// With the effects and confirmation that it inherited at publish, since routing shows those.
    pub async fn manifest(&self, blobs: &Blobs) -> Result<Arc<Manifest>, Error> {
        let load = async || {
            let manifest = blobs.get_manifest(&self.pin.package).await?;
            Ok(Arc::new(manifest.with_inherited(self.pin.effects, self.pin.confirm)))
        };
        self.manifest.get_or_try_init(load).await.cloned()
    }
}

//! From a package to a published version.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use skillet_engine::Pin;
use skillet_skill::{Code, FileRef, Manifest, Package, Plan, Problem, Retry, SkillRef, text::clip};
use skillet_store::{Asker, Audience, Change, Commit, Event, History, Release};

use crate::{
    Checked, Gate, Router,
    access::Caller,
    gates::Waiver,
    release::{NOTE_CHARS, soak},
    router::interrupted,
};

pub struct Submission {
    pub package: Package,
    /// The text of its `cases.yaml`, which has been read without fault.
    pub cases: Option<Bytes>,
    pub commit: Option<Commit>,
}

/// What becomes of a version above the live one and the canary. A skill's first goes live, and any other is only stored.
pub enum Rollout {
    Canary(Audience),
    Live,
}

pub(crate) struct Terms {
    pub by: Arc<Caller>,
    pub rollout: Rollout,
    pub waiver: Waiver,
    pub dry_run: bool,
}

/// A submission with the skills that it calls.
pub(crate) struct Candidate {
    pub package: Package,
    pub cases: Option<Bytes>,
    pub pin: Pin,
    pub skills: BTreeMap<SkillRef, Pin>,
    commit: Option<Commit>,
    plan: Plan,
}

pub(crate) struct Published {
    pub pin: Pin,
    pub created: bool,
    pub checks: Vec<Checked>,
    pub refusal: Option<Problem>,
}

impl Router {
    pub(crate) async fn publish(&self, submission: Submission, terms: &Terms) -> Result<Published, Problem> {
        let candidate = self.candidate(&terms.by, submission).await?;
        let (pin, waiver) = (candidate.pin.clone(), &terms.waiver);
        let history = self.catalogue.registry.history(&pin.name);
        if is_published(&history, &pin)? {
            // A repeat mends damaged files.
            if !terms.dry_run {
                self.store_files(&candidate).await?;
            }
            return Ok(Published { pin, created: false, checks: Vec::new(), refusal: None });
        }
        candidate.plan.check()?;
        let mut checks = match waiver.covers(Gate::All) {
            true => vec![Gate::All.found(["no gate was run".into()], String::new())],
            false => self.check_gates(&candidate, &history).await?,
        };
        if matches!(terms.rollout, Rollout::Live)
            && highest_serving(&history).is_some_and(|serving| *serving < pin.version)
        {
            checks.push(soak(&history, &pin.version, self.options.min_soak));
        }
        let overrides = match waiver.settle(&format!("{}@{}", pin.name, pin.version), &checks) {
            Ok(overrides) if !terms.dry_run => overrides,
            settled => return Ok(Published { pin, created: false, checks, refusal: settled.err() }),
        };

        // Files go first, so that no event names a missing one.
        self.store_files(&candidate).await?;
        let decide = |now: &History| {
            // Another publisher may have taken the name while the gates ran.
            self.check_publisher(&terms.by, &candidate.package.manifest)?;
            if is_published(now, &pin)? {
                return Ok(None);
            }
            if now.live != history.live && !waiver.covers(Gate::All) {
                let message = format!("The live version of `{}` changed while the gates ran.", pin.name);
                return Err(Problem::new(Code::UNAVAILABLE, message, "Publish again.", Retry::SameId));
            }
            let serving = highest_serving(now);
            let (live, canary) = match &terms.rollout {
                _ if serving.is_none_or(|serving| *serving > pin.version) => (serving.is_none(), None),
                Rollout::Live => (true, None),
                Rollout::Canary(audience) => (false, Some(audience.clone())),
            };
            let release = Release { live, canary, overrides: overrides.clone(), ..candidate.release() };
            Ok(Some(Event::new(&terms.by.name, waiver.reason.clone(), Change::Published(release.into()))))
        };
        let created = self.catalogue.amend(Some(&pin.name), decide).await?.is_some();
        self.index.embed_changes().await;
        Ok(Published { pin, created, checks, refusal: None })
    }

    /// For a developer's own folder: what is in it goes live at once, as a new build of its version if need
    /// be. Calls that were accepted keep the build they had. If anything changed, what the gates make of it can be awaited.
    pub async fn reload(
        &self,
        by: &str,
        submission: Submission,
    ) -> Result<Option<impl Future<Output = Result<Vec<Checked>, Problem>> + use<'_>>, Problem> {
        let candidate = self.candidate(&Caller::unbounded(by), submission).await?;
        let (pin, history) = (&candidate.pin, self.catalogue.registry.history(&candidate.pin.name));
        let cases = candidate.release().cases;
        let is_current = |history: &History| {
            let mut releases = history.releases().filter(|release| release.pin.version == pin.version);
            history.live.as_ref() == Some(&pin.version)
                && releases
                    .next_back()
                    .is_some_and(|release| release.pin.package == pin.package && release.cases == cases)
        };
        if !is_current(&history) {
            candidate.plan.check()?;
        }
        self.store_files(&candidate).await?;
        let event = |now: &History| {
            Ok((!is_current(now))
                .then(|| Event::new(by, None, Change::Published(candidate.release().into()))))
        };
        let changed = self.catalogue.amend(Some(&pin.name), event).await?.is_some();
        self.index.embed_changes().await;
        Ok(changed.then_some(async move { self.check_gates(&candidate, &history).await }))
    }

    async fn candidate(
        &self,
        by: &Caller,
        Submission { package, cases, commit }: Submission,
    ) -> Result<Candidate, Problem> {
        let (reference, package) =
            tokio::task::spawn_blocking(|| (package.reference(), package)).await.map_err(interrupted)?;
        let manifest = &package.manifest;
        self.catalogue.catch_up().await?;
        self.check_publisher(by, manifest)?;
        // With the publisher's reach, or wrapping a skill would be a way to call it.
        let (plan, skills) = self.catalogue.plan(manifest.clone(), &Asker::default(), &by.reach).await?;
        let pin = Pin {
            name: manifest.name.clone(),
            version: manifest.version.clone(),
            pool: manifest.pool.clone(),
            effects: plan.effects(),
            confirm: plan.confirm(),
            package: reference,
        };
        Ok(Candidate { package, cases, pin, skills, commit, plan })
    }

    /// The skill must be within reach as it is, and as it would be.
    fn check_publisher(&self, by: &Caller, skill: &Manifest) -> Result<(), Problem> {
        let is_new = self.catalogue.registry.history(&skill.name).live.is_none();
        if !(by.reach.covers(skill.name.as_str(), Some(&skill.domain))
            && (is_new || self.catalogue.allows(&by.reach, &skill.name)))
        {
            return Err(
                by.denied(&format!("publish `{}`", skill.name), "It is not among its `skills` or `domains`.")
            );
        }
        by.need_pool(&skill.pool)
    }

    async fn store_files(&self, candidate: &Candidate) -> Result<(), Problem> {
        for (file, content) in candidate.files() {
            self.store.blobs.put_file(file, content).await?;
        }
        Ok(())
    }
}

impl Candidate {
    /// Its cases too.
    pub fn files(&self) -> impl Iterator<Item = (FileRef, &Bytes)> {
        let own = self.package.files().iter().map(|(path, content)| (self.pin.package.files[path], content));
        own.chain(self.cases.iter().map(|source| (FileRef::of(source), source)))
    }

    fn release(&self) -> Release {
        let change = self.package.manifest.change.as_ref();
        let note = |text: Option<&String>| text.map(|text| clip(text, NOTE_CHARS).into());
        Release {
            pin: self.pin.clone(),
            live: true,
            canary: None,
            cases: self.cases.as_deref().map(FileRef::of),
            commit: self.commit.clone(),
            why: note(change.and_then(|change| change.why.as_ref())),
            impact: note(change.and_then(|change| change.impact.as_ref())),
            overrides: Vec::new(),
        }
    }
}

fn highest_serving(history: &History) -> Option<&semver::Version> {
    history.live().into_iter().chain(history.canary()).map(|stored| &stored.pin.version).max()
}

/// An error if other bytes are.
fn is_published(history: &History, pin: &Pin) -> Result<bool, Problem> {
    match history.versions.get(&pin.version) {
        Some(stored) if stored.pin.package != pin.package => Err(version_conflict(pin)),
        stored => Ok(stored.is_some()),
    }
}

fn version_conflict(pin: &Pin) -> Problem {
    let message = format!(
        "{}@{} is published with other content, and a published version never changes.",
        pin.name, pin.version
    );
    let next =
        semver::Version::new(pin.version.major, pin.version.minor, pin.version.patch.saturating_add(1));
    Problem::new(
        Code::VERSION_CONFLICT,
        message,
        format!(
            "Raise `version` in skill.yaml, or `metadata.version` in a lone SKILL.md, for example to {next}."
        ),
        Retry::Never,
    )
}

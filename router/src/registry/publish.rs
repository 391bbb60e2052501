//! From a package to a published version.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use skillet_engine::Pin;
use skillet_isolate::skills as isolated;
use skillet_skill::{Code, FileRef, Package, Plan, Problem, Retry, SkillRef, text::clip};
use skillet_store::{Asker, Audience, Change, Commit, Event, History, Release};

use crate::{
    Checked, Gate, Router,
    access::{Caller, SkillScope},
    registry::catalogue::Basis,
    registry::change::{Outcome, Proposal, Upload},
    registry::gates::Waiver,
    registry::release::NOTE_CHARS,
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
        let basis = self.catalogue.basis(Some(&submission.package.manifest.name)).await?;
        let candidate = self.candidate(&terms.by, submission).await?;
        let (pin, waiver, history) = (&candidate.pin, &terms.waiver, &basis.history);
        if is_published(history, pin)? {
            // A repeat mends damaged files.
            if !terms.dry_run {
                self.store_files(&candidate).await?;
            }
            return Ok(Published { pin: pin.clone(), created: false, checks: Vec::new(), refusal: None });
        }
        candidate.check().await?;
        let checks = match waiver.covers(Gate::All) {
            true => vec![Gate::All.found(["no gate was run".into()], String::new())],
            false => self.check_gates(&candidate, history, &terms.by.reach).await?,
        };
        let decide = |now: &History| {
            if is_published(now, pin)? {
                return Ok(None);
            }
            if now.live != history.live && !waiver.covers(Gate::All) {
                let message = format!("The live version of `{}` changed while the gates ran.", pin.name);
                return Err(Problem::new(Code::UNAVAILABLE, message, "Publish again.", Retry::SameId));
            }
            let serving = now.serving().map(|stored| &stored.pin.version).max();
            let (live, canary) = match &terms.rollout {
                _ if serving.is_none_or(|serving| *serving > pin.version) => (serving.is_none(), None),
                Rollout::Live => (true, None),
                Rollout::Canary(audience) => (false, Some(audience.clone())),
            };
            let release = Release { live, canary, ..candidate.release() };
            Ok(Some(Event::new(&terms.by.name, waiver.reason.clone(), Change::Published(release.into()))))
        };
        let upload = Some(Upload { candidate: &candidate, checks, gated_at: basis.end });
        let proposal = Proposal { by: &terms.by, skill: &pin.name, waiver, dry_run: terms.dry_run, upload };
        let (outcome, checks) = self.change(proposal, decide).await?;
        let created = matches!(outcome, Outcome::Changed(_)) && !terms.dry_run;
        let refusal = if let Outcome::Refused(refusal) = outcome { Some(refusal) } else { None };
        Ok(Published { pin: pin.clone(), created, checks, refusal })
    }

    /// For a developer's own folder: what is in it goes live at once, as a new build of its version if need
    /// be. Calls that were accepted keep the build they had. If anything changed, what the gates make of it can be awaited.
    pub async fn reload(
        &self,
        by: &str,
        submission: Submission,
    ) -> Result<Option<impl Future<Output = Result<Vec<Checked>, Problem>> + use<'_>>, Problem> {
        let Basis { history, end } = self.catalogue.basis(Some(&submission.package.manifest.name)).await?;
        let developer = Caller::unbounded(by);
        let candidate = self.candidate(&developer, submission).await?;
        let pin = &candidate.pin;
        let cases = candidate.release().cases;
        let is_current = |history: &History| {
            let mut releases = history.releases().filter(|release| release.pin.version == pin.version);
            history.live.as_ref() == Some(&pin.version)
                && releases
                    .next_back()
                    .is_some_and(|release| release.pin.package == pin.package && release.cases == cases)
        };
        match is_current(&history) {
            // A repeat mends damaged files.
            true => self.store_files(&candidate).await?,
            false => candidate.check().await?,
        }
        let event = |now: &History| {
            Ok((!is_current(now))
                .then(|| Event::new(by, None, Change::Published(candidate.release().into()))))
        };
        let waiver = Waiver { gates: [Gate::All].into(), reason: None };
        let upload = Some(Upload { candidate: &candidate, checks: Vec::new(), gated_at: end });
        let proposal = Proposal { by: &developer, skill: &pin.name, waiver: &waiver, dry_run: false, upload };
        let changed = matches!(self.change(proposal, event).await?, (Outcome::Changed(_), _));
        Ok(changed.then_some(async move { self.check_gates(&candidate, &history, &SkillScope::All).await }))
    }

    async fn candidate(
        &self,
        by: &Caller,
        Submission { package, cases, commit }: Submission,
    ) -> Result<Candidate, Problem> {
        let (reference, package) =
            tokio::task::spawn_blocking(|| (package.reference(), package)).await.map_err(interrupted)?;
        let manifest = &package.manifest;
        self.authorise(by, &manifest.name, &self.catalogue.registry.history(&manifest.name), Some(manifest))?;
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

    pub(crate) async fn store_files(&self, candidate: &Candidate) -> Result<(), Problem> {
        for (file, content) in candidate.files() {
            self.store.blobs.put_file(file, content).await?;
        }
        Ok(())
    }
}

impl Candidate {
    /// Refuses what does not fit the skills that it calls.
    async fn check(&self) -> Result<(), Problem> {
        self.plan.check()?;
        isolated::check_against(&self.package, &self.plan).await
    }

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

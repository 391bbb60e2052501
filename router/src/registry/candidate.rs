//! A package that is being published, linked to the published skills that it calls.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use skillet_engine::Pin;
use skillet_isolate::skills as isolated;
use skillet_registry::{Commit, NOTE_CHARS, Release, Requester, Source};
use skillet_skill::{FileRef, Name, Package, Plan, Problem, SettingName, SkillRef, text::clip};
use skillet_store::{Blobs, Error};

use super::{Catalogue, resolve::Unpublished};
use crate::{access::Caller, problems::interrupted};

pub struct Submission {
    pub package: Package,
    /// The text of the skill's `cases.yaml`, which must already have been checked.
    pub cases: Option<Bytes>,
    pub commit: Option<Commit>,
}

pub(super) struct Candidate {
    pub package: Package,
    pub cases: Option<Bytes>,
    pub pin: Pin,
    /// The pin of each called skill, by the reference that names it.
    pub skills: BTreeMap<SkillRef, Pin>,
    commit: Option<Commit>,
    pub plan: Plan,
}

impl Candidate {
    /// Authorises the publisher, and links the package. The `unpublished` versions are published along with it.
    pub async fn new(
        catalogue: &Catalogue,
        by: &Caller,
        submission: Submission,
        unpublished: &[Unpublished],
    ) -> Result<Self, Problem> {
        let Submission { package, cases, commit } = submission;
        let (digests, package) =
            tokio::task::spawn_blocking(|| (package.reference(), package)).await.map_err(interrupted)?;
        let manifest = &package.manifest;
        catalogue.authorise(by, &manifest.name, &catalogue.history(&manifest.name), Some(manifest))?;
        // The publisher's scope applies, or wrapping a hidden skill would be a way to call it.
        let (plan, skills) =
            catalogue.plan(manifest.clone(), &Requester::default(), &by.scope, unpublished).await?;
        let pin = Pin {
            name: manifest.name.clone(),
            version: manifest.version.clone(),
            pool: manifest.pool.clone(),
            effects: plan.effects(),
            confirm: plan.confirm(),
            package: digests,
        };
        Ok(Self { package, cases, pin, skills, commit, plan })
    }

    /// Refuses a package that does not fit the skills that it calls. Unlike a gate, this cannot be overridden.
    pub async fn check_links(&self) -> Result<(), Problem> {
        self.plan.check()?;
        isolated::check_against(&self.package, &self.plan).await
    }

    /// The settings that the package lists, or the skills that it calls.
    pub fn settings(&self) -> BTreeSet<&SettingName> {
        self.plan.members().flat_map(|member| &member.settings).collect()
    }

    /// Whether the package calls this skill, directly or through others.
    pub fn calls(&self, skill: &Name) -> bool {
        self.skills.keys().any(|reference| reference.name == *skill)
    }

    /// Returns the package's files and its test cases.
    pub fn files(&self) -> Vec<(FileRef, &Bytes)> {
        let own = self.package.files().iter().map(|(path, content)| (self.pin.package.files[path], content));
        own.chain(self.cases.iter().map(|source| (FileRef::of(source), source))).collect()
    }

    /// Stores each file that is missing or damaged.
    pub async fn store_files(&self, blobs: &Blobs) -> Result<(), Error> {
        for (file, content) in self.files() {
            blobs.put_file(file, content).await?;
        }
        Ok(())
    }

    /// Returns the release that makes this version live.
    pub fn release(&self) -> Release {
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
            adapted_callers: Vec::new(),
            overrides: Vec::new(),
        }
    }
}

//! Has workers run test cases for one publish or release, with the packages that it brings in place.

use std::collections::HashMap;

use parking_lot::Mutex;
use skillet_engine::Pin;
use skillet_skill::{Digest, FileRef, Problem};
use skillet_store::{Error, PackageCheck, PackageCheckOutcome, Pins, Store};
use tokio::sync::OnceCell;

use super::candidate::Candidate;

pub(super) struct CaseRuns<'a> {
    store: &'a Store,
    /// The packages that the request brings, and that the registry does not have yet.
    candidates: Vec<&'a Candidate>,
    uploaded: OnceCell<()>,
    /// The gates run again whenever another change is stored first, and a run with the same files need not.
    outcomes: Mutex<HashMap<Digest, PackageCheckOutcome>>,
}

impl<'a> CaseRuns<'a> {
    pub fn new(store: &'a Store, candidates: Vec<&'a Candidate>) -> Self {
        Self { store, candidates, uploaded: OnceCell::new(), outcomes: Mutex::default() }
    }

    /// Returns the request's candidate that has this pin's files, if there is one.
    pub fn candidate(&self, pin: &Pin) -> Option<&'a Candidate> {
        self.candidates.iter().copied().find(|candidate| candidate.pin.package == pin.package)
    }

    /// Compiles a package and runs its cases, linked to `skills`.
    pub async fn check(
        &self,
        pin: &Pin,
        cases: Option<FileRef>,
        skills: &Pins,
    ) -> Result<PackageCheckOutcome, Problem> {
        self.uploaded.get_or_try_init(|| self.upload()).await?;
        let unpublished = skills.values().filter(|pin| self.candidate(pin).is_some());
        let unpublished = unpublished.map(|pin| pin.package.digest()).collect();
        let is_published = self.candidate(pin).is_none();
        let check = PackageCheck::new(pin.clone(), cases, skills.clone(), is_published, unpublished);
        Ok(self.store.package_checks.request(&check).await?)
    }

    /// As [`Self::check`], unless this request has made the same run before. `before_slow_work` is called if it has not.
    pub async fn run(
        &self,
        pin: &Pin,
        cases: FileRef,
        skills: &Pins,
        before_slow_work: &(dyn Fn() + Sync),
    ) -> Result<PackageCheckOutcome, Problem> {
        let packages = [pin].into_iter().chain(skills.values()).map(|pin| pin.package.digest());
        let key = Digest::of_fields(packages.chain([cases.digest]).map(|digest| digest.to_string()));
        if let Some(known) = self.outcomes.lock().get(&key) {
            return Ok(known.clone());
        }
        before_slow_work();
        let outcome = self.check(pin, Some(cases), skills).await?;
        self.outcomes.lock().insert(key, outcome.clone());
        Ok(outcome)
    }

    async fn upload(&self) -> Result<(), Error> {
        for candidate in &self.candidates {
            for (file, content) in candidate.files() {
                self.store.blobs.put_for_check(file, content).await?;
            }
        }
        Ok(())
    }
}

//! Publishes several skills as one change, for a skill that breaks its callers and the callers that are adapted to it.
//!
//! Each package passes the gates with all the others in place, and none is stored unless all pass. They are then stored
//! callees first, and `skillet_registry::check_not_half_released` holds off the calls that would see only some.

use std::collections::BTreeMap;

use bytes::Bytes;
use itertools::Itertools;
use skillet_engine::Pin;
use skillet_registry::{Rollout, Source, is_published};
use skillet_skill::{Code, Package, Problem, Retry, text::clip};
use tokio::task::spawn_blocking;

use super::{
    PublishOptions, Published, Registry, Submission,
    candidate::Candidate,
    case_runs::CaseRuns,
    publish::{Publication, Staged},
    resolve::Unpublished,
    upload::PackageUpload,
};
use crate::{
    access::Caller,
    problems::{interrupted, invalid},
};

impl Registry {
    /// Each of the upload's top folders is one package. The results are in the order of storing.
    pub(crate) async fn publish_together(
        &self,
        by: &Caller,
        upload: PackageUpload<'_>,
        options: PublishOptions,
    ) -> Result<Vec<Published>, Problem> {
        let (files, _permit) = upload.finish()?;
        if !matches!(options.rollout, Rollout::Live) {
            let message =
                "Skills that are published together cannot be canaries, since a session could get only some.";
            return Err(invalid(message, "Set `promote`."));
        }
        let publication = Publication::new(self, by, options)?;
        let mut submissions = Vec::new();
        for files in by_folder(files)?.into_values() {
            submissions.push(publication.read(files).await?);
        }
        let unpublished = self.unpublished(by, &submissions).await?;
        let mut members = Vec::new();
        for submission in submissions {
            members.push(publication.stage(submission, &unpublished).await?);
        }
        // A skill's plan has every member that its callee's plan has, and that callee too.
        let called =
            |member: &Staged| unpublished.iter().filter(|it| member.candidate.calls(&it.pin.name)).count();
        members.sort_by_cached_key(called);

        let is_new = |it: &&Candidate| unpublished.iter().any(|new| new.pin.name == it.pin.name);
        let new: Vec<&Candidate> = members.iter().map(|member| &member.candidate).filter(is_new).collect();
        let case_runs = CaseRuns::new(&self.store, new.clone());
        let mut gated = Vec::new();
        let mut results = Vec::new();
        for member in &members {
            let found = publication.run_gates(member, &case_runs).await?;
            let name = &member.candidate.pin.name;
            let others = Vec::from_iter(new.iter().copied().filter(|other| other.pin.name != *name));
            results.push(publication.decide(member, found.clone(), &others, &case_runs, true).await?);
            gated.push(found);
        }
        for (index, (member, found)) in members.iter().zip(gated).enumerate() {
            if publication.is_a_dry_run() || results.iter().any(|result| result.refusal.is_some()) {
                break;
            }
            let later = Vec::from_iter(members[index + 1..].iter().map(|it| &it.candidate).filter(is_new));
            results[index] = publication.decide(member, found, &later, &case_runs, false).await?;
        }
        hold_back(&mut results);
        Ok(results)
    }

    /// Returns the submitted versions that the registry lacks, which the others are linked to.
    async fn unpublished(
        &self,
        by: &Caller,
        submissions: &[Submission],
    ) -> Result<Vec<Unpublished>, Problem> {
        if let Some(name) = submissions.iter().map(|it| &it.package.manifest.name).duplicates().next() {
            return Err(invalid(format!("Two of the packages are named `{name}`."), "Send one of them."));
        }
        self.catalogue.catch_up().await?;
        let mut unpublished = Vec::new();
        for submission in submissions {
            let new = unlinked(submission.package.clone()).await?;
            let history = self.catalogue.history(&new.pin.name);
            self.catalogue.authorise(by, &new.pin.name, &history, Some(&new.manifest))?;
            if is_published(&history, &new.pin)? {
                continue;
            }
            if history.serving().any(|serving| serving.pin.version > new.pin.version) {
                let message =
                    format!("{}@{} is lower than a version that serves.", new.pin.name, new.pin.version);
                return Err(invalid(message, "Raise its version, or publish it alone."));
            }
            unpublished.push(new);
        }
        Ok(unpublished)
    }
}

async fn unlinked(package: Package) -> Result<Unpublished, Problem> {
    let manifest = package.manifest.clone();
    let pin = Pin {
        name: manifest.name.clone(),
        version: manifest.version.clone(),
        pool: manifest.pool.clone(),
        effects: Default::default(),
        confirm: Default::default(),
        package: spawn_blocking(move || package.reference()).await.map_err(interrupted)?,
    };
    Ok(Unpublished { manifest, pin })
}

fn by_folder(files: BTreeMap<String, Bytes>) -> Result<BTreeMap<String, BTreeMap<String, Bytes>>, Problem> {
    let mut folders = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (path, content) in files {
        let (folder, inside) = path.split_once('/').ok_or_else(|| {
            invalid(
                format!("The file {:?} is in no folder.", clip(&path, 200)),
                "Put each package in a folder.",
            )
        })?;
        folders.entry(folder.to_owned()).or_default().insert(inside.to_owned(), content);
    }
    Ok(folders)
}

/// After a refusal, marks the versions that passed their own gates and were not stored.
fn hold_back(results: &mut [Published]) {
    let Some(refused) = results.iter().find(|result| result.refusal.is_some()) else { return };
    let message = format!("It was held back, because `{}` was refused.", refused.pin.name);
    let problem =
        Problem::new(Code::GATE_FAILED, message, "Mend that skill, and publish again.", Retry::Never);
    for result in results.iter_mut().filter(|it| !it.history.versions.contains_key(&it.pin.version)) {
        result.refusal.get_or_insert_with(|| problem.clone());
    }
}

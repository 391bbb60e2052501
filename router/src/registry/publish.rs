//! Takes an uploaded package through the gates to a published version.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use skillet_engine::Pin;
use skillet_isolate::skills as isolated;
use skillet_registry::{
    Actor, Change, ChangeOutcome, Commit, Gate, GateResult, History, Overrides, Rollout, Source, is_published,
};
use skillet_skill::{Code, Problem, Retry, SettingName, SkillRef, cases::CASES_FILE};

use super::{
    ChangeOptions, Registry, Submission,
    candidate::Candidate,
    case_runs::CaseRuns,
    change::{NewPackage, Proposal},
    gates::{self, PublishContext},
    resolve::Unpublished,
    service::Basis,
    upload::PackageUpload,
};
use crate::{
    access::{Caller, SkillScope},
    problems::check_id,
    settings::SettingsService,
};

pub(crate) struct PublishOptions {
    pub rollout: Rollout,
    pub commit: Option<Commit>,
    pub change: ChangeOptions,
}

pub(crate) struct Published {
    pub pin: Pin,
    /// Whether this request stored the version. It is false for a repeat, a dry run and a refusal.
    pub created: bool,
    /// Set if a gate stopped the version.
    pub refusal: Option<Problem>,
    pub gates: Vec<GateResult>,
    pub overrides: Overrides,
    /// The settings that the skill needs, and that have no value.
    pub missing_settings: Vec<SettingName>,
    /// The skill's history afterwards.
    pub history: Arc<History>,
}

/// What one request to publish asks for, whether it brings one package or several.
pub(super) struct Publication<'a> {
    registry: &'a Registry,
    by: &'a Caller,
    options: PublishOptions,
    overrides: Overrides,
}

/// A linked package, with the state of the registry that it was linked in.
pub(super) struct Staged {
    pub candidate: Candidate,
    basis: Basis,
}

impl Registry {
    pub(crate) async fn publish(
        &self,
        by: &Caller,
        upload: PackageUpload<'_>,
        options: PublishOptions,
    ) -> Result<Published, Problem> {
        let (files, _permit) = upload.finish()?;
        let publication = Publication::new(self, by, options)?;
        let staged = publication.stage(publication.read(files).await?, &[]).await?;
        let case_runs = CaseRuns::new(&self.store, vec![&staged.candidate]);
        let results = publication.run_gates(&staged, &case_runs).await?;
        publication.decide(&staged, results, &[], &case_runs, publication.is_a_dry_run()).await
    }

    /// Makes a developer's folder live at once, for `skillet dev`. No gate can stop it, and it may replace the content
    /// of a published version. Calls that were already accepted keep the content that they had.
    ///
    /// If anything changed, returns a future that reports what the gates would have found.
    pub async fn reload(
        &self,
        by: &str,
        submission: Submission,
    ) -> Result<Option<impl Future<Output = Result<Vec<GateResult>, Problem>> + use<'_>>, Problem> {
        let Basis { history, end } = self.basis(Some(&submission.package.manifest.name)).await?;
        let by = &Caller::unrestricted(by);
        let candidate = Candidate::new(&self.catalogue, by, submission, &[]).await?;
        let release = candidate.release();
        let pin = &release.pin;
        let is_current = |history: &History| {
            let latest = history.release_of(&pin.version);
            history.live.as_ref() == Some(&pin.version)
                && latest.is_some_and(|(_, it)| it.pin.package == pin.package && it.cases == release.cases)
        };
        match is_current(&history) {
            true => candidate.store_files(&self.store.blobs).await?,
            false => candidate.check_links().await?,
        }
        let decide = |now: &History, actor: Actor| match is_current(now) {
            true => Ok(ChangeOutcome::Unchanged { advice: None }),
            false => Ok(actor.event(Change::Published(release.clone().into())).into()),
        };
        let case_runs = &CaseRuns::new(&self.store, Vec::new());
        let package = Some(NewPackage {
            candidate: &candidate,
            results: Vec::new(),
            checked_until: end,
            others: &[],
            case_runs,
        });
        let proposal =
            Proposal { by, skill: &pin.name, overrides: &Overrides::all(), dry_run: false, package };
        let (outcome, _) = self.change(proposal, decide).await?;
        Ok(matches!(outcome, ChangeOutcome::Changed(_)).then_some(async move {
            let scope = &SkillScope::All;
            let case_runs = &CaseRuns::new(&self.store, vec![&candidate]);
            let context =
                PublishContext { registry: self, candidate: &candidate, history: &history, scope, case_runs };
            gates::on_publish(&context).await
        }))
    }
}

impl<'a> Publication<'a> {
    pub fn new(registry: &'a Registry, by: &'a Caller, options: PublishOptions) -> Result<Self, Problem> {
        let overrides = options.change.authorised_overrides(by)?;
        check_id("commit", options.commit.as_ref().map_or("", |commit| &commit.id))?;
        Ok(Self { registry, by, options, overrides })
    }

    pub fn is_a_dry_run(&self) -> bool {
        self.options.change.dry_run
    }

    /// Checks one package's uploaded files.
    pub async fn read(&self, mut files: BTreeMap<String, Bytes>) -> Result<Submission, Problem> {
        let cases = files.remove(CASES_FILE);
        let package = isolated::check_package(&self.by.name, files, cases.as_ref()).await?;
        Ok(Submission { package, cases, commit: self.options.commit.clone() })
    }

    pub async fn stage(
        &self,
        submission: Submission,
        unpublished: &[Unpublished],
    ) -> Result<Staged, Problem> {
        let basis = self.registry.basis(Some(&submission.package.manifest.name)).await?;
        let candidate = Candidate::new(&self.registry.catalogue, self.by, submission, unpublished).await?;
        Ok(Staged { candidate, basis })
    }

    /// Runs the checks that a package gets once.
    pub async fn run_gates(
        &self,
        staged: &Staged,
        case_runs: &CaseRuns<'_>,
    ) -> Result<Vec<GateResult>, Problem> {
        let Staged { candidate, basis: Basis { history, .. } } = staged;
        if is_published(history, &candidate.pin)? {
            // Publishing the same package again repairs its files.
            if !self.is_a_dry_run() {
                candidate.store_files(&self.registry.store.blobs).await?;
            }
            return Ok(Vec::new());
        }
        candidate.check_links().await?;
        if self.overrides.covers(Gate::ALL) {
            return Ok(vec![Gate::ALL.result(["no gate was run".into()])]);
        }
        let context =
            PublishContext { registry: self.registry, candidate, history, scope: &self.by.scope, case_runs };
        gates::on_publish(&context).await
    }

    /// Runs the release gates as if the `others` were live, and stores the version unless this is a `dry_run`.
    /// `results` are those of [`Self::run_gates`].
    pub async fn decide(
        &self,
        Staged { candidate, basis }: &Staged,
        results: Vec<GateResult>,
        others: &[&Candidate],
        case_runs: &CaseRuns<'_>,
        dry_run: bool,
    ) -> Result<Published, Problem> {
        let Self { registry, by, options, overrides } = self;
        let pin = &candidate.pin;
        let needed = candidate.settings();
        let values = SettingsService(&registry.store).values(&needed).await?;
        let missing_settings =
            needed.into_iter().filter(|name| !values.contains_key(*name)).cloned().collect();
        let mut release = candidate.release();
        let callers = others.iter().filter(|other| other.calls(&pin.name));
        release.adapted_callers = callers
            .map(|it| SkillRef { name: it.pin.name.clone(), version: Some(it.pin.version.clone()) })
            .collect();
        let decide = |now: &History, actor: Actor| {
            if is_published(now, pin)? {
                return Ok(ChangeOutcome::Unchanged { advice: None });
            }
            if now.live != basis.history.live && !overrides.covers(Gate::ALL) {
                let message = format!("The live version of `{}` changed while the gates ran.", pin.name);
                return Err(Problem::new(Code::UNAVAILABLE, message, "Publish again.", Retry::SameId));
            }
            Ok(actor
                .event(Change::Published(options.rollout.assign_role(now, release.clone()).into()))
                .into())
        };
        let package = Some(NewPackage { candidate, results, checked_until: basis.end, others, case_runs });
        let proposal = Proposal { by, skill: &pin.name, overrides, dry_run, package };
        let (outcome, gates) = registry.change(proposal, decide).await?;
        Ok(Published {
            created: matches!(outcome, ChangeOutcome::Changed(_)) && !dry_run,
            refusal: if let ChangeOutcome::Refused(refusal) = outcome { Some(refusal) } else { None },
            history: registry.catalogue.history(&pin.name),
            pin: pin.clone(),
            gates,
            overrides: overrides.clone(),
            missing_settings,
        })
    }
}

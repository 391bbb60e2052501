//! Takes an uploaded package through the gates to a published version.

use std::sync::Arc;

use skillet_engine::Pin;
use skillet_isolate::skills as isolated;
use skillet_registry::{
    Actor, Change, ChangeOutcome, Commit, Gate, GateResult, History, Overrides, Rollout, Source, is_published,
};
use skillet_skill::{Code, Problem, Retry, SettingName, cases::CASES_FILE};

use super::{
    ChangeOptions, Registry, Submission,
    candidate::Candidate,
    change::{NewPackage, Proposal},
    gates::{self, PublishContext},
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

impl Registry {
    pub(crate) async fn publish(
        &self,
        by: &Caller,
        upload: PackageUpload<'_>,
        PublishOptions { rollout, commit, change }: PublishOptions,
    ) -> Result<Published, Problem> {
        let (mut files, _permit) = upload.finish()?;
        let overrides = change.authorised_overrides(by)?;
        check_id("commit", commit.as_ref().map_or("", |commit| &commit.id))?;
        let cases = files.remove(CASES_FILE);
        let package = isolated::check_package(&by.name, files, cases.as_ref()).await?;
        let Basis { history, end } = self.basis(Some(&package.manifest.name)).await?;
        let candidate = Candidate::new(&self.catalogue, by, Submission { package, cases, commit }).await?;
        let pin = candidate.pin.clone();
        let needed = candidate.settings();
        let values = SettingsService(&self.store).values(&needed).await?;
        let missing_settings =
            needed.into_iter().filter(|name| !values.contains_key(*name)).cloned().collect();
        let skips_gates = overrides.covers(Gate::ALL);
        let context =
            PublishContext { registry: self, candidate: &candidate, history: &history, scope: &by.scope };
        let results = if is_published(&history, &pin)? {
            // Publishing the same package again repairs its files.
            if !change.dry_run {
                candidate.store_files(&self.store.blobs).await?;
            }
            Vec::new()
        } else {
            candidate.check_links().await?;
            match skips_gates {
                true => vec![Gate::ALL.result(["no gate was run".into()])],
                false => gates::on_publish(&context).await?,
            }
        };
        let decide = |now: &History, actor: Actor| {
            if is_published(now, &pin)? {
                return Ok(ChangeOutcome::Unchanged { advice: None });
            }
            if now.live != history.live && !skips_gates {
                let message = format!("The live version of `{}` changed while the gates ran.", pin.name);
                return Err(Problem::new(Code::UNAVAILABLE, message, "Publish again.", Retry::SameId));
            }
            Ok(actor.event(Change::Published(rollout.assign_role(now, candidate.release()).into())).into())
        };
        let package = Some(NewPackage { candidate: &candidate, results, checked_until: end });
        let proposal =
            Proposal { by, skill: &pin.name, overrides: &overrides, dry_run: change.dry_run, package };
        let (outcome, gates) = self.change(proposal, decide).await?;
        Ok(Published {
            created: matches!(outcome, ChangeOutcome::Changed(_)) && !change.dry_run,
            refusal: if let ChangeOutcome::Refused(refusal) = outcome { Some(refusal) } else { None },
            history: self.catalogue.history(&pin.name),
            pin,
            gates,
            overrides,
            missing_settings,
        })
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
        let candidate = Candidate::new(&self.catalogue, by, submission).await?;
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
        let package = Some(NewPackage { candidate: &candidate, results: Vec::new(), checked_until: end });
        let proposal =
            Proposal { by, skill: &pin.name, overrides: &Overrides::all(), dry_run: false, package };
        let (outcome, _) = self.change(proposal, decide).await?;
        Ok(matches!(outcome, ChangeOutcome::Changed(_)).then_some(async move {
            let scope = &SkillScope::All;
            let context = PublishContext { registry: self, candidate: &candidate, history: &history, scope };
            gates::on_publish(&context).await
        }))
    }
}

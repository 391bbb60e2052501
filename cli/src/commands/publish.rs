//! `publish`, which sends skills through the registry's gates.

use std::{collections::HashSet, path::Path, process::Stdio, time::Duration};

use itertools::Itertools;
use skillet_author::check::check_folders;
use skillet_client::{Client, PackageUpload};
use skillet_proto::v1;
use skillet_skill::{
    Code, Diagnostics, Package, Problem,
    cases::{self, CASES_FILE},
};
use tokio::{process::Command, time::timeout};

use super::releases::audience;
use crate::{args::Publish, report::Report, views};

/// After this long with no response, the user is told what the command waits for.
const PROGRESS_DELAY: Duration = Duration::from_secs(5);
/// The errors that concern only one skill. After any other, such as an outage, the remaining skills are not sent.
const SINGLE_SKILL_ERRORS: [Code; 4] =
    [Code::PACKAGE_INVALID, Code::VERSION_CONFLICT, Code::PERMISSION_DENIED, Code::REQUEST_TOO_LARGE];

/// Nothing is sent unless every folder can be read. A refusal holds back only the skills that call the refused one.
pub async fn publish(flags: Publish) -> anyhow::Result<Report> {
    // Components are not compiled here, because a worker does that at the gates.
    let found = check_folders(&flags.folders.folders, async |_, _| Ok(Vec::new())).await?;
    if !found.errors.is_empty() {
        return Err(Diagnostics(found.errors).into());
    }
    let client = flags.server.connect().await?;
    let options = v1::PublishOptions {
        canary: audience(flags.canary, flags.canary_caller),
        promote: flags.promote,
        overrides: flags.overrides,
        reason: flags.reason.unwrap_or_default(),
        commit: None,
        dry_run: flags.dry_run,
    };
    let mut responses = Vec::new();
    let mut failures = Vec::new();
    let mut held_back = HashSet::new();
    for skill in &found.skills {
        let manifest = Package::load_manifest(&skill.folder)?;
        if !flags.dry_run && manifest.references().any(|called| held_back.contains(&called.name)) {
            held_back.insert(manifest.name);
            continue;
        }
        let options = v1::PublishOptions { commit: commit(&skill.folder).await, ..options.clone() };
        match send(&client, &skill.folder, options).await {
            Ok(response) => {
                held_back.extend(response.problem.is_some().then_some(manifest.name));
                responses.push(response);
            }
            Err(error) => {
                let concerns_one_skill =
                    error.downcast_ref().is_some_and(|it: &Problem| SINGLE_SKILL_ERRORS.contains(&it.code));
                failures.push(Report::from(error));
                held_back.insert(manifest.name);
                if !concerns_one_skill {
                    break;
                }
            }
        }
    }
    let unsent = found.skills.len() - responses.len() - failures.len();
    let report = views::releases::published(&responses, &options, unsent);
    let messages = [&report].into_iter().chain(&failures).map(|report| report.stderr.as_str());
    let stderr = messages.filter(|text| !text.is_empty()).join("\n");
    Ok(Report { stderr, ..failures.into_iter().fold(report, Report::and_failure) })
}

/// Reads the folder again, so that only one package at a time is in memory.
async fn send(
    client: &Client,
    folder: &Path,
    options: v1::PublishOptions,
) -> anyhow::Result<v1::PublishResponse> {
    let package = Package::load(folder)?;
    let cases = cases::source(folder)?.map(|source| (CASES_FILE.into(), source));
    let files = package.files().clone().into_iter().chain(cases);
    let mut response = std::pin::pin!(client.send(PackageUpload::new(files, options)));
    if let Ok(response) = timeout(PROGRESS_DELAY, &mut response).await {
        return Ok(response?);
    }
    tracing::info!("{} is at the gates; a worker compiles it and runs its cases", package.manifest.name);
    Ok(response.await?)
}

/// Returns the Git commit that the folder is at, or `None` outside a repository.
async fn commit(folder: &Path) -> Option<v1::Commit> {
    let git = async |arguments: &[&str]| {
        let mut git = Command::new("git");
        let output = git.args(arguments).current_dir(folder).stdin(Stdio::null()).output().await.ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let id = git(&["rev-parse", "--verify", "HEAD"]).await?;
    let changes = git(&["--no-optional-locks", "status", "--porcelain", "--", "."]).await?;
    Some(v1::Commit { id, dirty: !changes.is_empty() })
}

//! Sends skills to the registry's gates.

use std::{collections::HashSet, path::Path, process::Stdio, time::Duration};

use skillet_proto::v1;
use skillet_router::grpc::pieces;
use skillet_skill::{
    Code, Faults, Package, Problem,
    cases::{self, CASES_FILE},
};
use tokio::{process::Command, time::timeout};

use super::{check::examine, releases::audience};
use crate::{args::Publish, client::Client, report::Report, views};

const QUIET_WAIT: Duration = Duration::from_secs(5);
/// After any other error, such as an outage, the next skill would fare no better.
const ABOUT_ONE_SKILL: [Code; 4] =
    [Code::PACKAGE_INVALID, Code::VERSION_CONFLICT, Code::PERMISSION_DENIED, Code::REQUEST_TOO_LARGE];

/// Nothing is sent unless every folder can be read. A refusal holds back only the skills that call the refused one.
pub async fn publish(flags: Publish) -> anyhow::Result<Report> {
    let found = examine(&flags.folders, None).await?;
    if !found.faults.is_empty() {
        return Err(Faults(found.faults).into());
    }
    let client = Client::connect(&flags.server).await?;
    let options = v1::PublishOptions {
        canary: audience(flags.canary, flags.canary_caller),
        promote: flags.promote,
        overrides: flags.overrides,
        reason: flags.reason.unwrap_or_default(),
        commit: None,
        dry_run: flags.dry_run,
    };
    let (mut answers, mut failures) = (Vec::new(), Vec::new());
    let mut held_back = HashSet::new();
    for skill in &found.skills {
        let manifest = Package::load_manifest(&skill.folder)?;
        if !flags.dry_run && manifest.references().any(|called| held_back.contains(&called.name)) {
            held_back.insert(manifest.name);
            continue;
        }
        let options = v1::PublishOptions { commit: commit(&skill.folder).await, ..options.clone() };
        match send(&client, &skill.folder, options).await {
            Ok(answer) => {
                held_back.extend(answer.problem.is_some().then_some(manifest.name));
                answers.push(answer);
            }
            Err(error) => {
                let is_its_own =
                    error.downcast_ref().is_some_and(|it: &Problem| ABOUT_ONE_SKILL.contains(&it.code));
                failures.push(Report::from(error));
                held_back.insert(manifest.name);
                if !is_its_own {
                    break;
                }
            }
        }
    }
    let unsent = found.skills.len() - answers.len() - failures.len();
    let report = views::releases::published(&answers, &options, unsent);
    let complaints = [&report].into_iter().chain(&failures).map(|report| report.complaint.as_str());
    let complaint = complaints.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n");
    Ok(Report { complaint, ..failures.into_iter().fold(report, Report::and_failure) })
}

/// Reads the folder again, so that only one package at a time is in memory.
async fn send(
    client: &Client,
    folder: &Path,
    options: v1::PublishOptions,
) -> anyhow::Result<v1::PublishResponse> {
    let package = Package::load(folder)?;
    let files = package
        .files()
        .clone()
        .into_iter()
        .chain(cases::source(folder)?.map(|source| (CASES_FILE.into(), source)));
    let mut options = Some(options);
    let messages: Vec<_> = files
        .flat_map(|(path, content)| pieces::split(path, content))
        .map(|v1::Piece { path, data }| v1::PublishRequest { path, data, options: options.take() })
        .collect();
    let mut answer = std::pin::pin!(
        client.ask(async || client.registry().publish(futures::stream::iter(messages.clone())).await)
    );
    if let Ok(answer) = timeout(QUIET_WAIT, &mut answer).await {
        return Ok(answer?);
    }
    tracing::info!("{} is at the gates; a worker compiles it and runs its cases", package.manifest.name);
    Ok(answer.await?)
}

async fn commit(folder: &Path) -> Option<v1::Commit> {
    let git = async |arguments: &[&str]| {
        let output = Command::new("git")
            .args(arguments)
            .current_dir(folder)
            .stdin(Stdio::null())
            .output()
            .await
            .ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let id = git(&["rev-parse", "--verify", "HEAD"]).await?;
    let changes = git(&["--no-optional-locks", "status", "--porcelain", "--", "."]).await?;
    Some(v1::Commit { id, dirty: !changes.is_empty() })
}

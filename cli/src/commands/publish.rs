//! `publish`, which sends skills through the registry's gates.

use std::{
    collections::{HashSet, VecDeque},
    path::Path,
    process::Stdio,
    time::Duration,
};

use itertools::Itertools;
use skillet_author::{
    check::{ValidSkill, check_folders},
    folders::Located,
};
use skillet_client::{Client, JointUpload, PackageUpload};
use skillet_proto::v1;
use skillet_skill::{
    Code, Diagnostics, Manifest, Package, Problem,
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
/// With `--promote`, a skill that would break its live callers is sent again, together with its callers among the folders.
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
    let load = |skill: &ValidSkill| Ok((skill.folder.clone(), Package::load_manifest(&skill.folder)?.into()));
    let mut waiting: VecDeque<Located> = found.skills.iter().map(load).collect::<Result<_, Diagnostics>>()?;
    while let Some((folder, manifest)) = waiting.pop_front() {
        if !flags.dry_run && manifest.references().any(|called| held_back.contains(&called.name)) {
            held_back.insert(manifest.name.clone());
            continue;
        }
        let mut group = vec![(folder, manifest)];
        let mut sent = send(&client, &group, &options).await;
        if flags.promote && sent.as_ref().is_ok_and(|responses| responses.iter().any(breaks_only_callers)) {
            add_related(&mut group, &mut waiting);
            if group.len() > 1 {
                sent = send(&client, &group, &options).await;
            }
        }
        let names = group.iter().map(|(_, manifest)| manifest.name.clone());
        match sent {
            Ok(sent) => {
                held_back.extend(names.filter(|_| sent.iter().any(|response| response.problem.is_some())));
                responses.extend(sent);
            }
            Err(error) => {
                let concerns_one_skill =
                    error.downcast_ref().is_some_and(|it: &Problem| SINGLE_SKILL_ERRORS.contains(&it.code));
                failures.push(Report::from(error));
                held_back.extend(names);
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

/// Whether a skill was refused only for what it does to its callers, which may be about to be replaced.
fn breaks_only_callers(response: &v1::PublishResponse) -> bool {
    let mut failed = response.gates.iter().filter(|gate| !gate.findings.is_empty() && !gate.overridden);
    response.problem.is_some() && failed.all(|gate| ["callers", "composition"].contains(&gate.name.as_str()))
}

/// Moves to `group` each waiting skill that calls one of the group or is called by one, until no more do.
fn add_related(group: &mut Vec<Located>, waiting: &mut VecDeque<Located>) {
    let calls = |one: &Manifest, other: &Manifest| one.references().any(|called| other.is(called));
    let is_related = |group: &[Located], skill: &Manifest| {
        group.iter().any(|(_, it)| calls(it, skill) || calls(skill, it))
    };
    while let Some(index) = waiting.iter().position(|(_, skill)| is_related(group, skill)) {
        group.extend(waiting.remove(index));
    }
}

/// Sends one skill, or several as one change. The folders are read again, so that only these packages are in memory.
async fn send(
    client: &Client,
    skills: &[Located],
    options: &v1::PublishOptions,
) -> anyhow::Result<Vec<v1::PublishResponse>> {
    let mut files = Vec::new();
    let mut commits = Vec::new();
    for (folder, manifest) in skills {
        let prefix = if skills.len() == 1 {
            String::new()
        } else {
            format!("{}@{}/", manifest.name, manifest.version)
        };
        let cases = cases::source(folder)?.map(|source| (CASES_FILE.into(), source));
        let own = Package::load(folder)?.files().clone().into_iter().chain(cases);
        files.extend(own.map(|(path, content)| (format!("{prefix}{path}"), content)));
        commits.push(commit(folder).await);
    }
    // Skills that are sent together share one commit, so they have none unless they are all at the same one.
    let dirty = commits.iter().flatten().any(|commit| commit.dirty);
    let id = commits.into_iter().map(|commit| commit.map(|it| it.id)).all_equal_value().ok().flatten();
    let commit = id.map(|id| v1::Commit { id, dirty });
    let upload = PackageUpload::new(files, v1::PublishOptions { commit, ..options.clone() });
    let mut responses = std::pin::pin!(async {
        match skills {
            [_] => client.send(upload).await.map(|response| vec![response]),
            _ => client.send(JointUpload(upload)).await.map(|response| response.skills),
        }
    });
    if let Ok(responses) = timeout(PROGRESS_DELAY, &mut responses).await {
        return Ok(responses?);
    }
    let names = skills.iter().map(|(_, manifest)| &manifest.name).join(" with ");
    tracing::info!("{names} is at the gates; a worker compiles it and runs its cases");
    Ok(responses.await?)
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

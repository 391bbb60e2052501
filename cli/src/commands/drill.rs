//! `drill`.

use std::{ffi::OsString, fs, path::Path};

use anyhow::Context;
use serde_json::json;
use skillet_author::check::check_folders;
use skillet_drill::{DrillReport, History, Launcher, Scenario, UserSkills};
use skillet_skill::{Diagnostics, Package};

use super::{nats::die_with_parent, serve::stop_on_signal};
use crate::{args::Drill, files, grants::GrantSettings, report::Report, views};

pub async fn drill(flags: Drill) -> anyhow::Result<Report> {
    if let Some(path) = &flags.check {
        let history = History::from_json(&files::read(path)?).with_context(|| path.display().to_string())?;
        return Ok(views::drill::report(&DrillReport::default().checked(&history)));
    }
    let text = match Scenario::built_in(&flags.scenario) {
        Some(text) => text.into(),
        None => files::read(flags.scenario.as_ref())
            .context("name a scenario's file, or `short`, `long` or `neighbours`")?,
    };
    let mut scenario = Scenario::parse(&text).with_context(|| flags.scenario.clone())?;
    if flags.print {
        return Ok(Report::done(json!({"scenario": text}), text));
    }
    scenario.seed = flags.seed.unwrap_or(scenario.seed);
    scenario.folder = std::path::absolute(&flags.scenario)?.parent().map(Path::to_owned).unwrap_or_default();
    let skills = user_skills(&scenario, &flags.grants).await?;
    // A path that cannot be written must fail now, and not after a long drill.
    flags.history.as_deref().map(files::draft).transpose()?;

    let stop = stop_on_signal()?;
    let (report, history) = if scenario.has_a_cluster() {
        let scratch = tempfile::Builder::new().prefix("skillet-drill-").tempdir()?;
        if let Some(folder) = &flags.keep {
            fs::create_dir(folder)
                .with_context(|| format!("cannot make {}; give --keep a new folder", folder.display()))?;
        }
        let folder = flags.keep.unwrap_or(scratch.path().into());
        let launcher = Launcher { skillet: std::env::current_exe()?, folder, configure: die_with_parent };
        skillet_drill::on_its_own_cluster(&scenario, skills, &launcher, &stop).await?
    } else {
        skillet_drill::on_a_deployment(&scenario, flags.server.connect().await?, &stop).await?
    };
    let report = views::drill::report(&report);
    let Some(path) = &flags.history else { return Ok(report) };
    Ok(match fs::write(path, serde_json::to_vec(&history)?).with_context(|| files::cannot_write(path)) {
        Ok(()) => report,
        Err(error) => report.and_failure(error),
    })
}

/// Loads the skills that the scenario wants on its cluster, if it names any.
async fn user_skills(scenario: &Scenario, grants: &GrantSettings) -> anyhow::Result<Option<UserSkills>> {
    let folders = scenario.skill_folders();
    let mut variables = grants.variables();
    if folders.is_empty() {
        if !variables.is_empty() {
            tracing::warn!("grants are only for a scenario with `cluster.skills`, and are not used");
        }
        return Ok(None);
    }
    let found = check_folders(&folders, async |_, _| Ok(Vec::new())).await?;
    if !found.errors.is_empty() {
        return Err(Diagnostics(found.errors).into());
    }
    let packages = found.skills.iter().map(|skill| Package::load(&skill.folder)).collect::<Result<_, _>>()?;
    let in_utf8 = |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
    variables
        .extend(std::env::vars_os().filter_map(in_utf8).filter(|(name, _)| name.starts_with("SKILLET_LLM")));
    Ok(Some(UserSkills { packages, variables }))
}

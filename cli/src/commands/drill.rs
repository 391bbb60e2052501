//! `drill`.

use std::fs;

use anyhow::Context;
use serde_json::json;
use skillet_drill::{DrillReport, History, Launcher, Scenario};

use super::{nats::die_with_parent, serve::stop_on_signal};
use crate::{args::Drill, files, report::Report, views};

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
        skillet_drill::on_its_own_cluster(&scenario, &launcher, &stop).await?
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

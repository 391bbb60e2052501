//! Compiles a package and runs its cases, for a router that has been asked to publish the package.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, TryFutureExt, future::try_join_all};
use skillet_isolate::skills as isolated;
use skillet_skill::{
    MANIFEST_FILE, Manifest,
    cases::{self, Case},
    text::clip,
};
use skillet_store::{PackageCheck, PackageCheckRequest, PackageReport};
use skillet_telemetry::SPANS;
use tokio::{runtime::Handle, sync::Semaphore, task::JoinSet, time::timeout};
use tracing::{Instrument, info_span};

use super::runner::CaseRunner;
use crate::{
    executors::LoadedPackage,
    jobs::{PackageCache, Wait},
};

/// Few packages run their cases at a time, because their guests take sandbox instances that calls could use.
const CONCURRENT_SUITES: usize = 2;
const SUITE_TIMEOUT: Duration = Duration::from_secs(600);

/// Runs each check on `threads`. Dropping this future stops the checks.
pub(crate) async fn serve_package_checks(
    requests: impl Stream<Item = PackageCheckRequest>,
    packages: PackageCache,
    threads: Handle,
) {
    let suites = Arc::new(Semaphore::new(CONCURRENT_SUITES));
    let mut requests = pin!(requests);
    let mut running = JoinSet::new();
    while let Some(request) = requests.next().await {
        while running.try_join_next().is_some() {}
        let (packages, suites) = (packages.clone(), suites.clone());
        // The span keeps the failures that cases expect apart from the failures of real calls.
        let span =
            info_span!(target: SPANS, "check_package", skillet.skill.name = request.check.pin.name.as_str());
        let task = async move {
            let report = check(&request.check, &packages, &suites);
            request.reply(report.map_err(|error| format!("{error:#}"))).await;
        };
        running.spawn_on(task.instrument(span), &threads);
    }
}

async fn check(
    PackageCheck { pin, cases, skills, .. }: &PackageCheck,
    packages: &PackageCache,
    suites: &Semaphore,
) -> anyhow::Result<PackageReport> {
    let (blobs, capabilities) = (&packages.store.blobs, packages.capabilities.clone());
    let read = |path: String| async move {
        let file = pin.package.files.get(&path).ok_or_else(|| anyhow::anyhow!("the package lacks {path}"))?;
        Ok(blobs.get_for_check(*file).await?)
    };
    let manifest = Manifest::parse(&read(MANIFEST_FILE.into()).await?)?;
    let templates = try_join_all(manifest.templates().into_iter().map(|path| read(path.into()))).await?;
    let manifest = manifest.with_template_files(templates);
    let package = LoadedPackage::load(&capabilities.sandbox, manifest.into(), &pin.package, read).await?;
    let refused = package.programs.iter().filter_map(|(path, program)| Some((path, program.as_ref().err()?)));
    let components = refused.map(|(path, problem)| format!("{path}: {problem}")).collect();
    let mut report = PackageReport { components, ..PackageReport::default() };
    let Some(cases) = cases.filter(|_| report.components.is_empty()) else { return Ok(report) };

    let cases = cases::parse(&blobs.get_for_check(cases).await?)?;
    let skills = packages.link(package.into(), skills, Wait::UntilLoaded).await?;
    let runner = CaseRunner {
        capabilities,
        skills,
        real_tokens: Default::default(),
        default_settings: Default::default(),
    };
    let _permit = suites.acquire().await;
    if timeout(SUITE_TIMEOUT, run_suite(&runner, &cases, &mut report)).await.is_err() {
        report.failed_cases.push(format!("the cases took over {SUITE_TIMEOUT:?} in all, and were stopped"));
    }
    Ok(report)
}

async fn run_suite(runner: &CaseRunner, cases: &[Case], report: &mut PackageReport) {
    for case in cases {
        if case.real {
            report.skipped += 1;
            continue;
        }
        let differences = match runner.run_case(case).await {
            Ok(seen) => isolated::differences(runner.plan().root.name.as_str(), &case.expect, &seen).await,
            Err(error) => vec![format!("{error:#}")],
        };
        if differences.is_empty() {
            report.passed += 1;
        } else {
            let line = format!("`{}`: {}", case.name, differences.join("; "));
            // Each line is clipped, because the report must fit in one message.
            report.failed_cases.push(clip(&line, 400).into());
        }
    }
}

//! Compiles a package and runs its cases, for a router that has been asked to publish the package or a skill that it calls.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, TryFutureExt, future::try_join_all};
use skillet_engine::Pin;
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
    jobs::{LoadFailure, PackageCache, Wait},
};

/// Few packages run their cases at a time, because their guests take sandbox instances that calls could use.
const CONCURRENT_SUITES: usize = 2;
const SUITE_TIMEOUT: Duration = Duration::from_secs(600);
/// Shorter, so that one caller's slow cases cannot use up the time that a release has for all its callers.
const CALLER_SUITE_TIMEOUT: Duration = Duration::from_secs(60);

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
    PackageCheck { pin, cases, skills, is_published, unpublished, .. }: &PackageCheck,
    packages: &PackageCache,
    suites: &Semaphore,
) -> anyhow::Result<PackageReport> {
    let (blobs, capabilities) = (&packages.store.blobs, packages.capabilities.clone());
    // A published skill that cannot run has no case that passes, and must not hold up the skills that it calls.
    let broken = |why: String| Ok(PackageReport { components: vec![why], ..PackageReport::default() });
    let package = match is_published {
        false => load_unpublished(pin, packages).await?,
        true => match packages.get(pin, Wait::UntilLoaded).await {
            Err(LoadFailure::Refused(problem)) => return broken(problem.to_string()),
            loaded => loaded?,
        },
    };
    let refused = package.programs.iter().filter_map(|(path, program)| Some((path, program.as_ref().err()?)));
    let components = refused.map(|(path, problem)| format!("{path}: {problem}")).collect();
    let mut report = PackageReport { components, ..PackageReport::default() };
    let Some(cases) = cases.filter(|_| report.components.is_empty()) else { return Ok(report) };

    let source = if *is_published { blobs.get(cases).await? } else { blobs.get_for_check(cases).await? };
    let cases = match cases::parse(&source) {
        Err(faults) if *is_published => return broken(faults.to_string()),
        parsed => parsed?,
    };
    let mut loaded = Vec::new();
    for pin in skills.values().filter(|pin| unpublished.contains(&pin.package.digest())) {
        loaded.push(load_unpublished(pin, packages).await?);
    }
    let skills = packages.link(package, skills, &loaded, Wait::UntilLoaded).await?;
    let runner = CaseRunner {
        capabilities,
        skills,
        real_tokens: Default::default(),
        default_settings: Default::default(),
    };
    let _permit = suites.acquire().await;
    let limit = if *is_published { CALLER_SUITE_TIMEOUT } else { SUITE_TIMEOUT };
    if timeout(limit, run_suite(&runner, &cases, &mut report)).await.is_err() {
        report.failed_cases.push(format!("the cases took over {limit:?} in all, and were stopped"));
        report.failed_numbers.push(cases.len());
    }
    Ok(report)
}

/// The package is not cached, since it may yet be refused.
async fn load_unpublished(pin: &Pin, packages: &PackageCache) -> anyhow::Result<Arc<LoadedPackage>> {
    let read = |path: String| async move {
        let file = pin.package.files.get(&path).ok_or_else(|| anyhow::anyhow!("the package lacks {path}"))?;
        Ok(packages.store.blobs.get_for_check(*file).await?)
    };
    let manifest = Manifest::parse(&read(MANIFEST_FILE.into()).await?)?;
    let templates = try_join_all(manifest.templates().into_iter().map(|path| read(path.into()))).await?;
    let manifest = manifest.with_template_files(templates);
    Ok(LoadedPackage::load(&packages.capabilities.sandbox, manifest.into(), &pin.package, read).await?.into())
}

async fn run_suite(runner: &CaseRunner, cases: &[Case], report: &mut PackageReport) {
    for (number, case) in cases.iter().enumerate() {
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
            report.failed_numbers.push(number);
        }
    }
}

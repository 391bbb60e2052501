//! Compiles a package and runs its cases, for a router that has been asked to publish the package.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{Stream, StreamExt};
use skillet_isolate::skills as isolated;
use skillet_skill::{
    MANIFEST_FILE, Manifest,
    cases::{self, Case},
    text::clip,
};
use skillet_store::{Blobs, PackageCheck, PackageCheckRequest, PackageReport};
use skillet_telemetry::SPANS;
use tokio::{runtime::Handle, sync::Semaphore, task::JoinSet, time::timeout};
use tracing::{Instrument, info_span};

use super::runner::CaseRunner;
use crate::{
    executors::{Capabilities, LoadedPackage},
    jobs::{PackageCache, Wait},
};

/// Few packages run their cases at a time, because their guests take sandbox instances that calls could use.
const CONCURRENT_SUITES: usize = 2;
const SUITE_TIMEOUT: Duration = Duration::from_secs(600);

pub(crate) struct PackageChecker {
    blobs: Blobs,
    packages: PackageCache,
    capabilities: Arc<Capabilities>,
    suites: Semaphore,
}

impl PackageChecker {
    pub fn new(blobs: Blobs, packages: PackageCache, capabilities: Arc<Capabilities>) -> Arc<Self> {
        Arc::new(Self { blobs, packages, capabilities, suites: Semaphore::new(CONCURRENT_SUITES) })
    }

    /// Runs each check on `threads`. Dropping this future stops the checks.
    pub async fn serve(self: Arc<Self>, requests: impl Stream<Item = PackageCheckRequest>, threads: Handle) {
        let mut requests = pin!(requests);
        let mut running = JoinSet::new();
        while let Some(request) = requests.next().await {
            while running.try_join_next().is_some() {}
            let this = self.clone();
            // The span keeps the failures that cases expect apart from the failures of real calls.
            let span = info_span!(target: SPANS, "check_package", skillet.skill.name = request.check.pin.name.as_str());
            let task = async move {
                let check = async { this.check(&request.check).await.map_err(|error| format!("{error:#}")) };
                request.reply(check).await;
            };
            running.spawn_on(task.instrument(span), &threads);
        }
    }

    async fn check(
        &self,
        PackageCheck { pin, cases, skills, .. }: &PackageCheck,
    ) -> anyhow::Result<PackageReport> {
        let blobs = &self.blobs;
        let read = |path: String| async move {
            let file =
                pin.package.files.get(&path).ok_or_else(|| anyhow::anyhow!("the package lacks {path}"))?;
            Ok(blobs.get_for_check(*file).await?)
        };
        let manifest = Manifest::parse(&read(MANIFEST_FILE.into()).await?)?;
        let package =
            LoadedPackage::load(&self.capabilities.sandbox, manifest.into(), &pin.package, read).await?;
        let refused =
            package.programs.iter().filter_map(|(path, program)| Some((path, program.as_ref().err()?)));
        let components = refused.map(|(path, problem)| format!("{path}: {problem}")).collect();
        let mut report = PackageReport { components, ..PackageReport::default() };
        let Some(cases) = cases.filter(|_| report.components.is_empty()) else { return Ok(report) };

        let cases = cases::parse(&blobs.get_for_check(cases).await?)?;
        let skills = self.packages.link(package.into(), skills, Wait::UntilLoaded).await?;
        let runner = CaseRunner { capabilities: self.capabilities.clone(), skills };
        let _permit = self.suites.acquire().await;
        if timeout(SUITE_TIMEOUT, run_suite(&runner, &cases, &mut report)).await.is_err() {
            report
                .failed_cases
                .push(format!("the cases took over {SUITE_TIMEOUT:?} in all, and were stopped"));
        }
        Ok(report)
    }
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
            // Each line is clipped, because the report must fit in one message.
            report
                .failed_cases
                .push(clip(&format!("`{}`: {}", case.name, differences.join("; ")), 400).into());
        }
    }
}

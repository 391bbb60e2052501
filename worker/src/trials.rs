//! Checks a package for a router that is asked to publish it.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{Stream, StreamExt};
use skillet_isolate::skills as isolated;
use skillet_skill::{cases, text::clip};
use skillet_store::{PackageCheck, PackageCheckRequest, Verdict};
use skillet_telemetry::SPANS;
use tokio::{sync::Semaphore, task::JoinSet, time::timeout};
use tracing::{Instrument, info_span};

use crate::{Local, pull::Shared, ready::Ready};

/// Their guests take places that calls could use.
const REHEARSALS_AT_ONCE: usize = 2;
const TIME_FOR_CASES: Duration = Duration::from_secs(600);

impl Shared {
    pub(crate) async fn hold_trials(self: Arc<Self>, summonses: impl Stream<Item = PackageCheckRequest>) {
        let (mut summonses, mut running, turns) =
            (pin!(summonses), JoinSet::new(), Arc::new(Semaphore::new(REHEARSALS_AT_ONCE)));
        while let Some(summons) = summonses.next().await {
            while running.try_join_next().is_some() {}
            let (this, turns) = (self.clone(), turns.clone());
            // So that the failures which cases expect are not taken for those of calls.
            let span = info_span!(target: SPANS, "check_package", skillet.skill.name = summons.trial.pin.name.as_str());
            let held = async move {
                summons
                    .answer(async {
                        this.try_out(&summons.trial, &turns).await.map_err(|error| format!("{error:#}"))
                    })
                    .await;
            };
            running.spawn_on(held.instrument(span), &self.threads.front);
        }
    }

    async fn try_out(
        &self,
        PackageCheck { pin, cases, skills, .. }: &PackageCheck,
        turns: &Semaphore,
    ) -> anyhow::Result<Verdict> {
        let blobs = &self.store.blobs;
        let read = |path: String| async move {
            let file =
                pin.package.files.get(&path).ok_or_else(|| anyhow::anyhow!("the package lacks {path}"))?;
            Ok(blobs.get_for_check(*file).await?)
        };
        let manifest = skillet_skill::Manifest::parse(&read(skillet_skill::MANIFEST_FILE.into()).await?)?;
        let ready = Ready::load(&self.tools.sandbox, manifest.into(), &pin.package, read).await?;
        let refused =
            ready.programs.iter().filter_map(|(path, program)| Some((path, program.as_ref().err()?)));
        let components = refused.map(|(path, problem)| format!("{path}: {problem}")).collect();
        let mut verdict = Verdict { components, ..Verdict::default() };
        let Some(cases) = cases.filter(|_| verdict.components.is_empty()) else { return Ok(verdict) };

        let cases = cases::parse(&blobs.get_for_check(cases).await?)?;
        let prepared = self.programs.link(ready.into(), skills, true).await?.transpose()?;
        let local = Local {
            tools: self.tools.clone(),
            prepared: prepared.ok_or_else(|| anyhow::anyhow!("a skill was not loaded"))?,
        };
        let _turn = turns.acquire().await;
        let rehearsals = async {
            for case in &cases {
                if case.real {
                    verdict.skipped += 1;
                    continue;
                }
                let differences = match local.rehearse(case).await {
                    Ok(seen) => isolated::differences(pin.name.as_str(), &case.expect, &seen).await,
                    Err(error) => vec![format!("{error:#}")],
                };
                match differences {
                    none if none.is_empty() => verdict.passed += 1,
                    // The verdict must fit one message.
                    found => verdict
                        .failed_cases
                        .push(clip(&format!("`{}`: {}", case.name, found.join("; ")), 400).into()),
                }
            }
        };
        if timeout(TIME_FOR_CASES, rehearsals).await.is_err() {
            verdict
                .failed_cases
                .push(format!("the cases took over {TIME_FOR_CASES:?} in all, and were stopped"));
        }
        Ok(verdict)
    }
}

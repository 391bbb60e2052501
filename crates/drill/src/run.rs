//! Runs a whole drill, from its first call to its report.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use futures::future::OptionFuture;
use skillet_client::Client;
use skillet_proto::v1;
use skillet_skill::Effects;
use tokio::time::Instant;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    cluster::{Cluster, Launcher, UserSkills, skills},
    count::EffectCounter,
    deployment::{Deployment, poll},
    faults::Injector,
    history::{Acceptance, CallHistory, FORMAT, History},
    load::{CallSpec, CallTemplate, Load, Schedule, Source},
    read_back::read_back,
    report::DrillReport,
    scenario::Scenario,
    smoke_test::smoke_test,
};

/// Call this on the main thread, because the cluster's processes die with the thread that starts them.
/// Without `user_skills`, the drill calls skills of its own.
pub async fn on_its_own_cluster(
    scenario: &Scenario,
    user_skills: Option<UserSkills>,
    launcher: &Launcher,
    stop: &CancellationToken,
) -> anyhow::Result<(DrillReport, History)> {
    let spec = scenario.cluster.as_ref().context("the scenario has no `cluster`")?;
    let templates = templates(scenario)?;
    tracing::info!("starting three NATS nodes, two routers and {} workers", spec.workers);
    let (cluster, deployment) =
        Cluster::start(launcher, spec, user_skills.as_ref(), scenario.timeout()).await?;
    let sources = match user_skills {
        Some(_) => user_sources(scenario, templates, &deployment).await?,
        None => skills::sources()?,
    };
    drill(scenario, deployment, sources, Some(cluster), stop).await
}

pub async fn on_a_deployment(
    scenario: &Scenario,
    router: Client,
    stop: &CancellationToken,
) -> anyhow::Result<(DrillReport, History)> {
    let templates = templates(scenario)?;
    let deployment = Deployment::new(vec![router], None, scenario.timeout());
    // Only an operator may count jobs, so any other caller is refused before it makes a call.
    deployment.jobs().await?;
    let sources = user_sources(scenario, templates, &deployment).await?;
    drill(scenario, deployment, sources, None, stop).await
}

fn templates(scenario: &Scenario) -> anyhow::Result<Vec<CallTemplate>> {
    scenario.load.calls.iter().map(|call| CallTemplate::new(call.clone(), &scenario.folder)).collect()
}

/// Checks the skills that the scenario names, and returns the sources of its `load.calls`.
async fn user_sources(
    scenario: &Scenario,
    templates: Vec<CallTemplate>,
    deployment: &Deployment,
) -> anyhow::Result<Vec<Source>> {
    let effects_of = async |skill: &str| {
        let described =
            deployment.send(v1::DescribeRequest { skill: skill.into(), ..Default::default() }).await?;
        anyhow::Ok(match described.skill.unwrap_or_default().effects.as_str() {
            "none" => Effects::None,
            "idempotent" => Effects::Idempotent,
            _ => Effects::Irreversible,
        })
    };
    for skill in scenario.faults.iter().chain(&scenario.finally).filter_map(|fault| fault.skill.as_ref()) {
        effects_of(skill).await?;
    }
    if let Some(skill) = scenario.check.as_ref().and_then(|check| check.skill.as_ref()) {
        ensure!(
            effects_of(skill).await? == Effects::None,
            "`{skill}` has effects, and a check may only read"
        );
    }
    let mut sources = Vec::new();
    for (call, template) in scenario.load.calls.iter().zip(templates) {
        let skill = call.skill.clone();
        let effects = effects_of(&skill).await?;
        let has_real_effects = effects != Effects::None;
        ensure!(
            !has_real_effects || scenario.load.allow_effects,
            "`{skill}` has effects, and each call of the drill would really cause them. If that is meant, set `load.allow_effects: true`"
        );
        sources.push(Source {
            spec: CallSpec { skill, effects, has_real_effects, ..CallSpec::default() },
            weight: call.weight.unwrap_or(1).into(),
            times: call.times.unwrap_or(1).into(),
            template: Some(template),
        });
    }
    Ok(sources)
}

async fn drill(
    scenario: &Scenario,
    deployment: Deployment,
    sources: Vec<Source>,
    cluster: Option<Cluster>,
    stop: &CancellationToken,
) -> anyhow::Result<(DrillReport, History)> {
    let load =
        Load::new(deployment, Schedule::new(sources, scenario.load.total, scenario.seed)?, scenario.seed);
    ensure!(
        !load.is_finite || scenario.finally.is_empty(),
        "the rounds use up `load.total` or the `rows`, so no call is left for `finally`; move its faults to `faults`"
    );
    let Load { deployment, log, .. } = &*load;
    let prepare = async {
        let caller = smoke_test(&load).await?;
        let counter =
            scenario.check.as_ref().map(|check| EffectCounter::start(check, &scenario.folder, &load));
        anyhow::Ok((caller, OptionFuture::from(counter).await.transpose()?))
    };
    let (caller, counter) = stop.run_until_cancelled(prepare).await.context("it was stopped")??;
    let random = fastrand::Rng::with_seed(scenario.seed);
    let report = DrillReport { seed: Some(scenario.seed), ..DrillReport::default() };
    let mut injector = Injector { load: load.clone(), cluster, caller, random, active_fault: None, report };

    let calling = load.clone().sustain(scenario.load.per_second, scenario.load.concurrency);
    let calling = AbortOnDropHandle::new(tokio::spawn(calling));
    let ended = stop.run_until_cancelled(inject_faults(scenario, &mut injector)).await;
    calling.abort();
    let Injector { cluster, active_fault, mut report, .. } = injector;
    if let Ok(Err(error)) = calling.await {
        report.shortfalls.push(format!("the load could not go on: {error:#}"));
    }
    if let Some(fault_id) = active_fault {
        deployment.send(v1::EndFaultRequest { fault_id }).await?;
    }
    match ended {
        Some(Ok(())) => {}
        // A cluster that was left in the middle of a fault cannot be checked.
        None if cluster.is_some() => bail!("it was stopped"),
        None => report.shortfalls.push("it was stopped before its end".into()),
        Some(Err(error)) if report.faults.is_empty() => return Err(error),
        Some(Err(error)) => report.shortfalls.push(format!("it could not go on: {error:#}")),
    }

    tracing::info!("reading {} calls back", log.checkpoint().next);
    poll(deployment.timeout, async || log.is_idle().then_some(())).await;
    report.tickets_left_open = read_back(&load).await?;
    let mut history = History { format: FORMAT, calls: log.read(<[_]>::to_vec), ..History::default() };
    if let Some(cluster) = &cluster {
        let is_drained = async || deployment.jobs().await.ok().filter(|jobs| *jobs == 0);
        // A queue that was seen empty is not counted again, since that could catch a late job that is only passing through.
        if poll(deployment.timeout, is_drained).await.is_none() {
            history.jobs_left = deployment.jobs().await?;
        }
        history.effects = cluster.upstream.payments();
        history.counted = cluster.has_its_own_skills.then(|| cluster.upstream.refunds());
        for call in &mut history.calls {
            let versions = call.read_back.as_ref().map(|last| cluster.upstream.versions(&last.invocation_id));
            call.ran_as = versions.unwrap_or_default();
        }
    }
    if let Some(counter) = counter {
        tracing::info!("counting the effects");
        match counter.count(&load).await {
            Ok(counts) => history.counted = Some(counts),
            Err(error) => history.check_failure = Some(format!("{error:#}")),
        }
    }
    OptionFuture::from(cluster.map(Cluster::stop)).await;
    report.duration_ms = Some(log.now());
    Ok((report.checked(&history), history))
}

async fn inject_faults(scenario: &Scenario, injector: &mut Injector) -> anyhow::Result<()> {
    let load = injector.load.clone();
    let is_accepted = |call: &&CallHistory| call.status == Acceptance::Ok;
    let accepted = || load.log.read(|calls| calls.iter().filter(is_accepted).count());
    let until = Instant::now() + scenario.load.duration.unwrap_or_default();
    let rounds = scenario.rounds.unwrap_or(1);
    // Extra rounds stop after a fault with no recovery, since that deployment might never accept enough calls.
    let needs_more = |report: &DrillReport| {
        let is_short = accepted() < scenario.load.at_least || Instant::now() < until;
        (is_short || load.is_finite)
            && !load.has_sent_all()
            && report.faults.iter().all(|fault| fault.recovery_ms.is_some())
    };
    let mut memory_samples = BTreeMap::<_, Vec<_>>::new();
    let mut round = 0;
    while round < rounds || needs_more(&injector.report) {
        round += 1;
        tracing::info!("round {round}, after {} calls", accepted());
        let mut faults = scenario.faults.clone();
        injector.random.shuffle(&mut faults);
        for fault in &faults {
            injector.inject(fault, round <= rounds).await?;
            for (process, bytes) in injector.cluster.iter().flat_map(Cluster::resident_bytes) {
                memory_samples.entry(process).or_default().push(bytes);
            }
        }
    }
    injector.report.add_memory(memory_samples, scenario.memory_growth);
    for fault in &scenario.finally {
        injector.inject(fault, true).await?;
    }
    Ok(())
}

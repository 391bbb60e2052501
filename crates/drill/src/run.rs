//! Runs a whole drill, from its first call to its report.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use skillet_client::Client;
use skillet_proto::v1::{self, resolve_ticket_request::Resolution};
use skillet_skill::{Code, JsonText};
use tokio::time::{Instant, sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    cluster::{Cluster, Launcher, skills},
    deployment::{ATTEMPT_TIMEOUT, Deployment, RETRY_DELAY, ignoring, poll, to_error},
    faults::Injector,
    history::{Acceptance, CallHistory, FORMAT, History, Observation},
    load::{CallSpec, Load},
    report::DrillReport,
    scenario::{SampleCall, Scenario},
};

const CONCURRENT_READS: usize = 32;

/// Call this on the main thread, because the cluster's processes die with the thread that starts them.
pub async fn on_its_own_cluster(
    scenario: &Scenario,
    launcher: &Launcher,
    stop: &CancellationToken,
) -> anyhow::Result<(DrillReport, History)> {
    let workers = scenario.cluster.as_ref().context("the scenario has no `cluster`")?.workers;
    tracing::info!("starting three NATS nodes, two routers and {workers} workers");
    let (cluster, deployment) = Cluster::start(launcher, workers, scenario.timeout()).await?;
    drill(scenario, Load::new(deployment, skills::specs(), scenario.seed), Some(cluster), stop).await
}

pub async fn on_a_deployment(
    scenario: &Scenario,
    router: Client,
    stop: &CancellationToken,
) -> anyhow::Result<(DrillReport, History)> {
    let deployment = Deployment::new(vec![router], None, scenario.timeout());
    let describe =
        |skill: &str| deployment.send(v1::DescribeRequest { skill: skill.into(), ..Default::default() });
    // Only an operator may count jobs, so any other caller is refused before it makes a call.
    deployment.jobs().await?;
    for skill in scenario.faults.iter().chain(&scenario.finally).filter_map(|fault| fault.skill.as_ref()) {
        describe(skill).await?;
    }
    let mut specs = Vec::new();
    for SampleCall { skill, arguments, weight } in &scenario.load.calls {
        let found = describe(skill).await?.skill.unwrap_or_default();
        let has_real_effects = found.effects != "none";
        ensure!(found.confirm == "none", "`{skill}` needs confirmation, which a drill does not give");
        ensure!(
            !has_real_effects || scenario.load.allow_effects,
            "`{skill}` has effects, and each call of the drill would really cause them. If that is meant, set `load.allow_effects: true`"
        );
        specs.push(CallSpec {
            skill: skill.clone(),
            arguments: Some(JsonText::new(arguments).as_str().into()),
            weight: weight.unwrap_or(1).into(),
            is_irreversible: false,
            has_real_effects,
        });
    }
    drill(scenario, Load::new(deployment, specs, scenario.seed), None, stop).await
}

async fn drill(
    scenario: &Scenario,
    load: Arc<Load>,
    cluster: Option<Cluster>,
    stop: &CancellationToken,
) -> anyhow::Result<(DrillReport, History)> {
    let Load { deployment, log, .. } = &*load;
    let caller = stop.run_until_cancelled(smoke_test(&load)).await.context("it was stopped")??;
    let random = fastrand::Rng::with_seed(scenario.seed);
    let report = DrillReport { seed: Some(scenario.seed), ..DrillReport::default() };
    let mut injector = Injector { load: load.clone(), cluster, caller, random, active_fault: None, report };

    let calling = load.clone().sustain(scenario.load.per_second, scenario.load.concurrency);
    let calling = AbortOnDropHandle::new(tokio::spawn(calling));
    let ended = stop.run_until_cancelled(inject_faults(scenario, &mut injector)).await;
    drop(calling);
    let Injector { cluster, active_fault, mut report, .. } = injector;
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
    poll(deployment.timeout, async || Some(log.checkpoint()).filter(|now| now.oldest_open == now.next)).await;
    report.tickets_left_open = read_back(&load).await?;
    let mut history = History { format: FORMAT, calls: log.read(<[_]>::to_vec), ..History::default() };
    if let Some(cluster) = cluster {
        let is_drained = async || deployment.jobs().await.ok().filter(|jobs| *jobs == 0);
        // A queue that was seen empty is not counted again, since that could catch a late job that is only passing through.
        if poll(deployment.timeout, is_drained).await.is_none() {
            history.jobs_left = deployment.jobs().await?;
        }
        history.effects = cluster.upstream.payments();
        for call in &mut history.calls {
            let versions = call.read_back.as_ref().map(|last| cluster.upstream.versions(&last.invocation_id));
            call.ran_as = versions.unwrap_or_default();
        }
        cluster.stop().await;
    }
    report.duration_ms = Some(log.now());
    Ok((report.checked(&history), history))
}

/// Calls each skill once, because a skill that fails with no fault would prove nothing. Returns the drill's name as a caller.
async fn smoke_test(load: &Arc<Load>) -> anyhow::Result<String> {
    let mut caller = String::new();
    for spec in &load.specs {
        tracing::info!("calling {} with no fault; that needs a worker of its pool", spec.skill);
        let number = load.clone().call(spec.clone(), fastrand::Rng::with_seed(0)).await;
        // Repeating the request returns the result, or the reason why there is none.
        let call =
            load.deployment.failover(load.request(spec, number), ATTEMPT_TIMEOUT).await.map_err(to_error)?;
        let state = load.log.record_answer(number, &call).state.as_str();
        if call.state() != v1::State::Succeeded {
            let cause = call.problem.or(call.degraded.and_then(|degraded| degraded.cause));
            let cause = cause.map(|cause| format!(": {cause}"));
            bail!("with no fault, a call of `{}` is {state}{}", spec.skill, cause.unwrap_or_default());
        }
        caller = call.caller;
    }
    Ok(caller)
}

async fn inject_faults(scenario: &Scenario, injector: &mut Injector) -> anyhow::Result<()> {
    let load = injector.load.clone();
    let is_accepted = |call: &&CallHistory| call.status == Acceptance::Ok;
    let accepted = || load.log.read(|calls| calls.iter().filter(is_accepted).count());
    // Extra rounds stop after a fault with no recovery, since that deployment might never accept enough calls.
    let needs_more = |report: &DrillReport| {
        accepted() < scenario.load.at_least && report.faults.iter().all(|fault| fault.recovery_ms.is_some())
    };
    let mut memory_samples = BTreeMap::<_, Vec<_>>::new();
    let mut round = 0;
    while round < scenario.rounds.unwrap_or(1) || needs_more(&injector.report) {
        round += 1;
        tracing::info!("round {round}, after {} calls", accepted());
        let mut faults = scenario.faults.clone();
        injector.random.shuffle(&mut faults);
        for fault in &faults {
            injector.inject(fault).await?;
            for (process, bytes) in injector.cluster.iter().flat_map(Cluster::resident_bytes) {
                memory_samples.entry(process).or_default().push(bytes);
            }
        }
    }
    injector.report.add_memory(memory_samples, scenario.memory_growth);
    for fault in &scenario.finally {
        injector.inject(fault).await?;
    }
    Ok(())
}

/// Reads every call back into the log, and closes the drill's tickets. Returns the tickets that it must leave to a person.
async fn read_back(Load { deployment, log, specs, .. }: &Load) -> anyhow::Result<Vec<String>> {
    let deadline = Instant::now() + deployment.timeout;
    let read = async |number: usize| {
        let CallHistory { request_id, skill, .. } = log.read(|calls| calls[number].clone());
        let is_under_way = |call: &v1::Invocation| !Observation::of(call).is_settled();
        let mut found = deployment.find_call(&request_id).await?;
        while found.as_ref().is_some_and(is_under_way) && Instant::now() < deadline {
            sleep(RETRY_DELAY).await;
            found = deployment.find_call(&request_id).await?;
        }
        log.update(number, |call| call.read_back = found.as_ref().map(Observation::of));
        let Some(waiting) = found.filter(|call| call.state() == v1::State::AwaitingHuman) else {
            return Ok(None);
        };
        if specs.iter().any(|spec| spec.skill == skill && spec.has_real_effects) {
            return Ok(Some(waiting.ticket_id));
        }
        let request = v1::ResolveTicketRequest {
            ticket_id: waiting.ticket_id,
            resolution: Some(Resolution::Fail("It was part of a drill.".into())),
            note: "closed by `skillet drill`".into(),
        };
        ignoring(Code::TICKET_CLOSED, deployment.failover(request, deployment.timeout).await).map(|_| None)
    };
    let reads = stream::iter(0..log.checkpoint().next).map(read).buffer_unordered(CONCURRENT_READS);
    reads.try_filter_map(async |ticket| anyhow::Ok(ticket)).try_collect().await
}

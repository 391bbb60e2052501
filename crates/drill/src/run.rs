//! A whole drill, from its first call to its verdict.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use skillet_proto::{
    Connection,
    v1::{self, skills_client::SkillsClient},
};
use skillet_skill::{JsonText, State, text::size};
use tokio::time::{Instant, sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    History, Launcher, Memory, Report, Scenario,
    cluster::{Cluster, skills},
    fleet::{self, Fleet, RETRY_PAUSE, told, until},
    history::{FORMAT, Seen, Status},
    load::{Load, Order},
    scenario::Sample,
    strike::Striker,
};

/// Of plain load before each fault.
const CALM: Duration = Duration::from_millis(500);
const READS_AT_ONCE: usize = 32;

/// Call this on the main thread: the cluster's processes are tied to the thread that starts them.
pub async fn on_its_own_cluster(
    scenario: &Scenario,
    launcher: &Launcher,
    stop: &CancellationToken,
) -> anyhow::Result<(Report, History)> {
    let workers = scenario.cluster.as_ref().context("the scenario has no `cluster`")?.workers;
    tracing::info!("starting three NATS nodes, two routers and {workers} workers");
    let (cluster, fleet) = Cluster::start(launcher, workers, scenario.patience()).await?;
    drill(scenario, fleet, skills::orders(), Some(cluster), stop).await
}

pub async fn on_a_deployment(
    scenario: &Scenario,
    router: Connection,
    stop: &CancellationToken,
) -> anyhow::Result<(Report, History)> {
    let (fleet, mut orders) = (Fleet::new(vec![router], None, scenario.patience()), Vec::new());
    // Shows that the caller is an operator, before any call is made.
    fleet.jobs().await?;
    for skill in scenario.faults.iter().chain(&scenario.finally).filter_map(|fault| fault.skill.as_ref()) {
        describe(&fleet, skill).await?;
    }
    for Sample { skill, arguments, weight } in &scenario.load.calls {
        let found = describe(&fleet, skill).await?;
        let has_real_effects = found.effects != "none";
        ensure!(found.confirm == "none", "`{skill}` needs confirmation, which a drill does not give");
        ensure!(
            !has_real_effects || scenario.load.allow_effects,
            "`{skill}` has effects, and each call of the drill would really cause them. If that is meant, set `load.allow_effects: true`"
        );
        let (arguments, weight) =
            (Some(JsonText::new(arguments).as_str().into()), weight.unwrap_or(1).into());
        orders.push(Order {
            skill: skill.clone(),
            arguments,
            weight,
            is_irreversible: false,
            has_real_effects,
        });
    }
    drill(scenario, fleet, orders, None, stop).await
}

async fn describe(fleet: &Fleet, skill: &str) -> anyhow::Result<v1::Skill> {
    let request = v1::DescribeRequest { skill: skill.into(), ..Default::default() };
    let answer = fleet.ask(async |router| SkillsClient::new(router).describe(request.clone()).await).await;
    Ok(answer.map_err(told)?.skill.unwrap_or_default())
}

async fn drill(
    scenario: &Scenario,
    fleet: Fleet,
    orders: Vec<Order>,
    cluster: Option<Cluster>,
    stop: &CancellationToken,
) -> anyhow::Result<(Report, History)> {
    let load = Load::new(fleet, orders, scenario.seed);
    let caller = stop.run_until_cancelled(try_each_skill(&load)).await.context("it was stopped")??;
    let random = fastrand::Rng::with_seed(scenario.seed);
    let mut striker =
        Striker { load: load.clone(), cluster, caller, random, injected: None, shortfalls: Vec::new() };
    let mut report = Report { seed: Some(scenario.seed), ..Report::default() };

    let calling = AbortOnDropHandle::new(tokio::spawn(
        load.clone().keep_up(scenario.load.per_second, scenario.load.concurrency),
    ));
    let ended = stop.run_until_cancelled(cause_faults(scenario, &mut striker, &mut report)).await;
    drop(calling);
    if let Some(id) = &striker.injected {
        load.fleet.end_fault(id).await?;
    }
    match ended {
        Some(Ok(())) => {}
        // A cluster that was left in the middle of a fault cannot be judged.
        None if striker.cluster.is_some() => bail!("it was stopped"),
        None => striker.shortfalls.push("it was stopped before its end".into()),
        Some(Err(error)) if report.faults.is_empty() => return Err(error),
        Some(Err(error)) => striker.shortfalls.push(format!("it could not go on: {error:#}")),
    }

    tracing::info!("reading {} calls back", load.log.mark().next);
    until(load.fleet.patience, async || Some(load.log.mark()).filter(|now| now.oldest == now.next)).await;
    report.tickets_left_open = read_back(&load).await?;
    let mut history = History { format: FORMAT, calls: load.log.read(<[_]>::to_vec), ..History::default() };
    if let Some(cluster) = striker.cluster {
        let drained =
            until(load.fleet.patience, async || load.fleet.jobs().await.ok().filter(|jobs| *jobs == 0)).await;
        // A second look at an empty queue could count a late job that is only passing through.
        history.jobs_left = match drained {
            Some(none) => none,
            None => load.fleet.jobs().await?,
        };
        history.effects = cluster.witness.payments();
        for call in &mut history.calls {
            call.ran_as = call
                .read_back
                .iter()
                .flat_map(|seen| cluster.witness.versions(&seen.invocation_id))
                .collect();
        }
        cluster.stop().await;
    }
    let report = Report { shortfalls: striker.shortfalls, duration_ms: Some(load.log.now()), ..report };
    Ok((report.checked(&history), history))
}

/// A skill that fails with no fault would prove nothing. Returns who the drill is.
async fn try_each_skill(load: &std::sync::Arc<Load>) -> anyhow::Result<String> {
    let mut caller = String::new();
    for order in &load.orders {
        tracing::info!("calling {} with no fault; that needs a worker of its pool", order.skill);
        let number = load.clone().call(order.clone(), fastrand::Rng::with_seed(0)).await;
        let request = load.request(order, number);
        // The same id again gives the result, or the reason why there is none.
        let call = load.fleet.ask(|router| fleet::invoke(router, request.clone())).await.map_err(told)?;
        load.log.note(number, &call);
        if call.state() != v1::State::Succeeded {
            let cause = call.problem.clone().or(call.degraded.clone().and_then(|degraded| degraded.cause));
            let cause = cause.map(|cause| format!(": {} | {} | {}", cause.code, cause.message, cause.fix));
            bail!(
                "with no fault, a call of `{}` is {}{}",
                order.skill,
                Seen::of(&call).state.as_str(),
                cause.unwrap_or_default()
            );
        }
        caller = call.caller;
    }
    Ok(caller)
}

async fn cause_faults(scenario: &Scenario, striker: &mut Striker, report: &mut Report) -> anyhow::Result<()> {
    let (load, mut round, mut resident) = (striker.load.clone(), 0, BTreeMap::<_, Vec<_>>::new());
    let accepted = || load.log.read(|calls| calls.iter().filter(|call| call.status == Status::Ok).count());
    // A fleet that has not recovered might never accept enough calls.
    while round < scenario.rounds.unwrap_or(1)
        || (accepted() < scenario.load.at_least
            && report.faults.iter().all(|fault| fault.recovery_ms.is_some()))
    {
        round += 1;
        tracing::info!("round {round}, after {} calls", accepted());
        let mut faults = scenario.faults.clone();
        striker.random.shuffle(&mut faults);
        for fault in &faults {
            sleep(CALM).await;
            report.faults.push(striker.strike(fault).await?);
            for (process, bytes) in striker.cluster.iter().flat_map(Cluster::resident_bytes) {
                resident.entry(process).or_default().push(bytes);
            }
        }
    }
    report.memory =
        resident.into_iter().filter_map(|(process, samples)| Memory::of(process, &samples)).collect();
    if let Some(most) = scenario.memory_growth {
        let grown =
            report.memory.iter().filter(|memory| memory.late_bytes as f64 > most * memory.early_bytes as f64);
        striker.shortfalls.extend(grown.map(|Memory { process, early_bytes, late_bytes }| {
            format!("{process} grew from {} to {}, over {most} times", size(*early_bytes), size(*late_bytes))
        }));
        striker.shortfalls.extend(
            report
                .memory
                .is_empty()
                .then(|| "memory was not measured; that needs Linux and four faults".into()),
        );
    }
    for fault in &scenario.finally {
        sleep(CALM).await;
        report.faults.push(striker.strike(fault).await?);
    }
    Ok(())
}

/// Also closes the drill's tickets, and returns those that it must leave to a person.
async fn read_back(load: &Load) -> anyhow::Result<Vec<String>> {
    let give_up = Instant::now() + load.fleet.patience;
    let read = async |number: usize| {
        let (request_id, skill) =
            load.log.read(|calls| (calls[number].request_id.clone(), calls[number].skill.clone()));
        let mut found = load.fleet.get(&request_id).await?;
        while found.as_ref().is_some_and(|call| !Seen::of(call).is_settled()) && Instant::now() < give_up {
            sleep(RETRY_PAUSE).await;
            found = load.fleet.get(&request_id).await?;
        }
        load.log.change(number, |call| call.read_back = found.as_ref().map(Seen::of));
        let Some(waiting) = found.filter(|call| Seen::of(call).state == State::AwaitingHuman) else {
            return Ok(None);
        };
        if load.orders.iter().any(|order| order.skill == skill && order.has_real_effects) {
            return Ok(Some(waiting.ticket_id));
        }
        load.fleet.close_ticket(&waiting.ticket_id).await.map(|()| None)
    };
    let reads = stream::iter(0..load.log.mark().next).map(read).buffer_unordered(READS_AT_ONCE);
    reads.try_filter_map(async |ticket| anyhow::Ok(ticket)).try_collect().await
}

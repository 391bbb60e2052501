//! Faults that the drill causes in a cluster of its own.

use std::{sync::Arc, time::Duration};

use rustix::process::Signal;
use skillet_skill::State;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{Struck, recovered};
use crate::{
    Overload,
    cluster::{Cluster, Role, skills},
    fleet::until,
    history::{Call, Status},
    load::Load,
    report::percentile,
    scenario::{Fault, Kind},
};

const USUAL_LENGTH: Duration = Duration::from_secs(2);
const USUAL_OVERLOAD: f64 = 10.0;

pub(super) async fn strike(
    cluster: &mut Cluster,
    load: &Arc<Load>,
    fault: &Fault,
    random: &mut fastrand::Rng,
) -> anyhow::Result<Struck> {
    let (at, lasts) = (load.log.mark(), fault.lasts.unwrap_or(USUAL_LENGTH));
    let lasting = |target: &str, hits| Struck {
        target: target.into(),
        at,
        over: load.log.mark(),
        hits,
        calls: None,
        overload: None,
        bystanders: None,
    };
    let struck = match fault.kind {
        Kind::CutConnections => {
            let cut = cluster.relays.iter().map(|relay| relay.cut()).sum();
            sleep(lasts).await;
            cluster.relays.iter().for_each(|relay| relay.mend());
            lasting("all to NATS", cut)
        }
        Kind::FillQueue => {
            let (refused, overload) =
                fill_queue(cluster, load, fault.times.unwrap_or(USUAL_OVERLOAD), lasts).await;
            Struck { overload: Some(overload), ..lasting("the queue", refused) }
        }
        Kind::Release => {
            // So that calls which are pinned to the old version wait in the queue.
            cluster.signal_workers(Signal::STOP)?;
            sleep(lasts).await;
            let released = skills::release(&load.fleet, &mut cluster.releases).await;
            cluster.signal_workers(Signal::CONT)?;
            lasting(skills::RELEASED, released?.into())
        }
        Kind::RestartAll => lasting("every process", cluster.restart_in_turn().await?),
        _ => knock_out(cluster, load, fault, random).await?,
    };
    cluster.until_whole().await?;
    Ok(struck)
}

/// The process stays out until calls have recovered without it.
async fn knock_out(
    cluster: &mut Cluster,
    load: &Load,
    fault: &Fault,
    random: &mut fastrand::Rng,
) -> anyhow::Result<Struck> {
    let kills = matches!(fault.kind, Kind::KillWorker | Kind::KillRouter | Kind::KillLeader);
    // The first router and worker are never killed, so that their memory can be followed.
    let mut any = |count: usize| random.usize(usize::from(kills)..count);
    let (role, number) = match fault.kind {
        Kind::KillWorker | Kind::PauseWorker => (Role::Worker, any(cluster.workers())),
        Kind::KillRouter | Kind::PauseRouter => (Role::Router, any(load.fleet.routers.len())),
        _ => (Role::Nats, cluster.leader(random.bool()).await?),
    };
    // A worker is hit at the worst moment: its payment has taken effect, and it does not know.
    let payment = match role {
        Role::Worker => {
            timeout(load.fleet.patience, cluster.witness.hold_payment(number)).await.ok().flatten()
        }
        _ => None,
    };
    let process = cluster.process(role, number);
    process.signal(if kills { Signal::KILL } else { Signal::STOP })?;
    let (at, hits) = (load.log.mark(), usize::from(role != Role::Worker || payment.is_some()));
    drop(payment);
    tokio::join!(recovered(load, at, fault), sleep(fault.lasts.unwrap_or_default()));
    if kills {
        process.exit().await;
        process.start().await?;
    } else {
        process.signal(Signal::CONT)?;
    }
    Ok(Struck {
        target: process.name.clone(),
        at,
        over: at,
        hits,
        calls: None,
        overload: None,
        bystanders: None,
    })
}

/// Returns how many calls were refused. The flood goes on for `lasts` after the first.
async fn fill_queue(cluster: &Cluster, load: &Arc<Load>, times: f64, lasts: Duration) -> (usize, Overload) {
    let (log, order) = (&load.log, skills::slow());
    let start = log.mark();
    let flood = AbortOnDropHandle::new(tokio::spawn(
        load.clone().flood(order.clone(), times * cluster.slow_calls_per_second()),
    ));
    let is_refused =
        |call: &&Call| call.status == Status::Failed && call.refusal.as_deref() == Some("OVERLOADED");
    until(load.fleet.patience, async || {
        log.read(|calls| calls[start.next..].iter().find(is_refused).map(drop))
    })
    .await;
    let full = log.mark();
    sleep(lasts).await;
    drop(flood);
    let end = log.mark();
    log.read(|calls| {
        let per_second =
            |count: usize| (count as f64 * 1e4 / (end.ms - full.ms).max(1) as f64).round() / 10.0;
        let is_served = |call: &&Call| {
            call.done_ms.is_some_and(|done| (full.ms..end.ms).contains(&done))
                && call.answers.last().is_some_and(|seen| seen.state == State::Succeeded)
        };
        let waits: Vec<u64> = calls[start.next..]
            .iter()
            .filter(is_refused)
            .filter_map(|call| Some(call.done_ms? - call.sent_ms))
            .collect();
        let overload = Overload {
            offered_per_second: per_second(end.next - full.next),
            served_per_second: per_second(calls[start.oldest..].iter().filter(is_served).count()),
            refusal_p50_ms: percentile(waits.clone(), 50),
            refusal_p99_ms: percentile(waits.clone(), 99),
        };
        (waits.len(), overload)
    })
}

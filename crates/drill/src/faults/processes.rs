//! Faults that the drill causes in a cluster of its own.

use std::{sync::Arc, time::Duration};

use rustix::process::Signal;
use skillet_skill::State;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::impact::Impact;
use crate::{
    cluster::{CALL_STREAMS, Cluster, Role, skills},
    deployment::poll,
    history::{Acceptance, CallHistory},
    load::Load,
    report::{Overload, percentile},
    scenario::{FaultKind, FaultSpec},
};

const DEFAULT_DURATION: Duration = Duration::from_secs(2);
const DEFAULT_OVERLOAD: f64 = 10.0;

pub(super) async fn inject(
    cluster: &mut Cluster,
    load: &Arc<Load>,
    fault: &FaultSpec,
    random: &mut fastrand::Rng,
) -> anyhow::Result<Impact> {
    let start = load.log.checkpoint();
    let duration = fault.duration.unwrap_or(DEFAULT_DURATION);
    let ended_now = |target: &str, hits| Impact {
        target: target.into(),
        start,
        end: load.log.checkpoint(),
        hits,
        ..Impact::default()
    };
    let impact = match fault.kind {
        FaultKind::CutConnections => {
            let cut = cluster.proxies.iter().map(|proxy| proxy.cut()).sum();
            sleep(duration).await;
            cluster.proxies.iter().for_each(|proxy| proxy.restore());
            ended_now("all to NATS", cut)
        }
        FaultKind::FillQueue => fill_queue(cluster, load, fault).await,
        FaultKind::Release => {
            // The workers are paused, so that calls pinned to the old version are still queued after the release.
            cluster.signal_workers(Signal::STOP)?;
            sleep(duration).await;
            cluster.releases += 1;
            let released = skills::release(&load.deployment, cluster.releases).await;
            cluster.signal_workers(Signal::CONT)?;
            ended_now(skills::RELEASED, released?.into())
        }
        FaultKind::RestartAll => ended_now("every process", cluster.rolling_restart().await?),
        _ => kill_or_pause(cluster, load, fault, random).await?,
    };
    cluster.wait_until_healthy().await?;
    Ok(impact)
}

/// Takes one process out, and brings it back only when calls have recovered without it.
async fn kill_or_pause(
    cluster: &mut Cluster,
    load: &Load,
    fault: &FaultSpec,
    random: &mut fastrand::Rng,
) -> anyhow::Result<Impact> {
    let kills = matches!(fault.kind, FaultKind::KillWorker | FaultKind::KillRouter | FaultKind::KillLeader);
    // The first router and the first worker are never killed, so that their memory can be followed over the drill.
    let first = usize::from(kills);
    let never_fired = || {
        let now = load.log.checkpoint();
        Impact { target: "a busy worker".into(), start: now, end: now, ..Impact::default() }
    };
    let (role, number) = match fault.kind {
        // The drill cannot see the requests of a user's skills, so it takes a worker that is running calls.
        FaultKind::KillWorker | FaultKind::PauseWorker if !cluster.has_its_own_skills => {
            let busy = tokio::select! {
                busy = timeout(load.deployment.timeout, cluster.busy_worker(first, random)) => busy.ok(),
                () = load.finished() => None,
            };
            let Some(number) = busy else { return Ok(never_fired()) };
            (Role::Worker, number)
        }
        FaultKind::KillWorker | FaultKind::PauseWorker => {
            (Role::Worker, random.usize(first..cluster.workers()))
        }
        FaultKind::KillRouter | FaultKind::PauseRouter => {
            (Role::Router, random.usize(first..load.deployment.routers.len()))
        }
        _ => (Role::Nats, cluster.leader(CALL_STREAMS[usize::from(!random.bool())]).await?),
    };
    // A worker is hit at the worst moment: its payment has taken effect, and it has not yet had the response.
    let awaits_a_payment = role == Role::Worker && cluster.has_its_own_skills;
    let payment = match awaits_a_payment {
        true => tokio::select! {
            held = timeout(load.deployment.timeout, cluster.upstream.hold_payment(number)) => held.ok().flatten(),
            () = load.finished() => None,
        },
        false => None,
    };
    let process = cluster.process(role, number);
    process.signal(if kills { Signal::KILL } else { Signal::STOP })?;
    let start = load.log.checkpoint();
    let hits = usize::from(!awaits_a_payment || payment.is_some());
    drop(payment);
    tokio::join!(load.wait_for_recovery(start, None), sleep(fault.duration.unwrap_or_default()));
    if kills {
        process.wait_for_exit().await;
        process.start().await?;
    } else {
        process.signal(Signal::CONT)?;
    }
    Ok(Impact { target: process.name.clone(), start, end: start, hits, ..Impact::default() })
}

/// Floods the queue for the fault's duration, counted from the first refusal. Each refused call is a hit.
async fn fill_queue(cluster: &Cluster, load: &Arc<Load>, fault: &FaultSpec) -> Impact {
    let times = fault.times.unwrap_or(DEFAULT_OVERLOAD);
    let log = &load.log;
    let start = log.checkpoint();
    let flood = load.clone().flood(skills::spec("slow"), times * cluster.slow_calls_per_second());
    let flood = AbortOnDropHandle::new(tokio::spawn(flood));
    let is_refused = |call: &&CallHistory| {
        call.status == Acceptance::Failed && call.refusal.as_deref() == Some("OVERLOADED")
    };
    let first_refusal = async || log.read(|calls| calls[start.next..].iter().find(is_refused).map(drop));
    poll(load.deployment.timeout, first_refusal).await;
    let full = log.checkpoint();
    sleep(fault.duration.unwrap_or(DEFAULT_DURATION)).await;
    drop(flood);
    let end = log.checkpoint();
    log.read(|calls| {
        let per_second =
            |count: usize| (count as f64 * 1e4 / (end.ms - full.ms).max(1) as f64).round() / 10.0;
        let is_served = |call: &&CallHistory| {
            call.done_ms.is_some_and(|done| (full.ms..end.ms).contains(&done))
                && call.answers.last().is_some_and(|answer| answer.state == State::Succeeded)
        };
        let refused = calls[start.next..].iter().filter(is_refused);
        let latencies: Vec<u64> = refused.filter_map(|call| Some(call.done_ms? - call.sent_ms)).collect();
        let overload = Some(Overload {
            offered_per_second: per_second(end.next - full.next),
            served_per_second: per_second(calls[start.oldest_open..].iter().filter(is_served).count()),
            refusal_p50_ms: percentile(&latencies, 50),
            refusal_p99_ms: percentile(&latencies, 99),
        });
        Impact {
            target: "the queue".into(),
            start,
            end,
            hits: latencies.len(),
            overload,
            ..Impact::default()
        }
    })
}

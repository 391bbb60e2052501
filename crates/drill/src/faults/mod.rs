//! Causes one fault at a time, waits for calls to recover, and reports what the fault did.

mod impact;
mod neighbour;
mod processes;

use std::{collections::HashSet, sync::Arc, time::Duration};

use impact::{Impact, shortfalls};
use skillet_proto::v1::{self, FaultType, get_ticket_request::Id};
use skillet_skill::State;
use tokio::time::{Instant, sleep};

use crate::{
    cluster::{Abuse, Cluster},
    deployment::{RETRY_DELAY, poll, to_error},
    history::{CallHistory, Observation},
    load::Load,
    report::{DrillReport, FaultReport},
    scenario::{Fallback, FaultSpec},
};

/// How long the load runs undisturbed before each fault.
const PAUSE_BEFORE_FAULT: Duration = Duration::from_millis(500);
/// How long a fault lasts that is injected through the API, unless the scenario says otherwise.
const DEFAULT_DURATION: Duration = Duration::from_secs(5);
/// A fault's duration counts from its first hit, which under a light load can take this long.
const FIRST_HIT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a ticket may take to reach the webhook. A router tries at once, and again after 1, 2 and 4 s.
const NOTIFICATION_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct Injector {
    pub load: Arc<Load>,
    pub cluster: Option<Cluster>,
    /// The drill's name as a caller.
    pub caller: String,
    pub random: fastrand::Rng,
    /// The id of the fault that the routers now apply, which must be ended if the drill is stopped.
    pub active_fault: Option<String>,
    /// The report so far, to which each fault is added.
    pub report: DrillReport,
}

impl Injector {
    /// A fault that is not `is_required` only fills the time until the load ends, and may be cut short by that end.
    pub async fn inject(&mut self, fault: &FaultSpec, is_required: bool) -> anyhow::Result<()> {
        let load = &self.load.clone();
        if !load.has_sent_all() {
            sleep(PAUSE_BEFORE_FAULT).await;
        }
        if load.has_sent_all() {
            let missed =
                || format!("the load ended before {}; send more calls, or fewer `per_second`", fault.kind);
            self.report.shortfalls.extend(is_required.then(missed));
            return Ok(());
        }
        let impact = match (fault.kind.api_type(), &mut self.cluster) {
            (Some(kind), _) => self.inject_through_api(fault, kind).await?,
            (None, Some(cluster)) => match Abuse::prepare(&load.deployment, fault.kind).await? {
                Some(abuse) => neighbour::inject(cluster, load, fault, &abuse).await?,
                None => processes::inject(cluster, load, fault, &mut self.random).await?,
            },
            (None, None) => anyhow::bail!("{} needs a cluster", fault.kind),
        };
        let was_cut_short = !is_required && load.has_sent_all();
        if was_cut_short && impact.hits == 0 {
            return Ok(());
        }
        let recovered_at = load.wait_for_recovery(impact.end, fault.skill.as_deref()).await;
        let is_hit = |call: &&CallHistory| match &impact.invocations {
            Some(hit) => call.answers.first().is_some_and(|answer| hit.contains(&answer.invocation_id)),
            None => call.done_ms.is_none_or(|done| done >= impact.start.ms),
        };
        let hit: Vec<Observation> = load.log.read(|calls| {
            let hit = calls[impact.start.oldest_open..].iter().filter(is_hit);
            hit.filter_map(CallHistory::settled_answer).cloned().collect()
        });
        let took =
            |kind: &str| hit.iter().filter(|call| call.fallbacks.iter().any(|taken| taken == kind)).count();
        let counts = [took("retry"), took("degrade"), took("human"), self.count_notified(&hit, fault).await?];
        let report = FaultReport {
            kind: fault.kind.to_string(),
            target: impact.target,
            at_ms: impact.start.ms,
            hits: impact.hits,
            fallbacks: Fallback::ALL.into_iter().zip(counts).collect(),
            stall_ms: load.log.longest_stall(impact.start.ms..recovered_at.unwrap_or(load.log.now())),
            recovery_ms: recovered_at.map(|at| at.saturating_sub(impact.end.ms)),
            overload: impact.overload,
            bystanders: impact.bystanders,
        };
        let FaultReport { kind, target, at_ms, hits, stall_ms, recovery_ms, .. } = &report;
        tracing::info!(hits, stall_ms, recovery_ms, "{kind} of {target}");
        for what in shortfalls(fault, &report, was_cut_short) {
            self.report.shortfalls.push(format!("{kind} of {target} at {} s: {what}", at_ms / 1000));
        }
        self.report.faults.push(report);
        Ok(())
    }

    /// Asks routers and workers to apply the fault themselves, through the `Faults` API.
    async fn inject_through_api(&mut self, fault: &FaultSpec, kind: FaultType) -> anyhow::Result<Impact> {
        let caller = fault.caller.as_deref().unwrap_or(&self.caller);
        let rule = v1::FaultRule {
            r#type: kind.into(),
            skill: fault.skill.clone().unwrap_or_default(),
            pool: fault.pool.clone().unwrap_or_default(),
            caller: if caller == "*" { String::new() } else { caller.into() },
            share: fault.share.unwrap_or(1.0),
            attempts: fault.attempts.unwrap_or(0),
            delay: fault.delay.and_then(|delay| delay.try_into().ok()),
            status: fault.status.unwrap_or(0),
            reads: fault.reads,
        };
        let target = [&rule.skill, &rule.pool].into_iter().find(|part| !part.is_empty());
        let target = target.cloned().unwrap_or_else(|| format!("{}'s calls", rule.caller));
        let duration = fault.duration.unwrap_or(DEFAULT_DURATION);
        let Load { deployment, log, .. } = &*self.load;
        let start = log.checkpoint();
        let request = v1::InjectFaultRequest {
            rule: Some(rule),
            duration: (duration + FIRST_HIT_TIMEOUT).try_into().ok(),
        };
        // This is never retried, because a retry could inject a second fault that nobody ends.
        let injected = deployment.router(0).faults().inject_fault(request).await.map_err(to_error)?;
        let fault_id = injected.into_inner().fault_id;
        self.active_fault = Some(fault_id.clone());
        let get_fault = || deployment.send(v1::GetFaultRequest { fault_id: fault_id.clone() });
        let last = async {
            poll(FIRST_HIT_TIMEOUT, async || get_fault().await.ok()?.hit_invocation_ids.pop()).await;
            sleep(duration).await;
        };
        tokio::select! {
            () = last => {}
            () = self.load.finished() => {}
        }
        deployment.send(v1::EndFaultRequest { fault_id: fault_id.clone() }).await?;
        self.active_fault = None;

        let end = log.checkpoint();
        self.load.wait_for_recovery(end, fault.skill.as_deref()).await;
        let hit: HashSet<String> = get_fault().await?.hit_invocation_ids.into_iter().collect();
        Ok(Impact { target, start, end, hits: hit.len(), invocations: Some(hit), ..Impact::default() })
    }

    /// Counts the tickets of these calls that reached the webhook. The wait is short for a webhook that was never
    /// tried, unless the scenario expects a notification.
    async fn count_notified(&self, hit: &[Observation], fault: &FaultSpec) -> anyhow::Result<usize> {
        let started = Instant::now();
        let is_expected = fault.expect.contains(&Fallback::Notification);
        let mut notified = 0;
        for call in hit.iter().filter(|call| call.state == State::AwaitingHuman) {
            loop {
                let id = Some(Id::InvocationId(call.invocation_id.clone()));
                let ticket = self.load.deployment.send(v1::GetTicketRequest { id }).await?;
                let webhook = ticket.webhook.unwrap_or_default();
                let timeout = NOTIFICATION_TIMEOUT / if is_expected || webhook.attempts > 0 { 1 } else { 10 };
                let is_delivered = webhook.delivered_at.is_some();
                if is_delivered || ticket.resolution.is_some() || started.elapsed() > timeout {
                    notified += usize::from(is_delivered);
                    break;
                }
                sleep(RETRY_DELAY).await;
            }
        }
        Ok(notified)
    }
}

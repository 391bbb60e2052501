//! Causes one fault at a time, waits for calls to recover, and reports what the fault did.

mod impact;
mod injected;
mod neighbour;
mod processes;

use std::{sync::Arc, time::Duration};

use skillet_proto::v1::{GetTicketRequest, get_ticket_request::Id};
use skillet_skill::State;
use tokio::time::{Instant, sleep};

use crate::{
    cluster::{Abuse, Cluster},
    deployment::RETRY_DELAY,
    history::{CallHistory, Observation},
    load::Load,
    report::FaultReport,
    scenario::{Fallback, FaultSpec},
};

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
    /// Reasons, other than a broken invariant, for which the drill fails.
    pub shortfalls: Vec<String>,
}

impl Injector {
    pub async fn inject(&mut self, fault: &FaultSpec) -> anyhow::Result<FaultReport> {
        let load = &self.load;
        let impact = match (fault.kind.api_type(), &mut self.cluster) {
            (Some(kind), _) => {
                injected::inject(load, fault, kind, &self.caller, &mut self.active_fault).await?
            }
            (None, Some(cluster)) => match Abuse::prepare(&load.deployment, fault.kind).await? {
                Some(abuse) => neighbour::inject(cluster, load, fault, &abuse).await?,
                None => processes::inject(cluster, load, fault, &mut self.random).await?,
            },
            (None, None) => anyhow::bail!("{} needs a cluster", fault.kind.name()),
        };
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
            kind: fault.kind.name(),
            target: impact.target,
            at_ms: impact.start.ms,
            hits: impact.hits,
            fallbacks: Fallback::ALL.into_iter().zip(counts).collect(),
            stall_ms: load.log.longest_stall(impact.start.ms..recovered_at.unwrap_or(load.log.now())),
            recovery_ms: recovered_at.map(|at| at.saturating_sub(impact.end.ms)),
            overload: impact.overload,
            bystanders: impact.bystanders,
        };
        let label = format!("{} of {}", report.kind, report.target);
        tracing::info!(
            hits = report.hits,
            stall_ms = report.stall_ms,
            recovery_ms = report.recovery_ms,
            "{label}"
        );
        let label = format!("{label} at {} s", report.at_ms / 1000);
        self.shortfalls.extend(shortfalls(fault, &report).into_iter().map(|what| format!("{label}: {what}")));
        Ok(report)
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
                let ticket = self.load.deployment.send(GetTicketRequest { id }).await?;
                let webhook = ticket.webhook.unwrap_or_default();
                let timeout = NOTIFICATION_TIMEOUT / if is_expected || webhook.attempts > 0 { 1 } else { 10 };
                if webhook.delivered_at.is_some()
                    || ticket.resolution.is_some()
                    || started.elapsed() > timeout
                {
                    notified += usize::from(webhook.delivered_at.is_some());
                    break;
                }
                sleep(RETRY_DELAY).await;
            }
        }
        Ok(notified)
    }
}

/// Lists what the scenario expected of this fault and did not get.
fn shortfalls(fault: &FaultSpec, report: &FaultReport) -> Vec<String> {
    if report.hits == 0 {
        let hint =
            "; do the routers and workers have --allow-faults, and does the load reach what it is for?";
        return vec![format!("it never fired{}", if fault.kind.api_type().is_some() { hint } else { "" })];
    }
    let missing = fault.expect.iter().filter(|expected| report.fallbacks[expected] == 0);
    let mut found: Vec<String> =
        missing.map(|expected| format!("no {expected:?} fired").to_lowercase()).collect();
    found.extend(report.recovery_ms.is_none().then(|| "calls did not recover".into()));
    let bystanders = report.bystanders.as_ref();
    found.extend(bystanders.iter().flat_map(|bystanders| bystanders.harm.iter().cloned()));
    found.extend(
        bystanders
            .filter(|bystanders| bystanders.calls == 0)
            .map(|_| "the drill sent no call meanwhile".into()),
    );
    for (limit, took, what) in [
        (fault.answers_within, bystanders.map(|bystanders| bystanders.slowest_ms), "a call was answered"),
        (fault.resumes_within, Some(report.stall_ms), "work resumed"),
        (fault.recovers_within, report.recovery_ms, "calls recovered"),
        (
            fault.refuses_within,
            report.overload.as_ref().map(|overload| overload.refusal_p99_ms),
            "calls were refused",
        ),
    ] {
        let late = limit.zip(took.map(Duration::from_millis)).filter(|(limit, took)| took > limit);
        found.extend(late.map(|(limit, took)| format!("{what} after {took:?}, and not within {limit:?}")));
    }
    found
}

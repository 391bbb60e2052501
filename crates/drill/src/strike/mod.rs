//! One fault: cause it, heal it, wait for calls to recover, and tell what came of it.

mod injected;
mod neighbour;
mod processes;

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use skillet_skill::State;
use tokio::time::{Instant, sleep};

use crate::{
    Bystanders, Fallback, FaultReport, Overload,
    cluster::{Cluster, Nuisance},
    fleet::{RETRY_PAUSE, until},
    history::{Call, Seen},
    load::{Load, Mark},
    scenario::Fault,
};

/// From its ticket. A webhook is tried at once, and again after 1, 2 and 4 s.
const NOTIFICATION_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct Striker {
    pub load: Arc<Load>,
    pub cluster: Option<Cluster>,
    /// Who the drill is to the routers.
    pub caller: String,
    pub random: fastrand::Rng,
    /// The fault to end if the drill is stopped.
    pub injected: Option<String>,
    pub shortfalls: Vec<String>,
}

struct Struck {
    target: String,
    at: Mark,
    /// Recovery is timed from here: the blow to a process, or the end of anything that lasts.
    over: Mark,
    hits: usize,
    /// The invocations that it hit. `None` for all that were under way.
    calls: Option<HashSet<String>>,
    overload: Option<Overload>,
    bystanders: Option<Bystanders>,
}

impl Striker {
    pub async fn strike(&mut self, fault: &Fault) -> anyhow::Result<FaultReport> {
        let struck = match (fault.kind.injected(), &mut self.cluster) {
            (Some(kind), _) => self.inject(fault, kind).await?,
            (None, Some(cluster)) => match Nuisance::prepare(&self.load.fleet, fault.kind).await? {
                Some(nuisance) => neighbour::strike(cluster, &self.load, fault, &nuisance).await?,
                None => processes::strike(cluster, &self.load, fault, &mut self.random).await?,
            },
            (None, None) => anyhow::bail!("{} needs a cluster", fault.kind.name()),
        };
        let (log, recovered) = (&self.load.log, recovered(&self.load, struck.over, fault).await);
        let is_hit = |call: &&Call| match &struck.calls {
            Some(hit) => call.answers.first().is_some_and(|seen| hit.contains(&seen.invocation_id)),
            None => call.done_ms.is_none_or(|done| done >= struck.at.ms),
        };
        let hit: Vec<Seen> = log.read(|calls| {
            let last_word = |call: &Call| call.answers.iter().rfind(|seen| seen.is_settled()).cloned();
            calls[struck.at.oldest..].iter().filter(is_hit).filter_map(last_word).collect()
        });
        let took =
            |rung: &str| hit.iter().filter(|seen| seen.fallbacks.iter().any(|taken| taken == rung)).count();
        let counts = [took("retry"), took("degrade"), took("human"), self.notified(&hit, fault).await?];
        let report = FaultReport {
            kind: fault.kind.name(),
            target: struck.target,
            at_ms: struck.at.ms,
            hits: struck.hits,
            fallbacks: Fallback::ALL.into_iter().zip(counts).collect(),
            stall_ms: log.longest_stall(struck.at.ms..recovered.unwrap_or(log.now())),
            recovery_ms: recovered.map(|at| at.saturating_sub(struck.over.ms)),
            overload: struck.overload,
            bystanders: struck.bystanders,
        };
        tracing::info!(
            hits = report.hits,
            stall_ms = report.stall_ms,
            recovery_ms = report.recovery_ms,
            "{} of {}",
            report.kind,
            report.target
        );
        let label = format!("{} of {} at {} s", report.kind, report.target, report.at_ms / 1000);
        self.shortfalls.extend(shortfalls(fault, &report).into_iter().map(|what| format!("{label}: {what}")));
        Ok(report)
    }

    /// How many of these calls' tickets reached the webhook. One that was never tried is waited for only if it is expected.
    async fn notified(&self, hit: &[Seen], fault: &Fault) -> anyhow::Result<usize> {
        let started = Instant::now();
        let is_expected = fault.expect.contains(&Fallback::Notification);
        let was_delivered = async |seen: &Seen| loop {
            let ticket = self.load.fleet.ticket(&seen.invocation_id).await?;
            let webhook = ticket.webhook.unwrap_or_default();
            let patience = NOTIFICATION_TIMEOUT / if is_expected || webhook.attempts > 0 { 1 } else { 10 };
            if webhook.delivered_at.is_some() || ticket.resolution.is_some() || started.elapsed() > patience {
                return anyhow::Ok(usize::from(webhook.delivered_at.is_some()));
            }
            sleep(RETRY_PAUSE).await;
        };
        let tickets = hit.iter().filter(|seen| seen.state == State::AwaitingHuman);
        stream::iter(tickets).then(was_delivered).try_fold(0, async |sum, one| Ok(sum + one)).await
    }
}

async fn recovered(load: &Load, since: Mark, fault: &Fault) -> Option<u64> {
    let skill = fault.skill.as_deref().filter(|skill| load.orders.iter().any(|order| order.skill == *skill));
    until(load.fleet.patience, async || load.log.recovered(since, skill)).await
}

fn shortfalls(fault: &Fault, report: &FaultReport) -> Vec<String> {
    if report.hits == 0 {
        let hint =
            "; do the routers and workers have --allow-faults, and does the load reach what it is for?";
        return vec![format!("it never fired{}", if fault.kind.injected().is_some() { hint } else { "" })];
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

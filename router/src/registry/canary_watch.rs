//! Follows the ledger while any skill has a canary, and rolls back each canary that `CanaryMonitor` finds worse than
//! its live version. Every router watches, and the first to store the rollback wins.

use std::{sync::Arc, time::Duration};

use skillet_registry::{Actor, CanaryMonitor, ChangeOutcome, History, Overrides, Source};
use skillet_skill::{Name, Problem};
use skillet_store::Start;
use tokio::time::sleep;

use super::{Registry, change::Proposal};
use crate::access::{Caller, SYSTEM_CALLER};

const POLL: Duration = Duration::from_millis(500);
/// How many ledger positions back a watch starts, so that it knows the live version's failure rate from the outset.
const LOOK_BACK: u64 = 30_000;

impl Registry {
    /// Never returns.
    pub(crate) async fn watch_canaries(self: Arc<Self>) {
        // The counter must exist at 0, or an alert on its increase would miss the first rollback.
        metrics::counter!("skillet_canary_rollbacks_total").increment(0);
        loop {
            sleep(POLL).await;
            if !self.catalogue.mirror.read().with_a_canary.is_empty()
                && let Err(problem) = self.watch_until_no_canary().await
            {
                tracing::debug!("cannot watch the canaries: {problem}");
            }
        }
    }

    async fn watch_until_no_canary(&self) -> Result<(), Problem> {
        let ledger = &self.store.ledger;
        let start = ledger.extent().await?.end().saturating_sub(LOOK_BACK);
        let summaries = ledger.summaries(Start::Position(start)).await?;
        let mut monitor = CanaryMonitor::default();
        loop {
            let (calls, has_more) = summaries.next().await?;
            calls.into_iter().for_each(|call| monitor.record(call.summary));
            let skills = self.catalogue.mirror.read().with_a_canary.clone();
            if skills.is_empty() {
                return Ok(());
            }
            for skill in &skills {
                if monitor.rollback(&self.catalogue.history(skill)).is_some() {
                    self.roll_back(skill, &monitor).await?;
                }
            }
            if !has_more {
                sleep(POLL).await;
            }
        }
    }

    /// Asks the monitor again on the current history, since a person or another router may have acted first.
    async fn roll_back(&self, skill: &Name, monitor: &CanaryMonitor) -> Result<(), Problem> {
        let decide = |history: &History, actor: Actor| match monitor.rollback(history) {
            Some((change, reason)) => Ok(Actor { reason: Some(reason), ..actor }.event(change).into()),
            None => Ok(ChangeOutcome::Unchanged { advice: None }),
        };
        let by = &Caller::unrestricted(SYSTEM_CALLER);
        let proposal =
            Proposal { by, skill, overrides: &Overrides::default(), dry_run: false, package: None };
        if let (ChangeOutcome::Changed(event), _) = self.change(proposal, decide).await? {
            metrics::counter!("skillet_canary_rollbacks_total").increment(1);
            tracing::warn!(%skill, "rolled a canary back: {}", event.reason.unwrap_or_default());
        }
        Ok(())
    }
}

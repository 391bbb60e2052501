//! Runs the quick, sealed calls that a router offers before storing them. Whatever would take a wait or a write is
//! declined, and then comes as a job.

use std::{collections::BTreeMap, pin::pin, sync::Arc};

use async_trait::async_trait;
use futures::{Stream, StreamExt};
use jiff::Timestamp;
use skillet_engine::{Attempt, Attempted, Interrupted, Journal, Progress};
use skillet_skill::{FileRef, JsonText, Problem};
use skillet_store::{FAST_PATH_TIMEOUT, FastPathCall, FastPathRequest, FastPathResult};
use tokio::time::{Instant, timeout_at};
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::{host::Workbench, job::time_since, pull::Shared, ready::Prepared};

/// The progress goes with the result.
struct NoJournal;

impl Shared {
    pub(crate) async fn take_offers(
        self: Arc<Self>,
        offers: impl Stream<Item = FastPathRequest>,
        running: TaskTracker,
    ) {
        let mut offers = pin!(offers);
        while let Some(received) = offers.next().await {
            let (this, expiry) = (self.clone(), Instant::now() + FAST_PATH_TIMEOUT);
            self.threads.front.spawn(running.track_future(async move {
                let mut results = Vec::new();
                let _ = timeout_at(expiry, this.take(&received, expiry, &mut results)).await;
                received.reply(results).await;
            }));
        }
    }

    async fn take(
        &self,
        received: &FastPathRequest,
        expiry: Instant,
        results: &mut Vec<Option<FastPathResult>>,
    ) -> Option<()> {
        let (_slot, offer) = (self.slots.try_take()?, received.batch().ok()?);
        self.registry.history(&offer.pin.name).check_readable().ok()?;
        let prepared = self.programs.prepare(&offer.pin, &BTreeMap::new(), false).await.ok()??.ok();
        let prepared = prepared.filter(|prepared| prepared.plan.is_pure())?;
        let _turn = self.shares.try_take(&prepared.plan.root)?;
        // Quick guests never yield, and so the timeout alone would not end this.
        for call in offer.calls.iter().take_while(|_| Instant::now() < expiry) {
            results.push(self.run_offered(&prepared, call).instrument(call.span(&offer.pin.pool)).await);
        }
        Some(())
    }

    async fn run_offered(&self, prepared: &Prepared, call: &FastPathCall) -> Option<FastPathResult> {
        let (FastPathCall { id, caller, arguments, accepted_at, .. }, skill) =
            (call, &prepared.plan.root.name);
        // The one call that an open circuit lets through must not be cut short.
        if self.breakers.has_open(prepared.package(&prepared.plan.root).digest, caller) {
            return None;
        }
        tracing::debug!(invocation = %id, %skill, "offered call started");
        let queue_wait = time_since(*accepted_at);
        let host = Workbench::new(&self.tools, prepared, id).in_a_fleet(self, caller, None);
        let attempt = Attempt {
            id,
            plan: &prepared.plan,
            arguments,
            number: 1,
            deadline: Timestamp::MAX,
            host: &host,
            journal: &NoJournal,
        };
        let (Attempted::Ended(ending, None), progress) = attempt.run(Progress::default()).await.ok()? else {
            return None;
        };
        self.queue_waits.record(queue_wait);
        Some(FastPathResult {
            progress,
            outcome: self.conclude(skill, *ending, host.into_meter(), queue_wait),
        })
    }
}

#[async_trait]
impl Journal for NoJournal {
    async fn save(&self, _: &Progress) -> Result<(), Interrupted> {
        Ok(())
    }

    async fn put(&self, _: FileRef, _: &JsonText) -> Result<(), Interrupted> {
        Err(Interrupted)
    }

    async fn get(&self, _: FileRef) -> Result<Result<Vec<u8>, Problem>, Interrupted> {
        Err(Interrupted)
    }
}

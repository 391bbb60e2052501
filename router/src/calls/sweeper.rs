//! The sweeper follows up on every unfinished call. It queues a call again if its job is missing, ends it at its
//! deadline, has what it waits for announced, settles an ended call's business keys, and removes what it leaves behind.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use skillet_engine::Sweep;
use skillet_store::{Error, Reminder, Store};
use tokio::time::sleep;

use super::webhook::Webhook;

/// Most calls finish within one pause, and are then never read.
const PAUSE: Duration = Duration::from_millis(500);
const ELECTION_TIME: Duration = Duration::from_secs(10);
/// A router with no webhook leaves a notification for this long, since another router may have a webhook, or get one.
const NO_WEBHOOK_PAUSE: Duration = Duration::from_secs(15);
const CONCURRENT_CALLS: usize = 16;

pub(super) struct Sweeper {
    pub store: Store,
    pub webhook: Option<Arc<Webhook>>,
}

impl Sweeper {
    pub async fn run(self) {
        loop {
            if let Err(error) = self.run_until_error().await {
                tracing::debug!("cannot sweep: {error}");
            }
            sleep(PAUSE).await;
        }
    }

    async fn run_until_error(&self) -> Result<(), Error> {
        let reminders = self.store.ledger.reminders().await?;
        loop {
            // A router whose clock is ahead would end everyone's calls before their deadline.
            self.store.health.check_clock()?;
            let (due, more) = reminders.due().await?;
            stream::iter(due).for_each_concurrent(CONCURRENT_CALLS, |reminder| self.handle(reminder)).await;
            if !more {
                sleep(PAUSE).await;
            }
        }
    }

    async fn handle(&self, reminder: Reminder) {
        match self.sweep(&reminder).await {
            Ok(Some(delay)) => reminder.snooze(delay).await,
            Ok(None) => reminder.dismiss().await,
            Err(error @ Error::Damaged(_)) => {
                tracing::error!("giving up on a call: {error}");
                reminder.dismiss().await;
            }
            // The pause is short, because a call accepted during an election of the queue's leader has no job yet.
            Err(error) => {
                tracing::debug!(invocation = %reminder.id, "will sweep again: {error}");
                reminder.snooze(PAUSE).await;
            }
        }
    }

    /// Returns when to look at this revision again. A revision that was replaced needs no further look, since the
    /// next revision has a reminder of its own.
    async fn sweep(&self, reminder: &Reminder) -> Result<Option<Duration>, Error> {
        let store = &self.store;
        let entry = match store.ledger.get(&reminder.id).await? {
            Some(entry) if entry.revision == reminder.revision => entry,
            // A deposed leader can answer with stale data.
            Some(entry) if entry.revision < reminder.revision => return Ok(Some(PAUSE)),
            None if reminder.is_early => return Ok(Some(ELECTION_TIME)),
            _ => return Ok(None),
        };
        let record = &entry.record;
        if record.outcome().is_some() {
            store.keys.settle(record).await?;
            // Each purge is a costly request to NATS, and most calls with a key leave nothing to purge.
            if record.progress.has_blobs || record.has_waited() {
                store.blobs.drop_steps(&reminder.id).await?;
                store.ledger.drop_pointer(&reminder.id).await?;
            }
            return Ok(None);
        }
        let now = store.now();
        // A ticket has no deadline, but a request for confirmation must expire whatever becomes of its webhook.
        let time_left = match record.open_ticket() {
            Some(_) => Duration::MAX,
            None => record.deadline().duration_since(now).try_into().unwrap_or_default(),
        };
        if record.unannounced().is_some() && !time_left.is_zero() {
            let delay = match &self.webhook {
                Some(webhook) => webhook.announce(store, entry).await?,
                None => Some(NO_WEBHOOK_PAUSE),
            };
            return Ok(delay.map(|delay| delay.min(time_left)));
        }
        if record.open_ticket().is_some() {
            return Ok(None);
        }
        // A call that is past its deadline must end even if the queue does not answer.
        let job_queued = now >= record.deadline() || store.queue.holds(record).await?;
        let next = match record.sweep(job_queued, now) {
            Sweep::Done => return Ok(None),
            Sweep::LookAgainIn(delay) => return Ok(Some(delay)),
            Sweep::Expire(next) | Sweep::Redispatch(next) => next,
        };
        let Some(stored) = store.ledger.replace(entry.revision, next).await? else { return Ok(Some(PAUSE)) };
        if stored.record.needs_a_job() {
            metrics::counter!("skillet_redispatches_total").increment(1);
            tracing::info!(invocation = %reminder.id, "queueing a stranded call again");
            store.queue.publish(&stored).await?;
        } else {
            tracing::info!(invocation = %reminder.id, "ended a call that was past its deadline");
            store.queue.withdraw(&stored.record).await;
        }
        Ok(None)
    }
}

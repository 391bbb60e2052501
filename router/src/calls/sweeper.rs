//! Queues again the calls whose job is missing, ends those that are past their deadline, has tickets
//! announced, and removes what ended calls leave behind.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use skillet_engine::Sweep;
use skillet_store::{Error, Reminder, Store};
use tokio::time::sleep;

use crate::Webhook;

/// Most calls finish within one pause, and are then never read.
const PAUSE: Duration = Duration::from_millis(500);
const ELECTION_TIME: Duration = Duration::from_secs(10);
/// Another router may have a webhook, or get one.
const WITHOUT_A_WEBHOOK: Duration = Duration::from_secs(15);
const CALLS_AT_ONCE: usize = 16;

pub(crate) async fn sweep(store: Store, webhook: Option<Arc<Webhook>>) {
    loop {
        if let Err(error) = sweep_until_error(&store, webhook.as_ref()).await {
            tracing::debug!("cannot sweep: {error}");
        }
        sleep(PAUSE).await;
    }
}

async fn sweep_until_error(store: &Store, webhook: Option<&Arc<Webhook>>) -> Result<(), Error> {
    let reminders = store.ledger.reminders().await?;
    loop {
        // A router whose clock is ahead would end everyone's calls before their deadline.
        store.health.check_clock()?;
        let (due, more) = reminders.due().await?;
        let each = async |reminder: Reminder| match look_at(store, webhook, &reminder).await {
            Ok(Some(delay)) => reminder.snooze(delay).await,
            Ok(None) => reminder.dismiss().await,
            Err(error @ Error::Damaged(_)) => {
                tracing::error!("giving up on a call: {error}");
                reminder.dismiss().await;
            }
            // Soon, since calls that were accepted during an election of the queue's leader have no job until then.
            Err(error) => {
                tracing::debug!(invocation = %reminder.id, "will sweep again: {error}");
                reminder.snooze(PAUSE).await;
            }
        };
        stream::iter(due).for_each_concurrent(CALLS_AT_ONCE, each).await;
        if !more {
            sleep(PAUSE).await;
        }
    }
}

/// When to look again; `None` once this revision is replaced, since the next has its own reminder.
async fn look_at(
    store: &Store,
    webhook: Option<&Arc<Webhook>>,
    reminder: &Reminder,
) -> Result<Option<Duration>, Error> {
    let entry = match store.ledger.get(&reminder.id).await? {
        Some(entry) if entry.revision == reminder.revision => entry,
        // A deposed leader can answer with the past.
        Some(entry) if entry.revision < reminder.revision => return Ok(Some(PAUSE)),
        None if reminder.is_early => return Ok(Some(ELECTION_TIME)),
        _ => return Ok(None),
    };
    let (record, now) = (&entry.record, Timestamp::now());
    if record.outcome().is_some() {
        store.blobs.drop_steps(&reminder.id).await?;
        return store.ledger.drop_pointer(&reminder.id).await.map(|()| None);
    }
    if let Some(ticket) = record.open_ticket() {
        return match webhook {
            Some(webhook) => webhook.announce(store, entry).await,
            None => Ok(ticket.notice.delivered_at.is_none().then_some(WITHOUT_A_WEBHOOK)),
        };
    }
    // A deadline must not wait for the queue to answer.
    let job_queued = now >= record.deadline() || store.queue.holds(record).await?;
    let next = match entry.record.sweep(job_queued, now) {
        Sweep::Done => return Ok(None),
        Sweep::LookAgainIn(delay) => return Ok(Some(delay)),
        Sweep::Expire(next) | Sweep::Redispatch(next) => next,
    };
    let Some(stored) = store.ledger.replace(entry.revision, next).await? else { return Ok(Some(PAUSE)) };
    if !stored.record.needs_a_job() {
        tracing::info!(invocation = %reminder.id, "ended a call that was past its deadline");
        store.queue.withdraw(&stored.record).await;
    } else {
        metrics::counter!("skillet_redispatches_total").increment(1);
        tracing::info!(invocation = %reminder.id, "queueing a stranded call again");
        store.queue.publish(&stored).await?;
    }
    Ok(None)
}

//! Removes the files that have expired. As for calls, a durable consumer remembers what to look at and when.

use std::{sync::Arc, time::Duration};

use async_nats::jetstream::{AckKind, consumer::pull, message::StreamMessage};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use tokio::time::sleep;

use super::{ACCEPTANCE_TIME, Blob, FORMAT, Files, charge};
use crate::{
    Result,
    backend::{Consumer, Delivered},
    layout::SWEEPER_CONSUMER,
    stream::{bounded, call_of, document, encode, stored_at},
};

const PAUSE: Duration = Duration::from_secs(1);
/// A call can be removed before its retention is over, so even a file that is held for long is looked at this often.
const MAX_SNOOZE: Duration = Duration::from_secs(6 * 3600);
const BATCH: usize = 100;
const CONCURRENT_BLOBS: usize = 8;

impl Files {
    /// Runs until it is dropped. Every router does this, and they share the work.
    pub async fn remove_expired(self) {
        let config = pull::Config {
            durable_name: Some(SWEEPER_CONSUMER.into()),
            filter_subject: self.stream.subject("blobs.*"),
            ack_wait: Duration::from_secs(30),
            max_ack_pending: -1,
            ..pull::Config::default()
        };
        loop {
            let sweep =
                async { self.sweep_until_error(self.stream.log.consumer(config.clone()).await?).await };
            if let Err(error) = sweep.await {
                tracing::debug!("cannot remove expired files: {error}");
            }
            sleep(PAUSE).await;
        }
    }

    async fn sweep_until_error(&self, consumer: Arc<dyn Consumer>) -> Result<()> {
        let max = BATCH.min(consumer.max_batch());
        loop {
            self.clock.check_clock()?;
            let due: Vec<Delivered> =
                bounded(async { consumer.clone().fetch(max, None).await?.try_collect().await }).await?;
            let has_more = due.len() == max;
            let handle = |delivered: Delivered| async move {
                let delay = self.look_at(&delivered.message).await.unwrap_or(Some(ACCEPTANCE_TIME));
                let reply =
                    delay.map_or(AckKind::Ack, |delay| AckKind::Nak(Some(delay.clamp(PAUSE, MAX_SNOOZE))));
                let _ = delivered.acknowledge(reply).await;
            };
            stream::iter(due).map(handle).buffer_unordered(CONCURRENT_BLOBS).count().await;
            if !has_more {
                sleep(PAUSE).await;
            }
        }
    }

    /// Returns when to look at this revision of a blob again. A later revision gets a look of its own.
    async fn look_at(&self, message: &StreamMessage) -> Result<Option<Duration>> {
        let blob: Blob = document(message, FORMAT)?;
        let name = message.subject.rsplit('.').next().unwrap_or_default();
        if blob.is_removed {
            return self.purge(name, &blob).await.map(|()| None);
        }
        if self.clock.now() < blob.expires_at {
            return Ok(Some(self.until(blob.expires_at)));
        }
        if let Some(time) = self.time_held(name).await? {
            return Ok(Some(time));
        }
        let charged = blob.file.as_ref().map_or(0, charge);
        if self.blob(name).await?.is_none_or(|(_, revision)| revision != message.sequence) {
            return Ok(None);
        }
        self.count(&blob.caller, |used| used.saturating_sub(charged)).await?;
        let removed = encode(&Blob { is_removed: true, ..blob.clone() });
        match self.write_if(&format!("blobs.{name}"), removed, message.sequence).await? {
            true => self.purge(name, &blob).await?,
            false => self.count(&blob.caller, |used| used + charged).await?,
        }
        Ok(None)
    }

    /// The least time for which some call keeps the blob. The holds of calls that are gone are removed on the way.
    async fn time_held(&self, name: &str) -> Result<Option<Duration>> {
        while let Some(hold) =
            self.stream.log.next(&self.stream.subject(format!("holds.{name}.*")), 0).await?
        {
            let Some(call) = call_of(&hold) else { return Ok(None) };
            if let Some(entry) = self.ledger.get(&call).await? {
                let retention = Duration::from_secs(entry.record.call.retention_seconds);
                let ended = entry.record.outcome().map_or(self.clock.now(), |outcome| outcome.finished_at);
                return Ok(Some(self.until(ended.checked_add(retention).unwrap_or(Timestamp::MAX))));
            }
            let accepted_by = stored_at(&hold).checked_add(ACCEPTANCE_TIME).unwrap_or(Timestamp::MAX);
            if self.clock.now() < accepted_by {
                return Ok(Some(self.until(accepted_by)));
            }
            self.stream.log.remove(hold.sequence).await?;
        }
        Ok(None)
    }

    /// The blob's own message goes last, so that a removal which is cut short is finished later.
    async fn purge(&self, name: &str, blob: &Blob) -> Result<()> {
        if let Some(file) = &blob.file {
            self.stream.purge(format!("ids.{}.{}.{name}", file.id, blob.owner)).await?;
        }
        self.stream.purge(format!("chunks.{name}.*")).await?;
        self.stream.purge(format!("blobs.{name}")).await
    }

    fn until(&self, time: Timestamp) -> Duration {
        time.duration_since(self.clock.now()).try_into().unwrap_or_default()
    }
}

//! How the sweeper finds live records without scanning finished ones.
//!
//! The ledger keeps one message per call, and a durable consumer follows it. A finished record is
//! acknowledged once and never seen again. A live one is handed back with a delay, so JetStream
//! itself remembers what to look at and when, and shares that work among the routers.

use std::time::Duration;

use async_nats::jetstream::{
    AckKind, Message,
    consumer::{PullConsumer, pull},
};
use futures::TryStreamExt;
use skillet_engine::InvocationId;

use crate::{
    Error, layout,
    ledger::FINISHED_HEADER,
    stream::{Stream, batch_size, bounded},
};

pub struct Reminders {
    consumer: PullConsumer,
}

/// A revision of a record that was live when it was written, or that left something to remove.
pub struct Reminder {
    pub id: InvocationId,
    pub revision: u64,
    /// One of the first few for this revision.
    pub is_early: bool,
    message: Message,
}

impl Reminders {
    const BATCH: usize = 500;

    pub(crate) async fn open(ledger: &Stream) -> Result<Self, Error> {
        let config = pull::Config {
            durable_name: Some(layout::SWEEPER_CONSUMER.into()),
            headers_only: true,
            ack_wait: Duration::from_secs(5),
            max_ack_pending: -1,
            ..pull::Config::default()
        };
        let consumer = ledger.handle.get_or_create_consumer(layout::SWEEPER_CONSUMER, config);
        Ok(Self { consumer: bounded(async { consumer.await.map_err(Error::unavailable) }).await? })
    }

    /// The reminders that are due, and whether more are waiting.
    pub async fn due(&self) -> Result<(Vec<Reminder>, bool), Error> {
        let most = batch_size(&self.consumer, Self::BATCH);
        bounded(async {
            let mut batch =
                self.consumer.fetch().max_messages(most).messages().await.map_err(Error::unavailable)?;
            let (mut due, mut seen) = (Vec::new(), 0);
            while let Some(message) = batch.try_next().await.map_err(Error::unavailable)? {
                seen += 1;
                let live =
                    message.headers.as_ref().is_none_or(|headers| headers.get(FINISHED_HEADER).is_none());
                let id = message.subject.rsplit('.').next().and_then(InvocationId::parse);
                match (id, message.info().map(|info| (info.stream_sequence, info.delivered <= 3))) {
                    (Some(id), Ok((revision, is_early))) if live => {
                        due.push(Reminder { id, revision, is_early, message })
                    }
                    _ => message.ack().await.map_err(Error::unavailable)?,
                }
            }
            Ok((due, seen == most))
        })
        .await
    }
}

/// A reminder that is dropped, or whose answer is lost, comes back by itself.
impl Reminder {
    pub async fn dismiss(self) {
        let _ = self.message.ack().await;
    }

    pub async fn snooze(self, delay: Duration) {
        let _ = self.message.ack_with(AckKind::Nak(Some(delay))).await;
    }
}

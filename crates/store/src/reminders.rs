//! How the sweeper finds live records without scanning finished ones.
//!
//! The ledger keeps one message per call, and a durable consumer follows it. A finished record is
//! acknowledged once and never seen again. A live one is handed back with a delay, so JetStream
//! itself remembers what to look at and when, and shares that work among the routers.

use std::{sync::Arc, time::Duration};

use async_nats::jetstream::{AckKind, consumer::pull};
use futures::TryStreamExt;
use skillet_engine::InvocationId;

use crate::{
    Error,
    backend::{Consumer, Delivered},
    layout::{self, FINISHED_HEADER},
    stream::{Stream, bounded},
};

pub struct Reminders {
    consumer: Arc<dyn Consumer>,
}

/// A revision of a record that was live when it was written, or that left something to remove.
pub struct Reminder {
    pub id: InvocationId,
    pub revision: u64,
    /// Whether this is one of the first few reminders for the revision.
    pub is_early: bool,
    delivered: Delivered,
    consumer: Arc<dyn Consumer>,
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
        Ok(Self { consumer: ledger.consumer(config).await? })
    }

    /// Returns the reminders that are due, and whether more are waiting.
    pub async fn due(&self) -> Result<(Vec<Reminder>, bool), Error> {
        let max = Self::BATCH.min(self.consumer.max_batch());
        bounded(async {
            let mut batch = self.consumer.fetch(max, None).await?;
            let mut due = Vec::new();
            let mut seen = 0;
            while let Some(delivered) = batch.try_next().await? {
                seen += 1;
                let message = &delivered.message;
                let is_live =
                    message.headers.as_ref().is_none_or(|headers| headers.get(FINISHED_HEADER).is_none());
                match message.subject.rsplit('.').next().and_then(InvocationId::parse) {
                    Some(id) if is_live => due.push(Reminder {
                        id,
                        revision: delivered.sequence,
                        is_early: delivered.count <= 3,
                        delivered,
                        consumer: self.consumer.clone(),
                    }),
                    _ => self.consumer.acknowledge(&delivered, AckKind::Ack).await?,
                }
            }
            Ok((due, seen == max))
        })
        .await
    }
}

/// A reminder that is dropped, or whose acknowledgement is lost, comes back by itself.
impl Reminder {
    pub async fn dismiss(self) {
        let _ = self.consumer.acknowledge(&self.delivered, AckKind::Ack).await;
    }

    pub async fn snooze(self, delay: Duration) {
        let _ = self.consumer.acknowledge(&self.delivered, AckKind::Nak(Some(delay))).await;
    }
}

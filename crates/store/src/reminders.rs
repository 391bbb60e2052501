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
    Ledger, Result,
    backend::{Consumer, Delivered},
    layout::{FINISHED_HEADER, SWEEPER_CONSUMER},
    stream::{bounded, call_of},
};

const BATCH: usize = 500;

pub struct Reminders(Arc<dyn Consumer>);

/// A revision of a record that was live when it was written, or that left something to remove.
pub struct Reminder {
    pub id: InvocationId,
    pub revision: u64,
    /// Whether this is one of the first few reminders for the revision.
    pub is_early: bool,
    delivered: Delivered,
}

impl Ledger {
    pub async fn reminders(&self) -> Result<Reminders> {
        let config = pull::Config {
            durable_name: Some(SWEEPER_CONSUMER.into()),
            headers_only: true,
            ack_wait: Duration::from_secs(5),
            max_ack_pending: -1,
            ..pull::Config::default()
        };
        self.stream.log.consumer(config).await.map(Reminders)
    }
}

impl Reminders {
    /// Returns the reminders that are due, and whether more are waiting.
    pub async fn due(&self) -> Result<(Vec<Reminder>, bool)> {
        let max = BATCH.min(self.0.max_batch());
        bounded(async {
            let mut batch = self.0.clone().fetch(max, None).await?;
            let mut due = Vec::new();
            let mut seen = 0;
            while let Some(delivered) = batch.try_next().await? {
                seen += 1;
                let Delivered { message, count, .. } = &delivered;
                match call_of(message).filter(|_| message.headers.get(FINISHED_HEADER).is_none()) {
                    Some(id) => due.push(Reminder {
                        id,
                        revision: message.sequence,
                        is_early: *count <= 3,
                        delivered,
                    }),
                    None => delivered.acknowledge(AckKind::Ack).await?,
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
        let _ = self.delivered.acknowledge(AckKind::Ack).await;
    }

    pub async fn snooze(self, delay: Duration) {
        let _ = self.delivered.acknowledge(AckKind::Nak(Some(delay))).await;
    }
}

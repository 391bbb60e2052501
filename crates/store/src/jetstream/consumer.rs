//! A JetStream pull consumer as a [`Consumer`].

use std::{sync::Arc, time::Duration};

use async_nats::jetstream::{AckKind, Message, consumer::PullConsumer, message::StreamMessage};
use async_trait::async_trait;
use futures::StreamExt;
use tokio::time::sleep;

use super::raw_stream::{RawStream, request};
use crate::{
    Error, Result,
    backend::{Consumer, Delivered, Deliveries},
};

/// A server that restarts forgets a pull silently, so the client ends a pull this long after it should have expired.
const EXPIRY_GRACE: Duration = Duration::from_secs(1);

pub(super) struct NatsConsumer {
    pub stream: RawStream,
    pub consumer: PullConsumer,
}

#[async_trait]
impl Consumer for NatsConsumer {
    /// NATS gives a consumer the server's `max_request_batch`, and refuses larger pulls.
    fn max_batch(&self) -> usize {
        let limit = usize::try_from(self.consumer.cached_info().config.max_batch).ok();
        limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX)
    }

    async fn fetch(self: Arc<Self>, max: usize, wait: Option<Duration>) -> Result<Deliveries> {
        let max = max.min(self.max_batch());
        let batch = match wait {
            None => request(self.consumer.fetch().max_messages(max).messages()).await?.boxed(),
            Some(wait) => {
                let batch = request(self.consumer.batch().max_messages(max).expires(wait).messages()).await?;
                batch.take_until(sleep(wait + EXPIRY_GRACE)).boxed()
            }
        };
        Ok(batch.map(move |received| delivered(received.map_err(Error::unavailable)?, self.clone())).boxed())
    }

    async fn acknowledge(&self, delivered: &Delivered, kind: AckKind) -> Result<()> {
        let Some(reply) = delivered.reply.clone() else { return Ok(()) };
        self.stream.client.publish(reply, kind.into()).await.map_err(Error::unavailable)
    }
}

impl Drop for NatsConsumer {
    fn drop(&mut self) {
        let info = self.consumer.cached_info();
        if info.config.durable_name.is_none() {
            let (handle, name) = (self.stream.handle.clone(), info.name.clone());
            tokio::spawn(async move { handle.delete_consumer(&name).await.is_ok() });
        }
    }
}

fn delivered(received: Message, consumer: Arc<NatsConsumer>) -> Result<Delivered> {
    let info = received.info().map_err(Error::unavailable)?;
    let (sequence, time) = (info.stream_sequence, info.published);
    let (count, has_more) = (info.delivered.unsigned_abs(), info.pending > 0);
    let async_nats::Message { subject, headers, payload, reply, .. } = received.message;
    let message = StreamMessage { subject, sequence, headers: headers.unwrap_or_default(), payload, time };
    Ok(Delivered { message, count, has_more, reply, consumer })
}

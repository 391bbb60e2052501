//! A JetStream pull consumer as a [`Consumer`].

use std::time::Duration;

use async_nats::jetstream::{AckKind, Message, consumer::PullConsumer};
use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use jiff::Timestamp;
use tokio::time::sleep;

use super::raw_stream::{RawStream, request};
use crate::{
    Error,
    backend::{Consumer, Delivered},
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

    async fn fetch(
        &self,
        max: usize,
        wait: Option<Duration>,
    ) -> Result<BoxStream<'static, Result<Delivered, Error>>, Error> {
        let max = max.min(self.max_batch());
        let Some(wait) = wait else {
            let batch = request(self.consumer.fetch().max_messages(max).messages()).await?;
            return Ok(batch.map(delivered).boxed());
        };
        let batch = request(self.consumer.batch().max_messages(max).expires(wait).messages()).await?;
        Ok(batch.take_until(sleep(wait + EXPIRY_GRACE)).map(delivered).boxed())
    }

    async fn acknowledge(&self, delivered: &Delivered, kind: AckKind) -> Result<(), Error> {
        let Some(reply) = delivered.message.reply.clone() else { return Ok(()) };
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

fn delivered(received: Result<Message, async_nats::Error>) -> Result<Delivered, Error> {
    let received = received.map_err(Error::unavailable)?;
    let info = received.info().map_err(Error::unavailable)?;
    Ok(Delivered {
        sequence: info.stream_sequence,
        stored_at: Timestamp::from_nanosecond(info.published.unix_timestamp_nanos()).unwrap_or_default(),
        count: info.delivered.unsigned_abs(),
        has_more: info.pending > 0,
        message: received.message,
    })
}

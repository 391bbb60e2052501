//! Core NATS as a [`Bus`].

use std::time::Duration;

use async_nats::{Client, Request};
use async_trait::async_trait;
use bytes::Bytes;
use tokio::time::timeout;

use super::raw_stream::request;
use crate::{
    Error, Result,
    backend::{Bus, Subscription},
};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct NatsBus(pub Client);

#[async_trait]
impl Bus for NatsBus {
    async fn publish(&self, subject: String, payload: Bytes) -> Result<()> {
        self.0.publish(subject, payload).await.map_err(Error::unavailable)
    }

    async fn subscribe(&self, subjects: String, queue_group: Option<&str>) -> Result<Subscription> {
        Ok(Box::pin(match queue_group {
            Some(group) => request(self.0.queue_subscribe(subjects, group.into())).await?,
            None => request(self.0.subscribe(subjects)).await?,
        }))
    }

    async fn request(&self, subject: String, payload: Bytes) -> Option<Bytes> {
        let reply = self.0.send_request(subject, Request::new().payload(payload).timeout(None)).await;
        Some(reply.ok()?.payload)
    }

    async fn request_many(&self, subject: String, payload: Bytes) -> Result<Subscription> {
        let inbox = self.0.new_inbox();
        let replies = self.subscribe(inbox.clone(), None).await?;
        request(self.0.publish_with_reply(subject, inbox, payload)).await?;
        Ok(replies)
    }

    async fn flush(&self) -> Result<()> {
        request(self.0.flush()).await
    }

    async fn close(&self) {
        let _ = self.0.drain().await;
        let closed = async { while self.0.flush().await.is_ok() {} };
        let _ = timeout(CLOSE_TIMEOUT, closed).await;
    }
}

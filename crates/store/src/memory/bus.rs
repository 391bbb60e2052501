//! Publish and subscribe within one process.

use async_nats::{Message, StatusCode};
use async_trait::async_trait;
use bytes::Bytes;
use futures::{
    StreamExt,
    channel::mpsc::{UnboundedSender, unbounded},
};
use parking_lot::Mutex;

use super::subject::matches;
use crate::{
    Error,
    backend::{Bus, Subscription},
};

#[derive(Default)]
pub(super) struct MemoryBus(Mutex<Vec<Subscriber>>);

struct Subscriber {
    subjects: String,
    queue_group: Option<String>,
    sender: UnboundedSender<Message>,
}

impl MemoryBus {
    /// Returns whether anyone listens. In a queue group, the earliest subscriber gets every message.
    fn deliver(&self, message: &Message) -> bool {
        let mut subscribers = self.0.lock();
        subscribers.retain(|subscriber| !subscriber.sender.is_closed());
        let mut served = Vec::new();
        for subscriber in subscribers.iter().filter(|it| matches(&it.subjects, &message.subject)) {
            if subscriber.queue_group.is_none() || !served.contains(&&subscriber.queue_group) {
                served.push(&subscriber.queue_group);
                let _ = subscriber.sender.unbounded_send(message.clone());
            }
        }
        !served.is_empty()
    }
}

#[async_trait]
impl Bus for MemoryBus {
    async fn publish(&self, subject: String, payload: Bytes) -> Result<(), Error> {
        self.deliver(&message(&subject, payload));
        Ok(())
    }

    async fn subscribe(&self, subjects: String, queue_group: Option<&str>) -> Result<Subscription, Error> {
        let (sender, messages) = unbounded();
        self.0.lock().push(Subscriber { subjects, queue_group: queue_group.map(Into::into), sender });
        Ok(Box::pin(messages))
    }

    async fn request(&self, subject: String, payload: Bytes) -> Option<Bytes> {
        let reply = self.request_many(subject, payload).await.ok()?.next().await?;
        reply.status.is_none().then_some(reply.payload)
    }

    async fn request_many(&self, subject: String, payload: Bytes) -> Result<Subscription, Error> {
        let inbox = format!("_INBOX.{}", uuid::Uuid::new_v4().simple());
        let replies = self.subscribe(inbox.clone(), None).await?;
        if !self.deliver(&Message { reply: Some(inbox.as_str().into()), ..message(&subject, payload) }) {
            self.deliver(&Message {
                status: Some(StatusCode::NO_RESPONDERS),
                ..message(&inbox, Bytes::new())
            });
        }
        Ok(replies)
    }

    async fn flush(&self) -> Result<(), Error> {
        Ok(())
    }

    async fn close(&self) {}
}

pub(super) fn message(subject: &str, payload: Bytes) -> Message {
    let length = payload.len();
    Message {
        subject: subject.into(),
        payload,
        length,
        reply: None,
        headers: None,
        status: None,
        description: None,
    }
}

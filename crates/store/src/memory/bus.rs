//! Publish and subscribe within one process.

use async_nats::{Message, StatusCode};
use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, channel::mpsc};
use parking_lot::Mutex;

use crate::{
    Result,
    backend::{Bus, Subscription},
};

#[derive(Default)]
pub(super) struct MemoryBus(Mutex<Vec<Subscriber>>);

struct Subscriber {
    subjects: String,
    queue_group: Option<String>,
    sender: mpsc::UnboundedSender<Message>,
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
    async fn publish(&self, subject: String, payload: Bytes) -> Result<()> {
        self.deliver(&message(&subject, payload));
        Ok(())
    }

    async fn subscribe(&self, subjects: String, queue_group: Option<&str>) -> Result<Subscription> {
        let (sender, messages) = mpsc::unbounded();
        self.0.lock().push(Subscriber { subjects, queue_group: queue_group.map(Into::into), sender });
        Ok(Box::pin(messages))
    }

    async fn request(&self, subject: String, payload: Bytes) -> Option<Bytes> {
        let reply = self.request_many(subject, payload).await.ok()?.next().await?;
        reply.status.is_none().then_some(reply.payload)
    }

    async fn request_many(&self, subject: String, payload: Bytes) -> Result<Subscription> {
        let inbox = format!("_INBOX.{}", uuid::Uuid::new_v4().simple());
        let replies = self.subscribe(inbox.clone(), None).await?;
        if !self.deliver(&Message { reply: Some(inbox.as_str().into()), ..message(&subject, payload) }) {
            let status = Some(StatusCode::NO_RESPONDERS);
            self.deliver(&Message { status, ..message(&inbox, Bytes::new()) });
        }
        Ok(replies)
    }

    async fn flush(&self) -> Result<()> {
        Ok(())
    }

    async fn close(&self) {}
}

/// Whether `filter` matches `subject`. In a filter, `*` stands for one token and a final `>` for one or more.
pub(super) fn matches(filter: &str, subject: &str) -> bool {
    let mut tokens = subject.split('.');
    for wanted in filter.split('.') {
        match tokens.next() {
            Some(_) if wanted == ">" => return true,
            Some(token) if wanted == "*" || wanted == token => {}
            _ => return false,
        }
    }
    tokens.next().is_none()
}

fn message(subject: &str, payload: Bytes) -> Message {
    let (subject, length) = (subject.into(), payload.len());
    Message { subject, payload, length, reply: None, headers: None, status: None, description: None }
}

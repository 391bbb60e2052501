//! A stream as the parts of the store use it: a log, notifications of its changes, and the encoding of its documents.

use std::{fmt::Display, sync::Arc, time::Duration};

use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use bytes::Bytes;
use futures::StreamExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use skillet_engine::InvocationId;
use tokio::time::timeout;

use crate::{
    Error, Result,
    backend::{Bus, Log, Subscription},
    layout,
};

/// How long a lost wake-up can go unnoticed.
pub(crate) const POLL: Duration = Duration::from_millis(500);
/// The limit on one request. The NATS client's buffer fills during an outage, and sending then waits without end.
pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// These methods take a key, which is a subject without the stream's prefix. The methods of `log` take whole
/// subjects.
#[derive(Clone)]
pub(crate) struct Stream {
    pub prefix: &'static str,
    pub log: Arc<dyn Log>,
    pub bus: Arc<dyn Bus>,
}

impl Stream {
    pub fn subject(&self, key: impl Display) -> String {
        format!("{}.{key}", self.prefix)
    }

    /// Appends a message at the stream's usual priority, and says whether its compare-and-set condition held.
    pub async fn write(&self, key: impl Display, message: PublishMessage) -> Result<bool> {
        Ok(self.log.append(layout::priority(self.prefix), self.subject(key), message).await?.is_some())
    }

    /// Stores a document that expires after `lifetime`.
    pub async fn put(&self, key: impl Display, document: &impl Serialize, lifetime: Duration) -> Result<()> {
        self.write(key, encode(document).ttl(lifetime)).await.map(drop)
    }

    /// Stores a document if the key's last message is still at `previous` (0 for none), and says whether it did.
    pub async fn put_if(&self, key: impl Display, document: &impl Serialize, previous: u64) -> Result<bool> {
        self.write(key, encode(document).expected_last_subject_sequence(previous)).await
    }

    /// The latest message whose key matches.
    pub async fn find(&self, keys: impl Display) -> Result<Option<StreamMessage>> {
        self.log.last(&self.subject(keys)).await
    }

    /// The key's latest document, in a format up to `newest`.
    pub async fn get<T: DeserializeOwned>(&self, key: impl Display, newest: u32) -> Result<Option<T>> {
        self.find(key).await?.map(|message| document(&message, newest)).transpose()
    }

    /// The first `max` messages after `position` whose key matches.
    pub async fn scan(&self, keys: &str, mut position: u64, max: usize) -> Result<Vec<StreamMessage>> {
        let mut messages = Vec::new();
        while messages.len() < max
            && let Some(message) = self.log.next(&self.subject(keys), position).await?
        {
            position = message.sequence;
            messages.push(message);
        }
        Ok(messages)
    }

    pub async fn purge(&self, keys: impl Display) -> Result<()> {
        self.log.remove_matching(self.subject(keys)).await.map(drop)
    }

    /// Sends a wake-up, which can be lost.
    pub async fn wake(&self, subject: &str) {
        self.wake_with(subject.into(), Bytes::new()).await;
    }

    pub async fn wake_with(&self, subject: String, payload: Bytes) {
        let _ = timeout(POLL, self.bus.publish(subject, payload)).await;
    }

    pub async fn listen(&self, subject: impl Into<String>) -> Wakeups {
        Wakeups::on(&*self.bus, subject.into()).await
    }
}

/// Notifications that something may have changed.
pub struct Wakeups(pub(crate) Option<Subscription>);

impl Wakeups {
    /// If subscribing fails, the wake-ups come from polling alone.
    pub(crate) async fn on(bus: &dyn Bus, subject: String) -> Self {
        Self(timeout(POLL, bus.subscribe(subject, None)).await.ok().and_then(Result::ok))
    }

    /// Returns at the next wake-up, or after a short pause in case one was lost.
    pub async fn next(&mut self) {
        let _ = timeout(POLL, self.message()).await;
    }

    /// Waits without a limit for the next wake-up, and returns its payload.
    pub(crate) async fn message(&mut self) -> Bytes {
        match async { self.0.as_mut()?.next().await }.await {
            Some(message) => message.payload,
            None => std::future::pending().await,
        }
    }
}

/// Limits `work` to [`REQUEST_TIMEOUT`].
pub(crate) async fn bounded<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(REQUEST_TIMEOUT, work).await.unwrap_or_else(|_| Err(Error::unavailable("timed out")))
}

/// The call that a message's subject names.
pub(crate) fn call_of(message: &StreamMessage) -> Option<InvocationId> {
    message.subject.split('.').find_map(InvocationId::parse)
}

pub(crate) fn stored_at(message: &StreamMessage) -> Timestamp {
    Timestamp::from_nanosecond(message.time.unix_timestamp_nanos()).unwrap_or_default()
}

/// [`decode`], for a stored message.
pub(crate) fn document<T: DeserializeOwned>(message: &StreamMessage, newest: u32) -> Result<T> {
    decode(&message.subject, &message.payload, newest)
}

pub(crate) fn encode(value: &impl Serialize) -> PublishMessage {
    PublishMessage::build().payload(to_json(value))
}

pub(crate) fn to_json(value: &impl Serialize) -> Bytes {
    // A typical record fits without the buffer growing.
    let mut json = Vec::with_capacity(2048);
    serde_json::to_writer(&mut json, value).expect("stored types always serialise");
    json.into()
}

/// Parses a stored document. Its `format` is read first, and a format above `newest` is refused.
pub(crate) fn decode<'a, T: Deserialize<'a>>(subject: &str, payload: &'a [u8], newest: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    // The parser's own message can quote the document, and this message goes into logs.
    let damaged = |error: &serde_json::Error| {
        Error::Damaged(format!("{subject} ({:?} error at byte {})", error.classify(), error.column()))
    };
    let json = str::from_utf8(payload).map_err(|error| Error::Damaged(format!("{subject} ({error})")))?;
    // The format is written first, so it can usually be read without parsing the rest.
    let leading = json.strip_prefix(r#"{"format":"#).and_then(|rest| rest.split_once(',')?.0.parse().ok());
    let format = match leading {
        Some(format) => format,
        None => serde_json::from_str::<Versioned>(json).map_err(|error| damaged(&error))?.format,
    };
    if format > newest {
        return Err(Error::NewerFormat(format!("{subject} (format {format})")));
    }
    serde_json::from_str(json).map_err(|error| damaged(&error))
}

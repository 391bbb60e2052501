//! A stream as the parts of the store use it: a log, notifications of its changes, and the encoding of its documents.

use std::{ops::Deref, sync::Arc, time::Duration};

use async_nats::jetstream::message::PublishMessage;
use bytes::Bytes;
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::{
    Error,
    backend::{Bus, Log, Subscription},
    layout::{self, Priority},
};

/// How long a lost wake-up can go unnoticed.
pub(crate) const POLL: Duration = Duration::from_millis(500);
/// The limit on one request. The NATS client's buffer fills during an outage, and sending then waits without end.
pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// Reads go straight to the [`Log`], through `Deref`.
#[derive(Clone)]
pub(crate) struct Stream {
    log: Arc<dyn Log>,
    pub bus: Arc<dyn Bus>,
    priority: Priority,
}

impl Stream {
    pub fn new(prefix: &str, log: Arc<dyn Log>, bus: Arc<dyn Bus>) -> Self {
        Self { log, bus, priority: layout::priority(prefix) }
    }

    /// [`Log::append`], at the stream's usual priority.
    pub async fn write(&self, subject: String, message: PublishMessage) -> Result<Option<u64>, Error> {
        self.log.append(self.priority, subject, message).await
    }

    pub async fn purge(&self, subjects: String) -> Result<(), Error> {
        self.log.remove_matching(subjects).await.map(drop)
    }

    /// Sends a wake-up, which can be lost.
    pub async fn wake(&self, subject: String) {
        self.wake_with(subject, Bytes::new()).await;
    }

    pub async fn wake_with(&self, subject: String, payload: Bytes) {
        let _ = timeout(POLL, self.bus.publish(subject, payload)).await;
    }

    pub async fn listen(&self, subject: String) -> Wakeups {
        Wakeups::on(&*self.bus, subject).await
    }
}

impl Deref for Stream {
    type Target = dyn Log;

    fn deref(&self) -> &Self::Target {
        &*self.log
    }
}

/// Notifications that something may have changed.
pub struct Wakeups(Option<Subscription>);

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
pub(crate) async fn bounded<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(REQUEST_TIMEOUT, work).await.unwrap_or_else(|_| Err(Error::unavailable("timed out")))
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
pub(crate) fn decode<'a, T: Deserialize<'a>>(
    subject: &str,
    payload: &'a [u8],
    newest: u32,
) -> Result<T, Error> {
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

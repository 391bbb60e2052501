//! Single requests to one JetStream stream and their replies, with no retries and no regard for the storage budget.

use std::{collections::HashMap, error::Error as _, fmt::Display, sync::Arc, time::Duration};

use async_nats::{
    Client,
    jetstream::{
        self, Context, ErrorCode,
        message::{PublishMessage, StreamMessage},
        response::Response,
        stream::{LastRawMessageError, LastRawMessageErrorKind},
    },
};
use jiff::Timestamp;
use serde::Deserialize;
use tokio::time::timeout;

use crate::{
    Error, Result,
    stream::{REQUEST_TIMEOUT, bounded},
};

#[derive(Clone)]
pub(super) struct RawStream {
    pub context: Context,
    pub client: Client,
    pub name: Arc<str>,
    pub handle: jetstream::stream::Stream<()>,
    /// Whether writes to the stream should use group commit.
    pub is_batched: bool,
}

/// The new message's sequence number, or `None` if its compare-and-set condition did not hold.
pub(super) type Written = Result<Option<u64>, WriteError>;

#[derive(Debug, thiserror::Error)]
pub(super) enum WriteError {
    /// The server or the account is at its storage limit, and nothing was stored.
    #[error("its storage is full")]
    Full,
    #[error(transparent)]
    Other(#[from] Error),
}

impl RawStream {
    pub async fn send(&self, subject: String, message: PublishMessage) -> Written {
        let sent = async { self.context.send_publish(subject, message).await?.await };
        let error = match timeout(REQUEST_TIMEOUT, sent).await.map_err(|_| Error::unavailable("timed out"))? {
            Ok(ack) => return Ok(Some(ack.sequence)),
            Err(error) => error,
        };
        match error.source().and_then(|source| source.downcast_ref()).map(jetstream::Error::error_code) {
            // A replicated stream has a second code for a lost race, which the client does not map.
            Some(ErrorCode::STREAM_WRONG_LAST_SEQUENCE | ErrorCode::STREAM_WRONG_LAST_SEQUENCE_CONSTANT) => {
                Ok(None)
            }
            Some(ErrorCode::INSUFFICIENT_RESOURCES | ErrorCode::ACCOUNT_RESOURCES_EXCEEDED) => {
                Err(WriteError::Full)
            }
            _ => Err(Error::unavailable(error).into()),
        }
    }

    /// Returns how many messages were removed.
    pub async fn purge(&self, subjects: String) -> Result<u64> {
        Ok(request(self.handle.purge().filter(subjects).into_future()).await?.purged)
    }

    /// Returns `None` if the stream does not exist. The result counts the messages of each subject in `subjects`.
    pub async fn info(&self, subjects: Option<&str>) -> Result<Option<StreamInfo>> {
        let query = serde_json::json!({"subjects_filter": subjects.unwrap_or_default()});
        let before = Timestamp::now();
        match request(self.context.request(format!("STREAM.INFO.{}", self.name), &query)).await? {
            Response::<StreamInfo>::Ok(mut info) => {
                info.asked_between = (before, Timestamp::now());
                Ok(Some(info))
            }
            Response::Err { error } if error.error_code() == ErrorCode::STREAM_NOT_FOUND => Ok(None),
            Response::Err { error } => Err(Error::unavailable(error)),
        }
    }
}

/// Awaits a request to NATS within the usual timeout, and takes any failure for an outage.
pub(super) async fn request<T, E: Display>(sent: impl Future<Output = Result<T, E>>) -> Result<T> {
    bounded(async { sent.await.map_err(Error::unavailable) }).await
}

/// Awaits a read of one message, which may not exist.
pub(super) async fn found(
    read: impl Future<Output = Result<StreamMessage, LastRawMessageError>>,
) -> Result<Option<StreamMessage>> {
    let read = async {
        match read.await {
            Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
            other => other.map(Some),
        }
    };
    request(read).await
}

impl From<WriteError> for Error {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Full => Error::unavailable(error),
            WriteError::Other(error) => error,
        }
    }
}

/// JetStream's description of a stream. The client's own type leaves out the server's time.
#[derive(Deserialize)]
pub(super) struct StreamInfo {
    pub created: Timestamp,
    pub config: Config,
    pub state: State,
    /// The server's clock.
    ts: Timestamp,
    /// This process's clock, just before the request and just after the reply.
    #[serde(skip)]
    pub asked_between: (Timestamp, Timestamp),
}

#[derive(Deserialize)]
pub(super) struct Config {
    max_bytes: i64,
    pub num_replicas: u64,
}

#[derive(Deserialize)]
pub(super) struct State {
    pub bytes: u64,
    #[serde(default)]
    subjects: HashMap<String, u64>,
}

/// A limit on storage, and how much of it is used.
#[derive(Clone, Copy)]
pub(super) struct Quota {
    pub used: u64,
    pub limit: u64,
    /// The part of `used` that is padding, which results may take over.
    pub padding: u64,
}

impl Quota {
    pub fn new(used: u64, limit: u64) -> Self {
        Self { used, limit, padding: 0 }
    }
}

impl StreamInfo {
    /// The number of messages of a subject that the request asked about.
    pub fn count(&self, subject: &str) -> u64 {
        self.state.subjects.get(subject).copied().unwrap_or(0)
    }

    pub fn quota(&self) -> Option<Quota> {
        let limit = u64::try_from(self.config.max_bytes).ok().filter(|limit| *limit > 0)?;
        Some(Quota::new(self.state.bytes, limit))
    }

    /// A lower bound on the difference between the two clocks, so that a slow reply shows no skew.
    pub fn clock_skew(&self) -> Duration {
        let (before, after) = self.asked_between;
        let skew = before.duration_since(self.ts).max(self.ts.duration_since(after));
        skew.try_into().unwrap_or_default()
    }
}

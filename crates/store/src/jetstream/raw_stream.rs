//! Single requests to one JetStream stream, with no retries and no regard for the storage budget.

use std::{error::Error as _, fmt::Display, sync::Arc};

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
use tokio::time::timeout;

use super::stream_info::StreamInfo;
use crate::{
    Error,
    stream::{REQUEST_TIMEOUT, bounded},
};

#[derive(Clone)]
pub(super) struct RawStream {
    pub context: Context,
    pub client: Client,
    pub name: Arc<str>,
    pub handle: jetstream::stream::Stream<()>,
}

/// The new message's sequence number, or `None` if its compare-and-set condition did not hold.
pub(super) type Written = Result<Option<u64>, WriteError>;

pub(super) enum WriteError {
    /// The server or the account is at its storage limit, and nothing was stored.
    Full,
    Other(Error),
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
    pub async fn purge(&self, subjects: String) -> Result<u64, Error> {
        Ok(request(self.handle.purge().filter(subjects).into_future()).await?.purged)
    }

    /// Returns `None` if the stream does not exist. The result counts the messages of each subject in `subjects`.
    pub async fn info(&self, subjects: Option<&str>) -> Result<Option<StreamInfo>, Error> {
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
pub(super) async fn request<T, E: Display>(sent: impl Future<Output = Result<T, E>>) -> Result<T, Error> {
    bounded(async { sent.await.map_err(Error::unavailable) }).await
}

/// Awaits a read of one message, which may not exist.
pub(super) async fn found(
    read: impl Future<Output = Result<StreamMessage, LastRawMessageError>>,
) -> Result<Option<StreamMessage>, Error> {
    request(async {
        match read.await {
            Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
            other => other.map(Some),
        }
    })
    .await
}

impl From<Error> for WriteError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<WriteError> for Error {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Full => Error::unavailable("its storage is full"),
            WriteError::Other(error) => error,
        }
    }
}

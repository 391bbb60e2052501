//! Writes to a stream, within the room that is left for what they are for.

use std::{error::Error as _, sync::atomic::Ordering::Relaxed};

use async_nats::jetstream::{self, ErrorCode, message::PublishMessage};
use tokio::time::timeout;

use crate::{
    Error, layout,
    ledger::FINISHED_HEADER,
    reserve::Part,
    room::{self, Need},
    stream::{SEND_TIMEOUT, Stream, hedge},
};

/// The new message's sequence, or `None` if its compare-and-set lost.
pub(crate) type Written = Result<Option<u64>, WriteError>;

pub(crate) enum WriteError {
    /// The server or the account is at its limit, and nothing was stored.
    Full,
    Other(Error),
}

impl Stream {
    /// The new message's sequence, or `None` if its compare-and-set lost.
    pub async fn write(&self, subject: String, message: PublishMessage) -> Result<Option<u64>, Error> {
        self.within_room(layout::need(self.prefix), || self.send(subject.clone(), message.clone())).await
    }

    /// A compare-and-set on the subject's last sequence, which is safe to send more than once. A repeat can lose to
    /// the write itself, so on `None` the caller must read what is stored.
    pub async fn replace(
        &self,
        subject: String,
        previous: u64,
        message: PublishMessage,
    ) -> Result<Option<u64>, Error> {
        self.replace_for(layout::need(self.prefix), subject, previous, message).await
    }

    pub async fn replace_for(
        &self,
        need: Need,
        subject: String,
        previous: u64,
        message: PublishMessage,
    ) -> Result<Option<u64>, Error> {
        let message = message.expected_last_subject_sequence(previous);
        let alone = || self.send(subject.clone(), message.clone());
        let first = || async {
            match &self.batches {
                Some(batches) => batches.write(subject.clone(), message.clone()).await,
                None => alone().await,
            }
        };
        // Boxed, like the reads, since each future that awaits this would hold it and be copied with it.
        Box::pin(self.within_room(need, || hedge(first(), alone, Option::is_some))).await
    }

    /// After a failed write, finds out whether the stream takes writes again. A stream whose disk was full goes on
    /// answering reads, and stores nothing until NATS is restarted.
    pub async fn probe_writes(&self) -> Result<(), Error> {
        if !self.is_failing.load(Relaxed) {
            return Ok(());
        }
        let (subject, probe) =
            (format!("{}._probe", self.prefix), PublishMessage::build().header(FINISHED_HEADER, "true"));
        self.write(subject.clone(), probe).await.map_err(|error| match error {
            Error::Unavailable(cause) => Error::Unavailable(format!(
                "it stores nothing under {} ({cause}). If its disk was full, make room and restart it",
                self.prefix
            )),
            other => other,
        })?;
        self.purge(subject).await
    }

    /// One write, whatever room is left.
    pub async fn send(&self, subject: String, message: PublishMessage) -> Written {
        let sent = async { self.context.send_publish(subject, message).await?.await };
        let error = match timeout(SEND_TIMEOUT, sent).await.map_err(|_| Error::unavailable("timed out"))? {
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

    /// When NATS is full, gives up as much of the reserve as `need` may use.
    async fn within_room<F: Future<Output = Written>>(
        &self,
        need: Need,
        write: impl Fn() -> F,
    ) -> Result<Option<u64>, Error> {
        let mut parts =
            [Part::Results, Part::Endings].into_iter().take(if need == Need::Ending { 2 } else { 1 });
        loop {
            self.room.iter().try_for_each(|room| room.check(need))?;
            let written = write().await;
            if let (Err(WriteError::Full), Some(room)) = (&written, &self.room)
                && let Some(part) = parts.next()
            {
                Box::pin(room.release(part)).await?;
                continue;
            }
            // A lost race is decided before the disk is touched, and so says nothing about it.
            if !matches!(written, Ok(None)) {
                self.is_failing.store(written.is_err(), Relaxed);
            }
            return written.map_err(Into::into);
        }
    }
}

impl WriteError {
    pub fn is_full(&self) -> bool {
        matches!(self, Self::Full)
    }
}

impl From<Error> for WriteError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<WriteError> for Error {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Full => room::full(),
            WriteError::Other(error) => error,
        }
    }
}

//! The few operations that every stream needs, with JetStream's answers mapped once.

use std::{error::Error as _, time::Duration};

use async_nats::{
    Subscriber,
    jetstream::{
        self, Context, ErrorCode,
        context::ConsumerInfoErrorKind,
        message::{PublishMessage, StreamMessage},
        stream::LastRawMessageErrorKind,
    },
};
use bytes::Bytes;
use futures::StreamExt;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::Error;

/// How long a lost wake-up can go unnoticed.
const POLL: Duration = Duration::from_millis(500);
/// The client's command buffer fills during an outage, and then sending waits without end.
const SEND_TIMEOUT: Duration = Duration::from_secs(5);

/// A request to a leader that has frozen is never answered, and must not wait out its timeout once there is a new one.
const ASK_AGAIN: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Stream {
    context: Context,
    pub handle: jetstream::stream::Stream<()>,
}

impl Stream {
    pub fn new(context: Context, handle: jetstream::stream::Stream<()>) -> Self {
        Self { context, handle }
    }

    pub async fn last(&self, subject: &str) -> Result<Option<StreamMessage>, Error> {
        let read = || bounded(async { found(self.handle.get_last_raw_message_by_subject(subject).await) });
        insist(read, |_| true).await
    }

    pub async fn at(&self, sequence: u64) -> Result<Option<StreamMessage>, Error> {
        bounded(async { found(self.handle.get_raw_message(sequence).await) }).await
    }

    /// The first message after `position` whose subject matches.
    pub async fn next(&self, subjects: &str, position: u64) -> Result<Option<StreamMessage>, Error> {
        bounded(async { found(self.handle.get_first_raw_message_by_subject(subjects, position + 1).await) })
            .await
    }

    /// What a consumer has yet to acknowledge; `None` if there is no such consumer.
    pub async fn backlog(&self, consumer: &str) -> Result<Option<u64>, Error> {
        let read = || {
            bounded(async {
                match self.handle.consumer_info(consumer).await {
                    Ok(info) => Ok(Some(info.num_pending + info.num_ack_pending as u64)),
                    Err(error) if error.kind() == ConsumerInfoErrorKind::NotFound => Ok(None),
                    Err(error) => Err(Error::unavailable(error)),
                }
            })
        };
        insist(read, |_| true).await
    }

    pub async fn purge(&self, subjects: String) -> Result<(), Error> {
        bounded(async { self.handle.purge().filter(subjects).await.map(drop).map_err(Error::unavailable) })
            .await
    }

    /// The new message's sequence, or `None` if its compare-and-set lost.
    pub async fn write(&self, subject: String, message: PublishMessage) -> Result<Option<u64>, Error> {
        bounded(async {
            let sent = self.context.send_publish(subject, message).await.map_err(Error::unavailable)?;
            let error = match sent.await {
                Ok(ack) => return Ok(Some(ack.sequence)),
                Err(error) => error,
            };
            // A replicated stream has a second code for a lost race, which the client does not map.
            match error.source().and_then(|source| source.downcast_ref()).map(jetstream::Error::error_code) {
                Some(
                    ErrorCode::STREAM_WRONG_LAST_SEQUENCE | ErrorCode::STREAM_WRONG_LAST_SEQUENCE_CONSTANT,
                ) => Ok(None),
                _ => Err(Error::unavailable(error)),
            }
        })
        .await
    }

    /// A compare-and-set on the subject's last sequence, which is safe to send more than once. A repeat can lose to
    /// the write itself, so on `None` the caller must read what is stored.
    pub async fn replace(
        &self,
        subject: String,
        previous: u64,
        message: PublishMessage,
    ) -> Result<Option<u64>, Error> {
        let message = message.expected_last_subject_sequence(previous);
        insist(|| self.write(subject.clone(), message.clone()), Option::is_some).await
    }

    pub async fn wake(&self, subject: String) {
        let _ = timeout(POLL, self.context.client().publish(subject, Bytes::new())).await;
    }

    pub async fn listen(&self, subject: String) -> Wakeups {
        Wakeups(timeout(POLL, self.context.client().subscribe(subject)).await.ok().and_then(Result::ok))
    }
}

/// Tells when something may have changed.
pub struct Wakeups(Option<Subscriber>);

impl Wakeups {
    /// Returns at the next wake-up, or after a short pause in case one was lost.
    pub async fn next(&mut self) {
        let woken = async { self.0.as_mut()?.next().await };
        tokio::select! {
            Some(_) = woken => {}
            () = tokio::time::sleep(POLL) => {}
        }
    }
}

pub(crate) async fn bounded<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(SEND_TIMEOUT, work).await.unwrap_or_else(|_| Err(Error::unavailable("timed out")))
}

/// The answer to the first request; or sooner, an answer to a repeat that `settles` the matter.
async fn insist<T, F: Future<Output = Result<T, Error>>>(
    ask: impl Fn() -> F,
    settles: impl Fn(&T) -> bool,
) -> Result<T, Error> {
    let repeats = async {
        let mut due = Instant::now() + ASK_AGAIN;
        loop {
            sleep_until(due).await;
            due = Instant::now() + ASK_AGAIN;
            // Boxed, or every request's future would be twice the size.
            if let Ok(Ok(answer)) = timeout_at(due, Box::pin(ask())).await
                && settles(&answer)
            {
                return Ok(answer);
            }
        }
    };
    tokio::select! {
        biased;
        first = ask() => first,
        later = repeats => later,
    }
}

fn found(
    read: Result<StreamMessage, jetstream::stream::LastRawMessageError>,
) -> Result<Option<StreamMessage>, Error> {
    match read {
        Ok(message) => Ok(Some(message)),
        Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
        Err(error) => Err(Error::unavailable(error)),
    }
}

pub(crate) fn encode(value: &impl Serialize) -> PublishMessage {
    PublishMessage::build().payload(to_json(value))
}

pub(crate) fn to_json(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).expect("stored types always serialise").into()
}

/// Every stored document has a `format`, which is read before anything else is trusted.
pub(crate) fn decode<T: DeserializeOwned>(subject: &str, payload: &[u8], newest: u32) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let damaged = |error| Error::Damaged(format!("{subject} ({error})"));
    let Versioned { format } = serde_json::from_slice(payload).map_err(damaged)?;
    if format > newest {
        return Err(Error::NewerFormat(format!("{subject} (format {format})")));
    }
    serde_json::from_slice(payload).map_err(damaged)
}

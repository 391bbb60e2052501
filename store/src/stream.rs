//! The few operations that every stream needs, with JetStream's answers mapped once.

use std::{error::Error as _, fmt::Display, time::Duration};

use async_nats::{
    Client, StatusCode, Subject, Subscriber,
    jetstream::{
        self, Context, ErrorCode,
        context::ConsumerInfoErrorKind,
        message::{PublishMessage, StreamMessage},
        stream::LastRawMessageErrorKind,
    },
};
use bytes::Bytes;
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::{Error, batches::Batches};

/// How long a lost wake-up can go unnoticed.
pub(crate) const POLL: Duration = Duration::from_millis(500);
/// The client's command buffer fills during an outage, and then sending waits without end.
const SEND_TIMEOUT: Duration = Duration::from_secs(5);

/// A request to a leader that has frozen is never answered, and must not wait out its timeout once there is a new one.
const ASK_AGAIN: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Stream {
    context: Context,
    pub client: Client,
    direct_reads: Subject,
    pub batches: Option<Batches>,
    pub handle: jetstream::stream::Stream<()>,
}

impl Stream {
    pub fn new(context: Context, name: &str, handle: jetstream::stream::Stream<()>) -> Self {
        let direct_reads = format!("$JS.API.DIRECT.GET.{name}").into();
        Self { client: context.client(), direct_reads, batches: None, context, handle }
    }

    pub async fn last(&self, subject: &str) -> Result<Option<StreamMessage>, Error> {
        let read = || bounded(async { found(self.handle.get_last_raw_message_by_subject(subject).await) });
        Box::pin(insist(read(), read, |_| true)).await
    }

    /// One direct read for all of them, which the client has no method for.
    pub async fn seems_to_lack(&self, subjects: Vec<String>) -> bool {
        #[derive(Serialize)]
        struct Lookup {
            multi_last: Vec<String>,
            batch: u32,
        }
        let lookup = to_json(&Lookup { multi_last: subjects, batch: 1 });
        let answer = self.client.request(self.direct_reads.clone(), lookup).await;
        answer.is_ok_and(|answer| {
            answer.status == Some(StatusCode::NOT_FOUND)
                && answer.description.as_deref() == Some("No Results")
        })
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
        Box::pin(insist(read(), read, |_| true)).await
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
        let alone = || self.write(subject.clone(), message.clone());
        let first = async {
            match &self.batches {
                Some(batches) => batches.write(subject.clone(), message.clone()).await,
                None => alone().await,
            }
        };
        // Boxed, like the reads, since each future that awaits this would hold it and be copied with it.
        Box::pin(insist(first, alone, Option::is_some)).await
    }

    pub async fn wake(&self, subject: String) {
        self.tell(subject, Bytes::new()).await;
    }

    /// Not stored, and so it can be lost.
    pub async fn tell(&self, subject: String, payload: Bytes) {
        let _ = timeout(POLL, self.client.publish(subject, payload)).await;
    }

    pub async fn subscribe(&self, subject: String) -> Result<Subscriber, Error> {
        bounded(async { self.client.subscribe(subject).await.map_err(Error::unavailable) }).await
    }

    pub async fn listen(&self, subject: String) -> Wakeups {
        Wakeups(timeout(POLL, self.client.subscribe(subject)).await.ok().and_then(Result::ok))
    }
}

/// Tells when something may have changed.
pub struct Wakeups(Option<Subscriber>);

impl Wakeups {
    /// Returns at the next wake-up, or after a short pause in case one was lost.
    pub async fn next(&mut self) {
        let _ = timeout(POLL, self.message()).await;
    }

    pub(crate) async fn message(&mut self) -> Bytes {
        match async { self.0.as_mut()?.next().await }.await {
            Some(message) => message.payload,
            None => std::future::pending().await,
        }
    }
}

pub(crate) async fn bounded<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(SEND_TIMEOUT, work).await.unwrap_or_else(|_| Err(Error::unavailable("timed out")))
}

/// The answer to the first request; or sooner, an answer to a repeat that `settles` the matter.
async fn insist<T, F: Future<Output = Result<T, Error>>>(
    first: impl Future<Output = Result<T, Error>>,
    ask_again: impl Fn() -> F,
    settles: impl Fn(&T) -> bool,
) -> Result<T, Error> {
    let repeats = async {
        let mut due = Instant::now() + ASK_AGAIN;
        loop {
            sleep_until(due).await;
            due = Instant::now() + ASK_AGAIN;
            // Boxed, or every request's future would be twice the size.
            if let Ok(Ok(answer)) = timeout_at(due, Box::pin(ask_again())).await
                && settles(&answer)
            {
                return Ok(answer);
            }
        }
    };
    tokio::select! {
        biased;
        first = first => first,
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
    // Room for a usual record.
    let mut json = Vec::with_capacity(2048);
    serde_json::to_writer(&mut json, value).expect("stored types always serialise");
    json.into()
}

/// Every stored document has a `format`, which is read before anything else is trusted.
pub(crate) fn decode<'a, T: Deserialize<'a>>(
    subject: &str,
    payload: &'a [u8],
    newest: u32,
) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let damaged = |error: &dyn Display| Error::Damaged(format!("{subject} ({error})"));
    let json = str::from_utf8(payload).map_err(|error| damaged(&error))?;
    // It is written first, which saves a pass over the rest.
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

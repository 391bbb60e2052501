//! The few operations that every stream needs, with JetStream's answers mapped once.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use async_nats::{
    Client, StatusCode, Subject, Subscriber,
    jetstream::{
        self, Context, ErrorCode,
        consumer::PullConsumer,
        context::ConsumerInfoErrorKind,
        message::{PublishMessage, StreamMessage},
        response::Response,
        stream::LastRawMessageErrorKind,
    },
};
use bytes::Bytes;
use futures::StreamExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::{Error, batches::Batches, report::Report, room::Room};

/// How long a lost wake-up can go unnoticed.
pub(crate) const POLL: Duration = Duration::from_millis(500);
/// The client's command buffer fills during an outage, and then sending waits without end.
pub(crate) const SEND_TIMEOUT: Duration = Duration::from_secs(5);

/// A request to a leader that has frozen is never answered, and must not wait out its timeout once there is a new one.
const ASK_AGAIN: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Stream {
    pub context: Context,
    pub client: Client,
    pub prefix: &'static str,
    name: Arc<str>,
    /// `None` for the reserve itself.
    pub room: Option<Arc<Room>>,
    /// Whether the latest write got no answer, or an error.
    pub is_failing: Arc<AtomicBool>,
    direct_reads: Subject,
    pub batches: Option<Batches>,
    pub handle: jetstream::stream::Stream<()>,
}

impl Stream {
    pub fn new(
        context: Context,
        prefix: &'static str,
        name: &str,
        handle: jetstream::stream::Stream<()>,
    ) -> Self {
        let direct_reads = format!("$JS.API.DIRECT.GET.{name}").into();
        Self {
            client: context.client(),
            prefix,
            name: name.into(),
            room: None,
            is_failing: Arc::default(),
            direct_reads,
            batches: None,
            context,
            handle,
        }
    }

    pub fn with_batches(self) -> Self {
        Self { batches: Some(Batches::start(self.clone())), ..self }
    }

    pub async fn last(&self, subject: &str) -> Result<Option<StreamMessage>, Error> {
        let read = || bounded(async { found(self.handle.get_last_raw_message_by_subject(subject).await) });
        Box::pin(hedge(read(), read, |_| true)).await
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
        Box::pin(hedge(read(), read, |_| true)).await
    }

    pub async fn purge(&self, subjects: String) -> Result<(), Error> {
        bounded(async { self.handle.purge().filter(subjects).await.map(drop).map_err(Error::unavailable) })
            .await
    }

    /// `None` if there is no such stream. The report counts the messages of each of `subjects`.
    pub async fn report(&self, subjects: Option<&str>) -> Result<Option<Report>, Error> {
        let question = serde_json::json!({"subjects_filter": subjects.unwrap_or_default()});
        let before = Timestamp::now();
        let request = self.context.request(format!("STREAM.INFO.{}", self.name), &question);
        match bounded(async { request.await.map_err(Error::unavailable) }).await? {
            Response::<Report>::Ok(mut report) => {
                report.asked_between = (before, Timestamp::now());
                Ok(Some(report))
            }
            Response::Err { error } if error.error_code() == ErrorCode::STREAM_NOT_FOUND => Ok(None),
            Response::Err { error } => Err(Error::unavailable(error)),
        }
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

/// How many messages one pull may ask for. NATS gives a consumer its `max_request_batch`, and refuses larger pulls.
pub(crate) fn batch_size(consumer: &PullConsumer, wanted: usize) -> usize {
    let limit = usize::try_from(consumer.cached_info().config.max_batch).ok().filter(|limit| *limit > 0);
    wanted.min(limit.unwrap_or(usize::MAX))
}

/// The answer to the first request; or sooner, an answer to a repeat that `settles` the matter.
pub(crate) async fn hedge<T, E, F: Future<Output = Result<T, E>>>(
    first: impl Future<Output = Result<T, E>>,
    ask_again: impl Fn() -> F,
    settles: impl Fn(&T) -> bool,
) -> Result<T, E> {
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
    // The parser's own message can quote the document, and this one goes into logs.
    let damaged = |error: &serde_json::Error| {
        Error::Damaged(format!("{subject} ({:?} error at byte {})", error.classify(), error.column()))
    };
    let json = str::from_utf8(payload).map_err(|error| Error::Damaged(format!("{subject} ({error})")))?;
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

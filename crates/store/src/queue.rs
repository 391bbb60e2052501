//! The work queue. A job holds nothing that its record does not, so losing or repeating one loses nothing.

use std::time::Duration;

use async_nats::jetstream::{
    AckKind, Message,
    consumer::{PullConsumer, pull},
    message::PublishMessage,
};
use futures::{Stream as AsyncStream, StreamExt, TryStreamExt};
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use skillet_engine::{Delivery, InvocationId, Record};
use skillet_skill::Name;
use skillet_telemetry::{adopt, carrier, fail};
use tokio::time::timeout;
use tracing::Span;

use crate::{
    Cause, DeadLetter, Entry, Error, layout,
    spans::message_span,
    stream::{Stream, batch_size, bounded, decode, encode},
};

const FORMAT: u32 = 1;
pub const DEFAULT_ACK_WAIT: Duration = Duration::from_secs(5);
pub const MIN_ACK_WAIT: Duration = Duration::from_secs(2);
/// How often a worker says that it still has a job: several times within the shortest ack wait.
pub const KEEP_ALIVE: Duration = Duration::from_millis(500);
/// Short, since a draining worker sees its last pull to the end.
const PULL_EXPIRY: Duration = Duration::from_secs(1);
/// Past this, storing the arguments twice costs more than reading the record.
const MOST_CARRIED_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub struct Queue {
    pub(crate) stream: Stream,
}

#[derive(Serialize, Deserialize)]
struct StoredJob<R> {
    format: u32,
    invocation: InvocationId,
    dispatch: u32,
    /// A revision and its record, which save the worker a read.
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    entry: Option<(u64, R)>,
}

pub struct Job {
    pub invocation: InvocationId,
    pub delivery: Delivery,
    /// The record as it was when the job was published. It may have changed since.
    pub entry: Option<Entry>,
}

impl Queue {
    pub(crate) fn new(stream: Stream) -> Self {
        Self { stream }
    }

    /// Creates a pool's consumer or sets its ack wait. Routers do this, so that the backlog of a
    /// pool with no workers can be read.
    pub async fn set_up_pool(&self, pool: &Name, ack_wait: Duration) -> Result<(), Error> {
        bounded(async {
            self.stream
                .handle
                .create_consumer(consumer(pool, ack_wait))
                .await
                .map(drop)
                .map_err(Error::unavailable)
        })
        .await
    }

    /// Jobs waiting or running; `None` if the pool is not set up.
    pub async fn backlog(&self, pool: &Name) -> Result<Option<u64>, Error> {
        self.stream.backlog(&layout::pool_consumer(pool)).await
    }

    /// Each pool that is set up, with its jobs, waiting or running.
    pub async fn backlogs(&self) -> Result<Vec<(Name, u64)>, Error> {
        let listing = async {
            self.stream.handle.consumers().try_collect::<Vec<_>>().await.map_err(Error::unavailable)
        };
        let pools = bounded(listing).await?.into_iter().filter_map(|info| {
            Some((layout::pool_of(&info.name)?, info.num_pending + info.num_ack_pending as u64))
        });
        Ok(pools.collect())
    }

    /// When the pool's oldest job was queued.
    pub async fn oldest(&self, pool: &Name) -> Result<Option<Timestamp>, Error> {
        let job = self.stream.next(&format!("{}.{pool}.>", layout::JOBS), 0).await?;
        Ok(job.and_then(|job| Timestamp::from_nanosecond(job.time.unix_timestamp_nanos()).ok()))
    }

    /// Publishes the job of the record's current dispatch, unless it is queued already.
    pub async fn publish(&self, entry: &Entry) -> Result<(), Error> {
        let record = &entry.record;
        let span =
            adopt(span("send", "producer", record), |name| record.call.trace.get(name).map(String::as_str));
        let message =
            carrier(&span).into_iter().fold(job(entry), |message, (name, value)| message.header(name, value));
        let sent = self.stream.replace(subject(record), 0, message).await;
        sent.map(drop).inspect_err(|_| fail(&span, "UNAVAILABLE"))
    }

    /// For a drill.
    pub async fn publish_a_copy(&self, entry: &Entry) -> Result<(), Error> {
        self.stream.write(subject(&entry.record), job(entry)).await.map(drop)
    }

    /// For a drill.
    pub async fn publish_garbled(&self, record: &Record, fault: &str) -> Result<(), Error> {
        let message = PublishMessage::build().payload(format!("garbled by {fault}").into());
        self.stream.write(subject(record), message).await.map(drop)
    }

    pub async fn holds(&self, record: &Record) -> Result<bool, Error> {
        Ok(self.stream.last(&subject(record)).await?.is_some())
    }

    /// Whether the call has a job of any dispatch, waiting or running.
    pub async fn holds_any(&self, pool: &Name, call: &InvocationId) -> Result<bool, Error> {
        Ok(self.stream.last(&format!("{}.{pool}.{call}.*", layout::JOBS)).await?.is_some())
    }

    /// Frees the place of a call that ended without a worker. If this fails, a worker will.
    pub async fn withdraw(&self, record: &Record) {
        if let Ok(Some(job)) = self.stream.last(&subject(record)).await {
            let _ = timeout(KEEP_ALIVE, self.stream.handle.delete_message(job.sequence)).await;
        }
    }

    pub async fn jobs(&self, pool: &Name) -> Result<Jobs, Error> {
        let name = layout::pool_consumer(pool);
        let consumer = self.stream.handle.get_or_create_consumer(&name, consumer(pool, DEFAULT_ACK_WAIT));
        bounded(async { consumer.await.map(Jobs).map_err(Error::unavailable) }).await
    }
}

/// A pool's jobs, shared among its workers.
pub struct Jobs(PullConsumer);

impl Jobs {
    /// Yields up to `most` jobs as they come, and ends within a few seconds. Nothing is fetched
    /// ahead, because the ack wait would run while it sat in a buffer.
    pub async fn pull(
        &self,
        most: usize,
    ) -> Result<impl AsyncStream<Item = Result<JobMessage, Error>> + use<>, Error> {
        // The oldest pull gets the next job. If all were as long, that could be the same worker's nearly every time.
        let expiry = PULL_EXPIRY.mul_f64(0.5 + fastrand::f64() / 2.0);
        let request = self.0.batch().max_messages(batch_size(&self.0, most)).expires(expiry).messages();
        let batch = bounded(async { request.await.map_err(Error::unavailable) }).await?;
        // A server that restarts forgets the pull without a word.
        let forgotten = tokio::time::sleep(expiry + PULL_EXPIRY);
        Ok(batch.take_until(forgotten).map(|message| message.map(JobMessage).map_err(Error::unavailable)))
    }
}

/// A message in a worker's hands. If an answer to the queue is lost, the message comes again.
pub struct JobMessage(Message);

impl JobMessage {
    pub fn job(&self) -> Result<Job, Error> {
        let StoredJob { invocation, dispatch, entry, .. } = read_job(&self.0.subject, &self.0.payload)?;
        let info = self.0.info().map_err(Error::unavailable)?;
        // After an earlier delivery it is likely to be out of date.
        let entry =
            entry.filter(|_| info.delivered == 1).map(|(revision, record)| Entry { record, revision });
        Ok(Job {
            invocation,
            entry,
            delivery: Delivery {
                dispatch,
                message: info.stream_sequence,
                count: info.delivered.unsigned_abs(),
            },
        })
    }

    /// For one attempt at the job's call.
    pub fn span(&self, record: &Record) -> Span {
        let span = span("process", "consumer", record);
        span.record("skillet.attempt", i64::from(record.attempts));
        adopt(span, |name| Some(self.0.headers.as_ref()?.get(name)?.as_str()))
    }

    /// Its subject still tells whose it was.
    pub fn dead_letter(&self, pool: &Name, why: String) -> DeadLetter {
        let invocation = self.0.subject.split('.').find_map(InvocationId::parse);
        let place = self.0.info().map_or(0, |info| info.stream_sequence);
        DeadLetter::new(&place.to_string(), pool.clone(), Cause::Corrupt, why, invocation, &self.0.payload)
    }

    pub async fn keep_alive(&self) {
        self.answer(AckKind::Progress).await;
    }

    pub async fn acknowledge(&self) {
        self.answer(AckKind::Ack).await;
    }

    pub async fn hand_back(&self, delay: Duration) {
        self.answer(AckKind::Nak((!delay.is_zero()).then_some(delay))).await;
    }

    async fn answer(&self, kind: AckKind) {
        let _ = timeout(KEEP_ALIVE, self.0.ack_with(kind)).await;
    }
}

/// Deliveries are unlimited: at a limit JetStream would keep the job and tell nobody. The record
/// counts crashes instead.
fn consumer(pool: &Name, ack_wait: Duration) -> pull::Config {
    pull::Config {
        durable_name: Some(layout::pool_consumer(pool)),
        filter_subject: format!("{}.{pool}.>", layout::JOBS),
        ack_wait,
        max_deliver: -1,
        max_ack_pending: -1,
        max_waiting: 10_000,
        ..pull::Config::default()
    }
}

fn job(Entry { record, revision }: &Entry) -> PublishMessage {
    let is_small_and_new = record.attempts == 0 && record.call.arguments.as_str().len() <= MOST_CARRIED_BYTES;
    let entry = is_small_and_new.then_some((*revision, record));
    encode(&StoredJob {
        format: FORMAT,
        invocation: record.call.id.clone(),
        dispatch: record.dispatch,
        entry,
    })
}

/// A record that this process cannot read is left out, and then the ledger's copy decides.
fn read_job(subject: &str, payload: &[u8]) -> Result<StoredJob<Record>, Error> {
    let is_known = |(_, record): &(u64, Record)| record.format <= skillet_engine::FORMAT;
    match decode::<StoredJob<Record>>(subject, payload, FORMAT) {
        Ok(job) => Ok(StoredJob { entry: job.entry.filter(is_known), ..job }),
        Err(_) => {
            let StoredJob::<IgnoredAny> { format, invocation, dispatch, .. } =
                decode(subject, payload, FORMAT)?;
            Ok(StoredJob { format, invocation, dispatch, entry: None })
        }
    }
}

fn span(operation: &str, kind: &str, Record { call, dispatch, .. }: &Record) -> Span {
    message_span(operation, kind, (layout::JOBS, &call.pin.pool), (&call.id, *dispatch))
}

fn subject(record: &Record) -> String {
    format!("{}.{}.{}.{}", layout::JOBS, record.call.pin.pool, record.call.id, record.dispatch)
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORD: &str = include_str!("../../engine/formats/record-1.json");

    fn job_with(entry: &str) -> StoredJob<Record> {
        let id = InvocationId::of("anonymous", "订单 42");
        let text = format!(r#"{{"format":1,"invocation":"{id}","dispatch":2{entry}}}"#);
        let job = read_job("a job", text.as_bytes()).unwrap();
        assert_eq!((&job.invocation, job.dispatch), (&id, 2));
        job
    }

    #[test]
    fn format_1_is_read_with_or_without_its_record() {
        let carried = job_with(&format!(r#","entry":[7,{RECORD}]"#)).entry;
        assert_eq!(carried, Some((7, serde_json::from_str(RECORD).unwrap())));
        assert_eq!(job_with("").entry, None);
    }

    #[test]
    fn a_record_of_a_newer_format_is_left_to_the_ledger() {
        let mut newer: Record = serde_json::from_str(RECORD).unwrap();
        newer.format += 1;
        for record in [serde_json::to_string(&newer).unwrap(), r#"{"format":9}"#.into()] {
            assert_eq!(job_with(&format!(r#","entry":[7,{record}]"#)).entry, None);
        }
        for job in [r#"{"format":2,"other":1}"#, r#"{"other":1, "format":2}"#] {
            assert!(matches!(read_job("a job", job.as_bytes()), Err(Error::NewerFormat(_))));
        }
    }
}

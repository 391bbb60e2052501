//! The work queue. A job holds nothing that its record does not, so losing or repeating a job loses nothing.

use std::{sync::Arc, time::Duration};

use async_nats::jetstream::{AckKind, consumer::pull, message::PublishMessage};
use futures::{Stream as AsyncStream, TryStreamExt};
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use skillet_engine::{Delivery, InvocationId, Record};
use skillet_skill::Name;
use skillet_telemetry::{SPANS, carrier, record_error, with_remote_parent};
use tokio::time::timeout;
use tracing::{Span, field::Empty, info_span};

use crate::{
    Cause, DeadLetter, Entry, Result,
    backend::{Consumer, Delivered},
    layout::{self, Priority},
    stream::{Stream, call_of, decode, encode, stored_at},
};

const FORMAT: u32 = 1;
pub const DEFAULT_ACK_WAIT: Duration = Duration::from_secs(5);
pub const MIN_ACK_WAIT: Duration = Duration::from_secs(2);
/// How often a worker renews its hold on a job: several times within the shortest ack wait.
pub const KEEP_ALIVE: Duration = Duration::from_millis(500);
/// The longest wait of one pull. It is short, because a draining worker waits for its last pull to end.
const PULL_EXPIRY: Duration = Duration::from_secs(1);
/// With larger arguments, storing them twice costs more than reading the record.
const MAX_CARRIED_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub struct Queue(pub(crate) Stream);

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
    /// Creates a pool's consumer or sets its ack wait. Routers do this, so that the backlog of a
    /// pool with no workers can be read.
    pub async fn set_up_pool(&self, pool: &Name, ack_wait: Duration) -> Result<()> {
        self.0.log.configure_consumer(consumer(pool, ack_wait)).await
    }

    /// The number of jobs that are waiting or running, or `None` if the pool is not set up.
    pub async fn backlog(&self, pool: &Name) -> Result<Option<u64>> {
        self.0.log.backlog(&layout::pool_consumer(pool)).await
    }

    /// Each pool that is set up, with its backlog.
    pub async fn backlogs(&self) -> Result<Vec<(Name, u64)>> {
        let consumers = self.0.log.backlogs().await?.into_iter();
        Ok(consumers.filter_map(|(name, backlog)| Some((layout::pool_of(&name)?, backlog))).collect())
    }

    /// When the pool's oldest job was queued.
    pub async fn oldest(&self, pool: &Name) -> Result<Option<Timestamp>> {
        Ok(self.0.scan(&format!("{pool}.>"), 0, 1).await?.first().map(stored_at))
    }

    /// Publishes the job of the record's current dispatch, unless it is queued already.
    pub async fn publish(&self, entry: &Entry) -> Result<()> {
        let record = &entry.record;
        let trace = |name: &str| record.call.trace.get(name).map(String::as_str);
        let span = with_remote_parent(span("send", record), trace);
        let message =
            carrier(&span).into_iter().fold(job(entry), |message, (name, value)| message.header(name, value));
        let message = message.expected_last_subject_sequence(0);
        let sent = self.0.log.append_hedged(Priority::Progress, self.0.subject(key(record)), message).await;
        sent.map(drop).inspect_err(|_| record_error(&span, "UNAVAILABLE"))
    }

    /// Publishes the job even if it is queued already, for an injected fault.
    pub async fn publish_a_copy(&self, entry: &Entry) -> Result<()> {
        self.0.write(key(&entry.record), job(entry)).await.map(drop)
    }

    /// Publishes a job that no worker can read, for an injected fault.
    pub async fn publish_garbled(&self, record: &Record, fault: &str) -> Result<()> {
        let message = PublishMessage::build().payload(format!("garbled by {fault}").into());
        self.0.write(key(record), message).await.map(drop)
    }

    /// Whether the job of the record's current dispatch is waiting or running.
    pub async fn holds(&self, record: &Record) -> Result<bool> {
        Ok(self.0.find(key(record)).await?.is_some())
    }

    /// Whether the call has a job of any dispatch, waiting or running.
    pub async fn holds_any(&self, pool: &Name, call: &InvocationId) -> Result<bool> {
        Ok(self.0.find(format!("{pool}.{call}.*")).await?.is_some())
    }

    /// Removes the job of a call that ended without a worker. If this fails, a worker will discard the job.
    pub async fn withdraw(&self, record: &Record) {
        if let Ok(Some(job)) = self.0.find(key(record)).await {
            let _ = timeout(KEEP_ALIVE, self.0.log.remove(job.sequence)).await;
        }
    }

    pub async fn jobs(&self, pool: &Name) -> Result<Jobs> {
        self.0.log.consumer(consumer(pool, DEFAULT_ACK_WAIT)).await.map(Jobs)
    }
}

/// A pool's jobs, shared among its workers.
pub struct Jobs(Arc<dyn Consumer>);

impl Jobs {
    /// Yields up to `max` jobs as they come, and ends within a few seconds. Nothing is fetched
    /// ahead, because the ack wait would run while a job sat in a buffer.
    pub async fn pull(&self, max: usize) -> Result<impl AsyncStream<Item = Result<JobMessage>> + use<>> {
        // The oldest pull gets the next job. If all pulls were equally long, one worker could get nearly every job.
        let expiry = PULL_EXPIRY.mul_f64(0.5 + fastrand::f64() / 2.0);
        Ok(self.0.clone().fetch(max, Some(expiry)).await?.map_ok(JobMessage))
    }
}

/// A message that was delivered to a worker. If its acknowledgement is lost, the message is delivered again.
pub struct JobMessage(Delivered);

impl JobMessage {
    pub fn job(&self) -> Result<Job> {
        let Delivered { message, count, .. } = &self.0;
        let StoredJob { invocation, dispatch, entry, .. } = read_job(&message.subject, &message.payload)?;
        // After an earlier delivery, the carried record is likely to be out of date.
        let entry = entry.filter(|_| *count == 1).map(|(revision, record)| Entry { record, revision });
        let delivery = Delivery { dispatch, message: message.sequence, count: *count };
        Ok(Job { invocation, delivery, entry })
    }

    /// The span of one attempt at the job's call.
    pub fn span(&self, record: &Record) -> Span {
        let span = span("process", record);
        span.record("skillet.attempt", i64::from(record.attempts));
        with_remote_parent(span, |name| Some(self.0.message.headers.get(name)?.as_str()))
    }

    /// The dead letter for a message that cannot be read. The message's subject still names its call.
    pub fn dead_letter(&self, pool: &Name, why: &str) -> DeadLetter {
        let message = &self.0.message;
        let origin = message.sequence.to_string();
        let mut letter = DeadLetter::new(&origin, pool, Cause::Corrupt, why, &message.payload);
        letter.invocation = call_of(message);
        letter
    }

    pub async fn keep_alive(&self) {
        self.send(AckKind::Progress).await;
    }

    pub async fn acknowledge(&self) {
        self.send(AckKind::Ack).await;
    }

    pub async fn hand_back(&self, delay: Duration) {
        self.send(AckKind::Nak((!delay.is_zero()).then_some(delay))).await;
    }

    async fn send(&self, kind: AckKind) {
        let _ = timeout(KEEP_ALIVE, self.0.acknowledge(kind)).await;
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
    let is_small_and_new = record.attempts == 0 && record.call.arguments.as_str().len() <= MAX_CARRIED_BYTES;
    // A job can outlive its call, or become a dead letter, so it never carries an end user's token.
    let entry = (is_small_and_new && record.tokens.is_empty()).then_some((*revision, record));
    let invocation = record.call.id.clone();
    encode(&StoredJob { format: FORMAT, invocation, dispatch: record.dispatch, entry })
}

/// A record that this process cannot read is left out, and then the ledger's copy decides.
fn read_job(subject: &str, payload: &[u8]) -> Result<StoredJob<Record>> {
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

fn key(record: &Record) -> String {
    format!("{}.{}.{}", record.call.pin.pool, record.call.id, record.dispatch)
}

fn span(operation: &str, Record { call, dispatch, .. }: &Record) -> Span {
    message_span(operation, layout::JOBS, &call.pin.pool, &call.id, *dispatch)
}

/// The span of a job or of a fast-path call, by OpenTelemetry's conventions for messaging.
pub fn message_span(operation: &str, prefix: &str, pool: &Name, id: &InvocationId, dispatch: u32) -> Span {
    info_span!(
        target: SPANS,
        "job",
        otel.name = format!("{operation} {prefix}.{pool}"),
        otel.kind = if operation == "send" { "producer" } else { "consumer" },
        messaging.system = "nats",
        messaging.operation.name = operation,
        "messaging.operation.type" = operation,
        messaging.destination.name = format!("{prefix}.{pool}"),
        messaging.message.id = format!("{id}.{dispatch}"),
        skillet.invocation_id = %id,
        skillet.attempt = Empty,
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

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
        newer.format = skillet_engine::FORMAT + 1;
        for record in [serde_json::to_string(&newer).unwrap(), r#"{"format":9}"#.into()] {
            assert_eq!(job_with(&format!(r#","entry":[7,{record}]"#)).entry, None);
        }
        for job in [r#"{"format":2,"other":1}"#, r#"{"other":1, "format":2}"#] {
            assert!(matches!(read_job("a job", job.as_bytes()), Err(Error::NewerFormat(_))));
        }
    }
}

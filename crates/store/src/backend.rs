//! The traits that a store runs over: logs of messages, their consumers, and a bus for messages that are not stored.
//!
//! The traits describe the part of NATS that Skillet uses, in the NATS client's own data types. A write's headers
//! carry its compare-and-set condition and its lifetime, and a subject filter may use the wildcards `*` and `>`.

use std::{collections::HashMap, ops::RangeInclusive, pin::Pin, sync::Arc, time::Duration};

use async_nats::{
    Message, Subject,
    jetstream::{
        AckKind,
        consumer::pull,
        message::{PublishMessage, StreamMessage},
    },
};
use async_trait::async_trait;
use bytes::Bytes;
use futures::{Stream, stream::BoxStream};
use jiff::Timestamp;
use skillet_skill::{Effects, Name, Problem};

use crate::{Result, layout::Priority};

/// An opened backend.
pub(crate) struct Backend {
    /// One log for each subject prefix in [`crate::layout::STREAMS`] that holds data.
    pub logs: HashMap<&'static str, Arc<dyn Log>>,
    pub bus: Arc<dyn Bus>,
    pub health: Arc<dyn Health>,
}

/// A new message's sequence number, or `None` if its compare-and-set condition did not hold.
pub(crate) type Appended = Result<Option<u64>>;

/// An ordered log of messages, each with a subject and a sequence number. A read sees every acknowledged write.
#[async_trait]
pub(crate) trait Log: Send + Sync {
    async fn append(&self, priority: Priority, subject: String, message: PublishMessage) -> Appended;

    /// As [`Log::append`], for a message that is safe to send twice because it has a compare-and-set condition. A
    /// repeat can lose to the first copy, so after `None` the caller must read what is stored.
    async fn append_hedged(&self, priority: Priority, subject: String, message: PublishMessage) -> Appended {
        self.append(priority, subject, message).await
    }

    /// The latest message whose subject matches.
    async fn last(&self, subjects: &str) -> Result<Option<StreamMessage>>;

    /// The message of a subject that is never written again. Any replica that has it may answer.
    async fn written_once(&self, subject: &str) -> Result<Option<StreamMessage>> {
        self.last(subject).await
    }

    /// The first message after `position` whose subject matches.
    async fn next(&self, subjects: &str, position: u64) -> Result<Option<StreamMessage>>;

    async fn at(&self, sequence: u64) -> Result<Option<StreamMessage>>;

    /// Whether none of the subjects has a message. Any replica may answer, so a recent write can be missed.
    async fn seems_to_lack(&self, subjects: Vec<String>) -> bool;

    /// Removes the messages whose subject matches, and returns how many there were.
    async fn remove_matching(&self, subjects: String) -> Result<u64>;

    async fn remove(&self, sequence: u64) -> Result<()>;

    async fn state(&self) -> Result<LogState>;

    /// Opens a consumer, and creates it from `config` if it does not exist. A consumer with no durable name is
    /// removed when it is dropped.
    async fn consumer(&self, config: pull::Config) -> Result<Arc<dyn Consumer>>;

    /// Creates a durable consumer, or changes its settings.
    async fn configure_consumer(&self, config: pull::Config) -> Result<()>;

    /// How many messages a durable consumer has yet to acknowledge, or `None` if there is no such consumer.
    async fn backlog(&self, consumer: &str) -> Result<Option<u64>>;

    /// The name and the backlog of every consumer.
    async fn backlogs(&self) -> Result<Vec<(String, u64)>>;
}

pub(crate) struct LogState {
    /// The first and the last sequence number in use.
    pub extent: RangeInclusive<u64>,
    pub messages: u64,
    /// When the log was created, if it has replicas. Only such a log can be read from a deposed leader.
    pub replicated_since: Option<Timestamp>,
}

/// A cursor over a log. It delivers each message again and again until the message is acknowledged.
#[async_trait]
pub(crate) trait Consumer: Send + Sync {
    /// The most messages that one fetch returns.
    fn max_batch(&self) -> usize {
        usize::MAX
    }

    /// Yields up to `max` messages as they become due during `wait`. With no wait, it yields those that are due now.
    async fn fetch(self: Arc<Self>, max: usize, wait: Option<Duration>) -> Result<Deliveries>;

    async fn acknowledge(&self, delivered: &Delivered, kind: AckKind) -> Result<()>;
}

pub(crate) type Deliveries = BoxStream<'static, Result<Delivered>>;

/// A message as a consumer delivers it.
pub(crate) struct Delivered {
    pub message: StreamMessage,
    /// How often the message has been delivered, this time included.
    pub count: u64,
    /// Whether the log holds messages that the consumer has not yet delivered.
    pub has_more: bool,
    /// The subject that takes this delivery's acknowledgements, if the consumer needs one.
    pub reply: Option<Subject>,
    pub consumer: Arc<dyn Consumer>,
}

impl Delivered {
    pub async fn acknowledge(&self, kind: AckKind) -> Result<()> {
        self.consumer.acknowledge(self, kind).await
    }
}

pub(crate) type Subscription = Pin<Box<dyn Stream<Item = Message> + Send + Sync>>;

/// Publish and subscribe. Nothing is stored, so a message can be lost.
#[async_trait]
pub(crate) trait Bus: Send + Sync {
    async fn publish(&self, subject: String, payload: Bytes) -> Result<()>;

    /// Subscribers that name the same queue group share its messages.
    async fn subscribe(&self, subjects: String, queue_group: Option<&str>) -> Result<Subscription>;

    /// Returns the first reply, or `None` if nobody listens. It has no timeout.
    async fn request(&self, subject: String, payload: Bytes) -> Option<Bytes>;

    /// Returns every reply. If nobody listens, the only reply has the status `NO_RESPONDERS`.
    async fn request_many(&self, subject: String, payload: Bytes) -> Result<Subscription>;

    /// Returns once what was published and subscribed so far has taken effect.
    async fn flush(&self) -> Result<()>;

    /// Sends what is still buffered, and disconnects.
    async fn close(&self);
}

/// The state of the backend that no single request shows. The default methods describe a backend that cannot fail.
#[async_trait]
pub trait Health: Send + Sync {
    /// The time by which deadlines are judged.
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    /// Checks that a new call may be stored. After a refusal, nothing has been stored.
    fn admit(&self, _argument_bytes: usize, _effects: Effects) -> Result<(), Problem> {
        Ok(())
    }

    /// Checks this machine's clock against the backend's, because deadlines compare the clocks of several machines.
    fn check_clock(&self) -> Result<()> {
        Ok(())
    }

    /// Logs a warning if a power failure could lose acknowledged writes. A router calls this at its start.
    fn warn_unless_durable(&self) {}

    /// A number that changes whenever the backend may hold other data than before. Positions in logs that were read
    /// under an earlier number cannot be trusted.
    fn epoch(&self) -> u64 {
        0
    }

    /// Checks that the logs that a worker of `pool` needs, or with `None` a router, can be read and written.
    async fn probe(&self, _pool: Option<&Name>) -> Result<()> {
        Ok(())
    }
}

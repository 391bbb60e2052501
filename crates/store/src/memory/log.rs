//! A log in memory, and its consumers.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use async_nats::{
    Message,
    jetstream::{
        AckKind,
        consumer::{AckPolicy, DeliverPolicy, pull},
        message::{PublishMessage, StreamMessage},
        stream::{Config, RetentionPolicy},
    },
};
use async_trait::async_trait;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use super::{bus, messages::Messages};
use crate::{
    Error,
    backend::{Consumer, Delivered, Log, LogState},
    clock::Clock,
    layout::Priority,
};

pub(super) struct MemoryLog {
    shared: Arc<Shared>,
    durable_consumers: Mutex<HashMap<String, MemoryConsumer>>,
    clock: Clock,
}

/// What a log shares with its consumers.
struct Shared {
    config: Config,
    messages: Mutex<Messages>,
    /// Notified when a message is stored or handed back.
    changed: Notify,
}

#[derive(Clone)]
struct MemoryConsumer {
    log: Arc<Shared>,
    cursor: Arc<Mutex<Cursor>>,
}

struct Cursor {
    config: pull::Config,
    /// The sequence number of the last message that was delivered for the first time.
    position: u64,
    /// The delivered messages that are not yet acknowledged, by sequence number.
    unacknowledged: BTreeMap<u64, Redelivery>,
}

struct Redelivery {
    due: Instant,
    deliveries: u64,
}

impl MemoryLog {
    pub fn new(config: Config, clock: Clock) -> Self {
        let shared = Shared { config, messages: Mutex::default(), changed: Notify::new() };
        Self { shared: shared.into(), durable_consumers: Mutex::default(), clock }
    }

    fn open_consumer(&self, mut config: pull::Config) -> MemoryConsumer {
        if config.filter_subject.is_empty() {
            config.filter_subject = ">".into();
        }
        let position = match config.deliver_policy {
            DeliverPolicy::ByStartSequence { start_sequence } => start_sequence.saturating_sub(1),
            DeliverPolicy::ByStartTime { start_time } => {
                let messages = self.shared.messages();
                let earlier = messages.after(">", 0).take_while(|message| message.time < start_time);
                earlier.last().map_or(0, |message| message.sequence)
            }
            _ => 0,
        };
        let name = config.durable_name.clone();
        let cursor = Cursor { config, position, unacknowledged: BTreeMap::new() };
        let consumer = MemoryConsumer { log: self.shared.clone(), cursor: Arc::new(cursor.into()) };
        match name {
            Some(name) => self.durable_consumers.lock().entry(name).or_insert(consumer).clone(),
            None => consumer,
        }
    }
}

impl Shared {
    fn messages(&self) -> MutexGuard<'_, Messages> {
        let mut messages = self.messages.lock();
        messages.remove_expired();
        messages
    }
}

#[async_trait]
impl Log for MemoryLog {
    async fn append(
        &self,
        _: Priority,
        subject: String,
        message: PublishMessage,
    ) -> Result<Option<u64>, Error> {
        let sequence = self.shared.messages().append(&self.shared.config, subject, message, self.clock.now());
        self.shared.changed.notify_waiters();
        Ok(sequence)
    }

    async fn last(&self, subjects: &str) -> Result<Option<StreamMessage>, Error> {
        let messages = self.shared.messages();
        Ok(messages.matching(subjects).max().and_then(|sequence| messages.get(sequence)).cloned())
    }

    async fn next(&self, subjects: &str, position: u64) -> Result<Option<StreamMessage>, Error> {
        Ok(self.shared.messages().after(subjects, position).next().cloned())
    }

    async fn at(&self, sequence: u64) -> Result<Option<StreamMessage>, Error> {
        Ok(self.shared.messages().get(sequence).cloned())
    }

    async fn seems_to_lack(&self, subjects: Vec<String>) -> bool {
        let messages = self.shared.messages();
        subjects.iter().all(|subject| messages.matching(subject).next().is_none())
    }

    async fn remove_matching(&self, subjects: String) -> Result<u64, Error> {
        let mut messages = self.shared.messages();
        let matching: Vec<u64> = messages.matching(&subjects).collect();
        matching.iter().for_each(|sequence| messages.remove(*sequence));
        Ok(matching.len() as u64)
    }

    async fn remove(&self, sequence: u64) -> Result<(), Error> {
        self.shared.messages().remove(sequence);
        Ok(())
    }

    async fn state(&self) -> Result<LogState, Error> {
        let messages = self.shared.messages();
        Ok(LogState {
            extent: messages.first_sequence()..=messages.last_sequence,
            messages: messages.count(),
        })
    }

    async fn replicated_since(&self) -> Result<Option<Timestamp>, Error> {
        Ok(None)
    }

    async fn consumer(&self, config: pull::Config) -> Result<Arc<dyn Consumer>, Error> {
        Ok(Arc::new(self.open_consumer(config)))
    }

    async fn configure_consumer(&self, config: pull::Config) -> Result<(), Error> {
        let ack_wait = config.ack_wait;
        self.open_consumer(config).cursor.lock().config.ack_wait = ack_wait;
        Ok(())
    }

    async fn backlog(&self, consumer: &str) -> Result<Option<u64>, Error> {
        Ok(self.durable_consumers.lock().get(consumer).map(MemoryConsumer::backlog))
    }

    async fn backlogs(&self) -> Result<Vec<(String, u64)>, Error> {
        let consumers = self.durable_consumers.lock();
        Ok(consumers.iter().map(|(name, consumer)| (name.clone(), consumer.backlog())).collect())
    }
}

impl MemoryConsumer {
    /// Locks the messages and the cursor, always in this order, and forgets deliveries of removed messages.
    fn lock(&self) -> (MutexGuard<'_, Messages>, MutexGuard<'_, Cursor>) {
        let messages = self.log.messages();
        let mut cursor = self.cursor.lock();
        cursor.unacknowledged.retain(|sequence, _| messages.get(*sequence).is_some());
        (messages, cursor)
    }

    fn backlog(&self) -> u64 {
        let (messages, cursor) = self.lock();
        (cursor.unacknowledged.len() + messages.after(&cursor.config.filter_subject, cursor.position).count())
            as u64
    }

    /// Delivers the next message that is due. As in JetStream, redeliveries come before new messages.
    fn take(&self) -> Option<Delivered> {
        let (messages, mut cursor) = self.lock();
        let Cursor { config, position, unacknowledged } = &mut *cursor;
        let now = Instant::now();
        let (stored, count) = match unacknowledged.iter().find(|(_, redelivery)| redelivery.due <= now) {
            Some((sequence, redelivery)) => (messages.get(*sequence)?, redelivery.deliveries + 1),
            None => (messages.after(&config.filter_subject, *position).next()?, 1),
        };
        *position = stored.sequence.max(*position);
        if config.ack_policy != AckPolicy::None {
            unacknowledged
                .insert(stored.sequence, Redelivery { due: now + config.ack_wait, deliveries: count });
        }
        let has_more = messages.after(&config.filter_subject, *position).next().is_some();
        Some(Delivered {
            message: Message {
                headers: Some(stored.headers.clone()),
                ..bus::message(&stored.subject, stored.payload.clone())
            },
            sequence: stored.sequence,
            stored_at: Timestamp::from_nanosecond(stored.time.unix_timestamp_nanos()).unwrap_or_default(),
            count,
            has_more,
        })
    }

    async fn take_before(&self, deadline: Instant) -> Option<Delivered> {
        loop {
            let changed = self.log.changed.notified();
            let delivered = self.take();
            if delivered.is_some() || Instant::now() >= deadline {
                return delivered;
            }
            let next_due =
                self.cursor.lock().unacknowledged.values().map(|it| it.due).fold(deadline, Instant::min);
            let _ = timeout_at(next_due, changed).await;
        }
    }
}

#[async_trait]
impl Consumer for MemoryConsumer {
    fn max_batch(&self) -> usize {
        usize::MAX
    }

    async fn fetch(
        &self,
        max: usize,
        wait: Option<Duration>,
    ) -> Result<BoxStream<'static, Result<Delivered, Error>>, Error> {
        let deadline = Instant::now() + wait.unwrap_or_default();
        let deliveries = stream::unfold(self.clone(), move |consumer| async move {
            let delivered = consumer.take_before(deadline).await?;
            Some((Ok(delivered), consumer))
        });
        Ok(deliveries.take(max).boxed())
    }

    async fn acknowledge(&self, delivered: &Delivered, kind: AckKind) -> Result<(), Error> {
        let (mut messages, mut cursor) = self.lock();
        let delay = match kind {
            AckKind::Nak(delay) => delay.unwrap_or_default(),
            AckKind::Progress => cursor.config.ack_wait,
            AckKind::Ack | AckKind::Next | AckKind::Term => {
                cursor.unacknowledged.remove(&delivered.sequence);
                if self.log.config.retention == RetentionPolicy::WorkQueue {
                    messages.remove(delivered.sequence);
                }
                return Ok(());
            }
        };
        if let Some(redelivery) = cursor.unacknowledged.get_mut(&delivered.sequence) {
            redelivery.due = Instant::now() + delay;
        }
        self.log.changed.notify_waiters();
        Ok(())
    }
}

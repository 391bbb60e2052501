//! A log in memory, and its consumers.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use async_nats::jetstream::{
    AckKind,
    consumer::{AckPolicy, DeliverPolicy, pull},
    message::{PublishMessage, StreamMessage},
    stream::{Config, RetentionPolicy},
};
use async_trait::async_trait;
use futures::{StreamExt, stream};
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use super::{clock::Clock, messages::Messages};
use crate::{
    Health, Result,
    backend::{Appended, Consumer, Delivered, Deliveries, Log, LogState},
    layout::Priority,
};

pub(super) struct MemoryLog {
    shared: Arc<Shared>,
    durable_consumers: Mutex<HashMap<String, Arc<MemoryConsumer>>>,
    clock: Clock,
}

/// What a log shares with its consumers.
#[derive(Default)]
struct Shared {
    messages: Mutex<Messages>,
    /// Notified when a message is stored or handed back.
    changed: Notify,
}

struct MemoryConsumer {
    log: Arc<Shared>,
    cursor: Mutex<Cursor>,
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
        let shared = Shared::default();
        shared.messages.lock().config = config;
        Self { shared: shared.into(), durable_consumers: Mutex::default(), clock }
    }

    fn open_consumer(&self, mut config: pull::Config) -> Arc<MemoryConsumer> {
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
        let consumer = Arc::new(MemoryConsumer { log: self.shared.clone(), cursor: cursor.into() });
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
    async fn append(&self, _: Priority, subject: String, message: PublishMessage) -> Appended {
        let sequence = self.shared.messages().append(subject, message, self.clock.now());
        self.shared.changed.notify_waiters();
        Ok(sequence)
    }

    async fn last(&self, subjects: &str) -> Result<Option<StreamMessage>> {
        let messages = self.shared.messages();
        Ok(messages.matching(subjects).max().and_then(|sequence| messages.get(sequence)).cloned())
    }

    async fn next(&self, subjects: &str, position: u64) -> Result<Option<StreamMessage>> {
        Ok(self.shared.messages().after(subjects, position).next().cloned())
    }

    async fn at(&self, sequence: u64) -> Result<Option<StreamMessage>> {
        Ok(self.shared.messages().get(sequence).cloned())
    }

    async fn seems_to_lack(&self, subjects: Vec<String>) -> bool {
        let messages = self.shared.messages();
        subjects.iter().all(|subject| messages.matching(subject).next().is_none())
    }

    async fn remove_matching(&self, subjects: String) -> Result<u64> {
        let mut messages = self.shared.messages();
        let matching: Vec<u64> = messages.matching(&subjects).collect();
        matching.iter().for_each(|sequence| messages.remove(*sequence));
        Ok(matching.len() as u64)
    }

    async fn remove(&self, sequence: u64) -> Result<()> {
        self.shared.messages().remove(sequence);
        Ok(())
    }

    async fn state(&self) -> Result<LogState> {
        Ok(self.shared.messages().state())
    }

    async fn consumer(&self, config: pull::Config) -> Result<Arc<dyn Consumer>> {
        Ok(self.open_consumer(config))
    }

    async fn configure_consumer(&self, config: pull::Config) -> Result<()> {
        let ack_wait = config.ack_wait;
        self.open_consumer(config).cursor.lock().config.ack_wait = ack_wait;
        Ok(())
    }

    async fn backlog(&self, consumer: &str) -> Result<Option<u64>> {
        Ok(self.durable_consumers.lock().get(consumer).map(|consumer| consumer.backlog()))
    }

    async fn backlogs(&self) -> Result<Vec<(String, u64)>> {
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
        let undelivered = messages.after(&cursor.config.filter_subject, cursor.position).count();
        (cursor.unacknowledged.len() + undelivered) as u64
    }

    /// Delivers the next message that is due. As in JetStream, redeliveries come before new messages.
    fn take(self: &Arc<Self>) -> Option<Delivered> {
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
        Some(Delivered { message: stored.clone(), count, has_more, reply: None, consumer: self.clone() })
    }

    async fn take_before(self: &Arc<Self>, deadline: Instant) -> Option<Delivered> {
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
    async fn fetch(self: Arc<Self>, max: usize, wait: Option<Duration>) -> Result<Deliveries> {
        let deadline = Instant::now() + wait.unwrap_or_default();
        let deliveries = stream::unfold(self, move |consumer| async move {
            let delivered = consumer.take_before(deadline).await?;
            Some((Ok(delivered), consumer))
        });
        Ok(deliveries.take(max).boxed())
    }

    async fn acknowledge(&self, delivered: &Delivered, kind: AckKind) -> Result<()> {
        let (mut messages, mut cursor) = self.lock();
        let delay = match kind {
            AckKind::Nak(delay) => delay.unwrap_or_default(),
            AckKind::Progress => cursor.config.ack_wait,
            AckKind::Ack | AckKind::Next | AckKind::Term => {
                cursor.unacknowledged.remove(&delivered.message.sequence);
                if messages.config.retention == RetentionPolicy::WorkQueue {
                    messages.remove(delivered.message.sequence);
                }
                return Ok(());
            }
        };
        if let Some(redelivery) = cursor.unacknowledged.get_mut(&delivered.message.sequence) {
            redelivery.due = Instant::now() + delay;
        }
        self.log.changed.notify_waiters();
        Ok(())
    }
}

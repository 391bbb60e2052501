//! A JetStream stream as a [`Log`]. Its reads are hedged, and its writes keep within the storage budget.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use async_nats::{
    StatusCode,
    jetstream::{
        consumer::{Info, pull},
        context::ConsumerInfoErrorKind,
        message::{PublishMessage, StreamMessage},
    },
};
use async_trait::async_trait;
use futures::TryStreamExt;
use jiff::Timestamp;
use serde_json::json;

use super::{
    batches::Batches,
    budget::StorageBudget,
    consumer::NatsConsumer,
    raw_stream::{RawStream, WriteError, Written, found, request},
    reserve::Part,
    retry::hedge,
};
use crate::{
    Error, Result,
    backend::{Appended, Consumer, Log, LogState},
    layout::{self, Priority},
    stream::to_json,
};

pub(super) struct NatsLog {
    pub stream: RawStream,
    prefix: &'static str,
    budget: Arc<StorageBudget>,
    batches: Option<Batches>,
    /// Whether the latest write failed or timed out.
    is_failing: AtomicBool,
}

impl NatsLog {
    pub fn new(stream: RawStream, prefix: &'static str, budget: Arc<StorageBudget>) -> Self {
        let batches = stream.is_batched.then(|| Batches::start(stream.clone()));
        Self { stream, prefix, budget, batches, is_failing: false.into() }
    }

    /// After a failed write, checks whether the stream takes writes again. A stream whose disk was full goes on
    /// answering reads, but stores nothing until NATS is restarted.
    pub async fn probe_writes(&self) -> Result<()> {
        if !self.is_failing.load(Relaxed) {
            return Ok(());
        }
        let subject = format!("{}._probe", self.prefix);
        let probe = PublishMessage::build().header(layout::FINISHED_HEADER, "true");
        let written = self.append(layout::priority(self.prefix), subject.clone(), probe).await;
        written.map_err(|error| match error {
            Error::Unavailable(cause) => Error::Unavailable(format!(
                "it stores nothing under {} ({cause}). If its disk was full, make room and restart it",
                self.prefix
            )),
            other => other,
        })?;
        self.stream.purge(subject).await.map(drop)
    }

    /// Runs `write`. If NATS is full, releases as much of the reserve as `priority` allows, and writes again.
    async fn within_budget<F: Future<Output = Written>>(
        &self,
        priority: Priority,
        write: impl Fn() -> F,
    ) -> Appended {
        let releasable = if priority == Priority::Ending { 2 } else { 1 };
        let mut parts = [Part::Results, Part::Endings].into_iter().take(releasable);
        loop {
            self.budget.check(priority)?;
            let written = write().await;
            if matches!(written, Err(WriteError::Full))
                && let Some(part) = parts.next()
            {
                Box::pin(self.budget.release(part)).await?;
                continue;
            }
            // A lost race is decided before the disk is touched, and so says nothing about the disk.
            if !matches!(written, Ok(None)) {
                self.is_failing.store(written.is_err(), Relaxed);
            }
            return written.map_err(Into::into);
        }
    }
}

#[async_trait]
impl Log for NatsLog {
    async fn append(&self, priority: Priority, subject: String, message: PublishMessage) -> Appended {
        self.within_budget(priority, || self.stream.send(subject.clone(), message.clone())).await
    }

    async fn append_hedged(&self, priority: Priority, subject: String, message: PublishMessage) -> Appended {
        let alone = || self.stream.send(subject.clone(), message.clone());
        let first = || async {
            match &self.batches {
                Some(batches) => batches.write(subject.clone(), message.clone()).await,
                None => alone().await,
            }
        };
        self.within_budget(priority, || hedge(first(), alone, Option::is_some)).await
    }

    async fn last(&self, subjects: &str) -> Result<Option<StreamMessage>> {
        let read = || found(self.stream.handle.get_last_raw_message_by_subject(subjects));
        hedge(read(), read, |_| true).await
    }

    /// A direct read spares both ends the Base64 of an ordinary one. The leader is asked if a replica lags.
    async fn written_once(&self, subject: &str) -> Result<Option<StreamMessage>> {
        match request(self.stream.handle.direct_get_last_for_subject(subject)).await {
            Ok(message) => Ok(Some(message)),
            Err(_) => self.last(subject).await,
        }
    }

    async fn next(&self, subjects: &str, position: u64) -> Result<Option<StreamMessage>> {
        found(self.stream.handle.get_first_raw_message_by_subject(subjects, position + 1)).await
    }

    async fn at(&self, sequence: u64) -> Result<Option<StreamMessage>> {
        found(self.stream.handle.get_raw_message(sequence)).await
    }

    /// Makes one direct read for all the subjects, which the client has no method for.
    async fn seems_to_lack(&self, subjects: Vec<String>) -> bool {
        let lookup = to_json(&json!({"multi_last": subjects, "batch": 1}));
        let subject = format!("$JS.API.DIRECT.GET.{}", self.stream.name);
        let reply = self.stream.client.request(subject, lookup).await;
        reply.is_ok_and(|reply| {
            reply.status == Some(StatusCode::NOT_FOUND) && reply.description.as_deref() == Some("No Results")
        })
    }

    async fn remove_matching(&self, subjects: String) -> Result<u64> {
        self.stream.purge(subjects).await
    }

    async fn remove(&self, sequence: u64) -> Result<()> {
        request(self.stream.handle.delete_message(sequence)).await.map(drop)
    }

    async fn state(&self) -> Result<LogState> {
        let info = request(self.stream.handle.get_info()).await?;
        let created = Timestamp::from_nanosecond(info.created.unix_timestamp_nanos()).ok();
        Ok(LogState {
            extent: info.state.first_sequence..=info.state.last_sequence,
            messages: info.state.messages,
            replicated_since: created.filter(|_| info.config.num_replicas > 1),
        })
    }

    async fn consumer(&self, config: pull::Config) -> Result<Arc<dyn Consumer>> {
        let handle = &self.stream.handle;
        let consumer = match config.durable_name.clone() {
            Some(name) => request(handle.get_or_create_consumer(&name, config)).await?,
            None => request(handle.create_consumer(config)).await?,
        };
        Ok(Arc::new(NatsConsumer { stream: self.stream.clone(), consumer }))
    }

    async fn configure_consumer(&self, config: pull::Config) -> Result<()> {
        request(self.stream.handle.create_consumer(config)).await.map(drop)
    }

    async fn backlog(&self, consumer: &str) -> Result<Option<u64>> {
        let ask = || async {
            match self.stream.handle.consumer_info(consumer).await {
                Err(error) if error.kind() == ConsumerInfoErrorKind::NotFound => Ok(None),
                other => other.map(|info| Some(backlog(&info))),
            }
        };
        let read = || request(ask());
        hedge(read(), read, |_| true).await
    }

    async fn backlogs(&self) -> Result<Vec<(String, u64)>> {
        let consumers = self.stream.handle.consumers();
        request(consumers.map_ok(|info| (info.name.clone(), backlog(&info))).try_collect()).await
    }
}

fn backlog(consumer: &Info) -> u64 {
    consumer.num_pending + consumer.num_ack_pending as u64
}

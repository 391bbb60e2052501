//! The baseline, or bare loop: the least that a durable call on JetStream must do. That is an acknowledged publish, a
//! pull, two writes to a key-value bucket, a reply and an acknowledgement. Caller and worker are both in this process.

use std::{collections::HashMap, sync::Arc};

use anyhow::Context;
use async_nats::{
    Client, Subscriber,
    jetstream::{
        self, Message,
        consumer::{PullConsumer, pull},
        kv,
        stream::{self, RetentionPolicy},
    },
};
use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::{sync::oneshot, task::JoinSet};

use crate::{
    load::{PAYLOAD_BYTES, SharedTarget, Target, arguments, check},
    nats::Nats,
};

type Waiting = Arc<Mutex<HashMap<String, oneshot::Sender<Bytes>>>>;

struct Bare {
    queue: jetstream::Context,
    waiting: Waiting,
    _tasks: JoinSet<anyhow::Result<()>>,
}

pub async fn start(nats: &Nats) -> anyhow::Result<SharedTarget> {
    let caller = async_nats::connect(&nats.url).await?;
    let worker = async_nats::connect(&nats.url).await?;
    let context = jetstream::new(worker.clone());
    let num_replicas = nats.nodes.len();
    let jobs = stream::Config {
        name: "JOBS".into(),
        subjects: vec!["jobs.>".into()],
        retention: RetentionPolicy::WorkQueue,
        num_replicas,
        ..Default::default()
    };
    let consumer = pull::Config { durable_name: Some("workers".into()), ..Default::default() };
    let consumer = context.create_stream(jobs).await?.create_consumer(consumer).await?;
    let results = kv::Config { bucket: "results".into(), num_replicas, ..Default::default() };
    let mut tasks = JoinSet::new();
    let waiting = Waiting::default();
    tasks.spawn(work(consumer, Arc::new((context.create_key_value(results).await?, worker))));
    tasks.spawn(deliver_replies(caller.subscribe("replies.*").await?, waiting.clone()));
    Ok(Arc::new(Bare { queue: jetstream::new(caller), waiting, _tasks: tasks }))
}

async fn work(consumer: PullConsumer, ends: Arc<(kv::Store, Client)>) -> anyhow::Result<()> {
    let mut jobs = consumer.messages().await?;
    while let Some(job) = jobs.try_next().await? {
        // A job that fails gets no reply, which its caller reports.
        tokio::spawn(finish(job, ends.clone()).inspect_err(|error| eprintln!("{error}")));
    }
    Ok(())
}

async fn finish(job: Message, ends: Arc<(kv::Store, Client)>) -> Result<(), async_nats::Error> {
    let (results, client) = &*ends;
    let id = job.subject.trim_start_matches("jobs.");
    results.put(id, "running".into()).await?;
    results.put(id, job.payload.clone()).await?;
    client.publish(format!("replies.{id}"), job.payload.clone()).await?;
    job.ack().await
}

async fn deliver_replies(mut replies: Subscriber, waiting: Waiting) -> anyhow::Result<()> {
    while let Some(reply) = replies.next().await {
        if let Some(caller) = waiting.lock().remove(reply.subject.trim_start_matches("replies.")) {
            let _ = caller.send(reply.payload);
        }
    }
    Ok(())
}

#[async_trait]
impl Target for Bare {
    async fn call(&self, number: u64) -> anyhow::Result<()> {
        let sent = arguments(number, PAYLOAD_BYTES);
        let (caller, reply) = oneshot::channel();
        self.waiting.lock().insert(number.to_string(), caller);
        self.queue.publish(format!("jobs.{number}"), sent.clone().into()).await?.await?;
        check(&reply.await.context("the bare loop stopped")?, &sent)
    }
}

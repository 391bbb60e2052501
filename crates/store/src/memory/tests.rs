//! The guarantees that routers and workers rely on, checked through the store's public parts.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use skillet_engine::{Phase, Record};
use tokio::time::{Instant, sleep};

use super::bus::matches;
use crate::{Created, DEFAULT_ACK_WAIT, Entry, JobMessage, Store};

/// Stores a queued call.
async fn accept(store: &Store) -> Entry {
    let sample: Record = serde_json::from_str(include_str!("../../../engine/formats/record-1.json")).unwrap();
    let record = Record { phase: Phase::Queued, ..Record::accept(sample.call) };
    let Created::New(entry) = store.ledger.create(record).await.unwrap() else { panic!("the key was taken") };
    entry
}

async fn next_job(store: &Store, entry: &Entry) -> JobMessage {
    let jobs = store.queue.jobs(&entry.record.call.pin.pool).await.unwrap();
    loop {
        if let Some(job) = pin!(jobs.pull(1).await.unwrap()).next().await {
            return job.unwrap();
        }
    }
}

#[test]
fn wildcards_match_whole_tokens() {
    for (filter, expected) in [
        ("a.b.c", true),
        ("a.*.c", true),
        ("a.>", true),
        (">", true),
        ("a.b", false),
        ("a.*", false),
        ("a.b.c.>", false),
    ] {
        assert_eq!(matches(filter, "a.b.c"), expected, "{filter}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_based_on_an_old_revision_is_refused() {
    let store = Store::in_memory();
    let Entry { record, revision } = accept(&store).await;
    assert!(store.ledger.replace(revision, record.clone()).await.unwrap().is_some());
    assert!(store.ledger.replace(revision, record).await.unwrap().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_record_expires_only_once_it_has_finished() {
    let store = Store::in_memory();
    let entry = accept(&store).await;
    let call = entry.record.call.clone();
    let retention = Duration::from_secs(call.retention_seconds);
    sleep(2 * retention).await;
    assert!(store.ledger.get(&call.id).await.unwrap().is_some());

    let signature =
        skillet_engine::Signature { by: "someone".into(), at: store.now(), reason: String::new() };
    store.ledger.update(entry, |record| record.cancel(signature.clone())).await.unwrap();
    sleep(retention - Duration::from_secs(1)).await;
    assert!(store.ledger.get(&call.id).await.unwrap().is_some());
    sleep(Duration::from_secs(1)).await;
    assert!(store.ledger.get(&call.id).await.unwrap().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_job_is_delivered_until_it_is_acknowledged() {
    let store = Store::in_memory();
    let entry = accept(&store).await;
    let pool = &entry.record.call.pin.pool;
    store.queue.publish(&entry).await.unwrap();
    store.queue.publish(&entry).await.unwrap();
    let start = Instant::now();

    let _ignored = next_job(&store, &entry).await;
    assert_eq!(store.queue.backlog(pool).await.unwrap(), Some(1));
    let second = next_job(&store, &entry).await;
    assert_eq!(start.elapsed().as_secs(), DEFAULT_ACK_WAIT.as_secs());

    second.hand_back(Duration::from_secs(60)).await;
    let third = next_job(&store, &entry).await;
    assert_eq!(start.elapsed().as_secs(), DEFAULT_ACK_WAIT.as_secs() + 60);
    assert_eq!(third.job().unwrap().delivery.count, 3);

    third.acknowledge().await;
    assert_eq!(store.queue.backlog(pool).await.unwrap(), Some(0));
    assert!(!store.queue.holds(&entry.record).await.unwrap());
}

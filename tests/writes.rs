//! How many writes a call makes to the ledger. Skipping a write, or batching writes, changes no result.

use futures::future::join_all;

use crate::support::*;

/// Makes one new call, and returns how many times it wrote to the ledger.
async fn writes_of(stack: &Stack, api: &Api, skill: &str, arguments: Value) -> u64 {
    let before = stack.stream("SKILLET_LEDGER").await.state.last_sequence;
    let result = api.invoke(call(skill, &before.to_string(), arguments)).await;
    assert_eq!((result.state(), result.attempts), (State::Succeeded, 1), "{result:?}");
    stack.stream("SKILLET_LEDGER").await.state.last_sequence - before
}

#[tokio::test]
async fn only_a_short_call_of_a_pure_skill_skips_the_write_of_its_lease() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    // On this worker, every run ends before a delayed lease would be stored, however slow the machine is.
    let _worker = stack.worker(&["--allow-http", "http://127.0.0.1:9", "--lease-delay", "1h"]).await;
    let _default_delay = stack.worker(&["--pool", "slow"]).await;
    api.publish_probe("slow", "pool: slow").await;
    api.publish_probe("pure", "").await;
    api.publish_probe("changes", "effects: idempotent").await;
    api.publish_probe("reads", "dependencies: {http: ['http://127.0.0.1:9']}").await;

    assert_eq!(writes_of(&stack, &api, "pure", json!({})).await, 2);
    for skill in ["changes", "reads", "changes", "reads"] {
        assert_eq!(writes_of(&stack, &api, skill, json!({})).await, 3, "{skill}");
    }
    let slow = json!({"action": "sleep_on_first_attempt", "amount": 1500});
    assert_eq!(writes_of(&stack, &api, "slow", slow).await, 3);
}

#[tokio::test]
async fn a_job_with_an_outdated_record_changes_no_result() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let jetstream = stack.jetstream().await;
    let jobs = jetstream.get_stream("SKILLET_JOBS").await.unwrap();
    let mut cancelled = Vec::new();
    for (skill, extra) in [("pure", ""), ("changes", "effects: idempotent")] {
        api.publish_probe(skill, extra).await;
        let id = api.submit(call(skill, skill, "{}")).await.invocation_id;
        let job =
            jobs.get_last_raw_message_by_subject(&format!("skillet.jobs.default.{id}.1")).await.unwrap();
        cancelled.push(api.cancel(skill).await);
        jetstream.publish(job.subject, job.payload).await.unwrap().await.unwrap();
    }

    let worker = stack.worker(&[]).await;
    stack.wait_until_empty("SKILLET_JOBS").await;
    for call in &cancelled {
        assert_eq!((call.state(), &api.result(&call.request_id).await), (State::Cancelled, call));
    }
    assert_eq!(worker.logged(&["attempt started", "skill=changes"]), 0);
}

#[tokio::test]
async fn calls_that_are_stored_together_each_keep_their_own_key_and_result() {
    let stack = Stack::single().await;
    // This router creates the streams, without support for batches.
    let (_plain_router, plain) = stack.router(&[]).await;
    plain.publish_probe("probe", "effects: idempotent").await;
    let (_router, api) = stack.router(&["--group-commit"]).await;
    let numbered = |n: usize| call("probe", &n.to_string(), json!({"n": n}));
    plain.submit(numbered(17)).await;

    // The first burst contains a replay, which makes NATS refuse a whole batch.
    for burst in [0..40, 40..80] {
        let accepted = join_all(burst.clone().map(|n| api.submit(numbered(n)))).await;
        assert!(burst.zip(accepted).all(|(n, call)| call.replayed == (n == 17)));
    }
    let (jobs, mut batched) = (stack.jetstream().await.get_stream("SKILLET_JOBS").await.unwrap(), 0);
    for sequence in 1..=80 {
        let job = jobs.get_raw_message(sequence).await.unwrap();
        batched += usize::from(job.headers.get("Nats-Batch-Id").is_some());
        // A worker's first compare-and-set uses the revision in its job, so that revision must be the stored one.
        let entry = &serde_json::from_slice::<Value>(&job.payload).unwrap()["entry"];
        let ledger = stack.jetstream().await.get_stream("SKILLET_LEDGER").await.unwrap();
        let stored = ledger.get_raw_message(entry[0].as_u64().unwrap()).await.unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&stored.payload).unwrap(), entry[1]);
    }
    assert!(batched > 0, "no write went in a batch");

    let worker = stack.worker(&["--group-commit"]).await;
    for n in 0..80 {
        let result = plain.result(&n.to_string()).await;
        assert_eq!((&result.output()["arguments"]["n"], result.attempts), (&json!(n), 1));
    }
    stack.wait_until_empty("SKILLET_JOBS").await;
    assert_eq!(worker.logged(&["attempt started"]), 80);
}

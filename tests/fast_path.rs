//! The fast path, on which short calls of a pure skill run before they are stored.
//!
//! The tests raise the fast path's time limits, so that which calls take it does not depend on the machine's speed.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::future::join_all;
use rustix::process::Signal;

use crate::{metrics, support::*};

/// With these flags, a router counts every run as short, and waits for the fast path for as long as it takes.
pub const ROUTER: [&str; 4] = ["--fast-path-max-run", "1h", "--fast-path-timeout", "60s"];
/// The flags of a router that gives up on the fast path after a second.
const IMPATIENT_ROUTER: [&str; 4] = ["--fast-path-max-run", "1h", "--fast-path-timeout", "1s"];
pub const WORKER: [&str; 2] = ["--fast-path-timeout", "60s"];
/// After this many short calls in a row, a router sends the next call by the fast path.
const WARM_UP_CALLS: u64 = 16;
const STARTED: &str = "fast-path call started";

pub fn new_call(skill: &str, arguments: impl ToString) -> v1::InvokeRequest {
    static NUMBER: AtomicUsize = AtomicUsize::new(0);
    call(skill, &format!("call-{}", NUMBER.fetch_add(1, Relaxed)), arguments)
}

/// Returns how many records and jobs have ever been written.
pub async fn writes(stack: &Stack) -> [u64; 2] {
    let (ledger, jobs) = tokio::join!(stack.stream("SKILLET_LEDGER"), stack.stream("SKILLET_JOBS"));
    [ledger.state.last_sequence, jobs.state.last_sequence]
}

pub async fn warm_up(api: &Api, skill: &str) {
    for _ in 0..WARM_UP_CALLS {
        api.invoke(new_call(skill, "{}")).await.output();
    }
}

/// Warms `probe` up and calls it. Asserts that the call took the fast path: one write, and no job.
async fn fast_call(stack: &Stack, api: &Api, arguments: Value) -> v1::Invocation {
    warm_up(api, "probe").await;
    let [records, jobs] = writes(stack).await;
    let result = api.invoke(new_call("probe", &arguments)).await;
    assert_eq!(writes(stack).await, [records + 1, jobs], "{result:?}");
    result
}

#[tokio::test]
async fn a_fast_call_is_stored_once_and_a_repeat_does_not_run() {
    let stack = Stack::single().await;
    let ((_router, api), worker) = tokio::join!(stack.router(&ROUTER), stack.worker(&WORKER));
    api.publish_probe("probe", "").await;

    let failing = json!({"action": "panic"});
    for (arguments, state) in [(json!({"n": 1}), State::Succeeded), (failing, State::Failed)] {
        let first = fast_call(&stack, &api, arguments.clone()).await;
        assert_eq!((first.state(), first.attempts, first.replayed), (state, 1, false));
        assert_eq!(api.result(&first.request_id).await, first);
        let again = api.invoke(call("probe", &first.request_id, arguments)).await;
        assert_eq!(again, v1::Invocation { replayed: true, ..first.clone() });
        let other = api.try_invoke(call("probe", &first.request_id, json!({"n": 2}))).await;
        assert_eq!(code(&other.unwrap_err()), "REQUEST_ID_CONFLICT");

        let later = fast_call(&stack, &api, json!({})).await;
        worker.wait_for_log(&[STARTED, &later.invocation_id]).await;
        assert_eq!(worker.logged(&["started", &first.invocation_id]), 1);
    }
}

#[tokio::test]
async fn a_call_that_is_not_pure_or_is_short_of_time_goes_through_the_queue() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&ROUTER).await;
    let worker = stack.worker(&[&WORKER[..], &["--allow-http", "http://127.0.0.1:9"]].concat()).await;
    api.publish_probe("probe", "").await;
    let _scaled = stack.worker(&["--pool", "scaled", "--queue-only"]).await;
    for (skill, extra) in [
        ("changes", "effects: idempotent"),
        ("reads", "dependencies: {http: ['http://127.0.0.1:9']}"),
        ("scaled", "pool: scaled"),
    ] {
        api.publish_probe(skill, extra).await;
        warm_up(&api, skill).await;
        warm_up(&api, skill).await;
    }
    assert_eq!((writes(&stack).await[1], worker.logged(&[STARTED])), (6 * WARM_UP_CALLS, 0));

    let brief = "0.9s".parse().ok();
    for request in [
        v1::InvokeRequest { wait: brief, ..new_call("probe", "{}") },
        v1::InvokeRequest { deadline: brief, ..new_call("probe", "{}") },
    ] {
        fast_call(&stack, &api, json!({})).await;
        let [_, jobs] = writes(&stack).await;
        api.invoke(request).await;
        assert_eq!(writes(&stack).await[1], jobs + 1);
    }
}

#[tokio::test]
async fn bursts_through_two_routers_of_a_cluster_give_each_key_its_own_one_result() {
    let stack = Stack::cluster().await;
    let ((_first, one), (_second, two)) = (stack.router(&ROUTER).await, stack.router(&ROUTER).await);
    let worker = stack.worker(&[&WORKER[..], &["--concurrency", "128"]].concat()).await;
    one.publish_probe("probe", "").await;

    // A batch leaves the fast path if the other router has stored one of its calls. Nothing is stored before a
    // burst's first batch, so at least that batch stays on the fast path.
    for _burst in 0..2 {
        for api in [&one, &two] {
            fast_call(&stack, api, json!({})).await;
        }
        let twice = async |n: usize| {
            let request = new_call("probe", json!({"n": n}));
            let (first, second) = tokio::join!(one.invoke(request.clone()), two.invoke(request));
            assert_eq!(first.output()["arguments"]["n"], n);
            assert_eq!(first.output(), second.output());
            assert_ne!(first.replayed, second.replayed);
            assert_eq!(one.result(&first.request_id).await.output(), first.output());
            worker.logged(&[STARTED, &first.invocation_id]) > 0
        };
        assert!(join_all((0..24).map(twice)).await.contains(&true), "no call took the fast path");
    }
}

#[tokio::test]
async fn a_call_that_the_fast_path_cannot_finish_goes_through_the_queue() {
    let stack = Stack::single().await;
    let ((_router, api), worker) = tokio::join!(stack.router(&ROUTER), stack.worker(&WORKER));
    let (_impatient_router, impatient) = stack.router(&IMPATIENT_ROUTER).await;
    let fallback = "fallback: [{type: retry, max_attempts: 2, backoff_seconds: 0.1}, {type: human}]";
    for api in [&api, &impatient] {
        api.publish_probe("probe", fallback).await;
    }

    for (api, arguments, state, attempts) in [
        (&impatient, json!({"action": "sleep", "amount": 2500}), State::Succeeded, 1),
        (&api, json!({"action": "rows", "amount": 30_000}), State::Succeeded, 1),
        (&api, json!({"action": "fail", "target": "transient", "code": "BUSY"}), State::AwaitingHuman, 2),
    ] {
        warm_up(api, "probe").await;
        let [_, jobs] = writes(&stack).await;
        let request = new_call("probe", arguments);
        api.invoke(v1::InvokeRequest { wait: "3s".parse().ok(), ..request.clone() }).await;
        let result = api.wait_until(&request.request_id, state).await;
        assert_eq!((result.attempts, writes(&stack).await[1]), (attempts, jobs + 1));
        worker.wait_for_log(&[STARTED, &result.invocation_id]).await;
    }
}

#[tokio::test]
async fn a_full_worker_leaves_the_call_to_the_queue() {
    let stack = Stack::single().await;
    let (router, api) = stack.router(&[&ROUTER[..], &metrics::SERVED].concat()).await;
    let _worker = stack.worker(&[&WORKER[..], &["--concurrency", "1"]].concat()).await;
    api.publish_probe("probe", "").await;
    api.publish_probe("slow", "").await;
    warm_up(&api, "probe").await;

    api.submit(call("slow", "slow", json!({"action": "sleep", "amount": 500_000}))).await;
    api.wait_until_running("slow").await;
    assert_stays_queued(&api, "full").await;
    metrics::until_it_shows(&router, r#"skillet_quick_calls_total{offer="declined"}"#, |calls| calls == 1.0)
        .await;
    api.cancel("slow").await;
    api.result("full").await.output();
}

#[tokio::test]
async fn a_frozen_worker_leaves_the_call_to_the_queue_and_its_late_run_changes_nothing() {
    let stack = Stack::single().await;
    let ((_router, api), worker) = tokio::join!(stack.router(&IMPATIENT_ROUTER), stack.worker(&WORKER));
    api.publish_probe("probe", "").await;
    warm_up(&api, "probe").await;

    worker.signal(Signal::STOP);
    assert_stays_queued(&api, "frozen").await;
    let _other = stack.worker(&[]).await;
    let result = api.result("frozen").await;
    worker.signal(Signal::CONT);
    worker.wait_for_log(&[STARTED, &result.invocation_id]).await;
    assert_eq!(api.result("frozen").await.output(), result.output());
}

async fn assert_stays_queued(api: &Api, request_id: &str) {
    let request = v1::InvokeRequest { wait: "3s".parse().ok(), ..call("probe", request_id, "{}") };
    assert_eq!(api.invoke(request).await.state(), State::Queued);
}

#[tokio::test]
async fn a_disabled_skill_does_not_run_on_the_fast_path() {
    let stack = Stack::single().await;
    let ((_router, api), _worker) = tokio::join!(stack.router(&ROUTER), stack.worker(&WORKER));
    api.publish_probe("probe", "").await;
    fast_call(&stack, &api, json!({})).await;

    api.cli(&["disable", "--json", "probe", "--reason", "it leaks"]).json(0);
    let before = writes(&stack).await;
    let refused = api.invoke(new_call("probe", "{}")).await;
    assert_eq!((refused.state(), refused.problem().code.as_str()), (State::Rejected, "SKILL_DISABLED"));
    assert_eq!(writes(&stack).await, before);
}

#[tokio::test]
async fn an_injected_fault_reaches_calls_that_would_take_the_fast_path() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[&ROUTER[..], &["--allow-faults"]].concat()).await;
    let _worker = stack.worker(&WORKER).await;
    api.publish_probe("probe", "").await;
    fast_call(&stack, &api, json!({})).await;

    let rule = v1::FaultRule {
        r#type: v1::FaultType::DuplicateJob.into(),
        skill: "probe".into(),
        ..Default::default()
    };
    let request = v1::InjectFaultRequest { rule: Some(rule), duration: "600s".parse().ok() };
    v1::faults_client::FaultsClient::new(api.connection()).inject_fault(request).await.unwrap();
    let jobs_of_a_warm_up = async || {
        let [_, jobs] = writes(&stack).await;
        warm_up(&api, "probe").await;
        writes(&stack).await[1] - jobs
    };
    until("the router has the fault", async || (jobs_of_a_warm_up().await > WARM_UP_CALLS).then_some(()))
        .await;
    assert_eq!([jobs_of_a_warm_up().await, jobs_of_a_warm_up().await], [2 * WARM_UP_CALLS; 2]);
}

#[tokio::test]
async fn an_open_circuit_closes_although_its_refusals_are_quick() {
    let stack = Stack::single().await;
    // The default timeout applies here. The fast path would cut short the one call that an open circuit lets through.
    let (_router, api) = stack.router(&["--fast-path-max-run", "1h"]).await;
    let _worker = stack.worker(&["--breaker-pause", "3s"]).await;
    api.publish_probe("probe", "").await;
    let failing = json!({"action": "fail", "target": "transient", "code": "BUSY"});
    until("the circuit opens", async || {
        (api.invoke(new_call("probe", &failing)).await.problem().code == "CIRCUIT_OPEN").then_some(())
    })
    .await;
    until("a slow call is let through", async || {
        let result = api.invoke(new_call("probe", json!({"action": "sleep", "amount": 300}))).await;
        (result.state() == State::Succeeded).then_some(())
    })
    .await;
}

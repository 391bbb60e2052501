//! Quick, sealed calls, which run before they are stored.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use futures::future::join_all;
use rustix::process::Signal;

use crate::support::*;

const STARTED: &str = "offered call started";

pub fn new_call(skill: &str, arguments: impl ToString) -> v1::InvokeRequest {
    static NUMBER: AtomicUsize = AtomicUsize::new(0);
    call(skill, &format!("call-{}", NUMBER.fetch_add(1, Relaxed)), arguments)
}

/// How many records and jobs have ever been written.
pub async fn writes(stack: &Stack) -> [u64; 2] {
    let (ledger, jobs) = tokio::join!(stack.stream("SKILLET_LEDGER"), stack.stream("SKILLET_JOBS"));
    [ledger.state.last_sequence, jobs.state.last_sequence]
}

pub async fn make_quick_calls(api: &Api, skill: &str) {
    for _ in 0..20 {
        api.invoke(new_call(skill, "{}")).await.output();
    }
}

/// A call that took one write and no job, and after which the next is offered too. On a busy machine, not every run is quick.
async fn taken(stack: &Stack, api: &Api, arguments: Value) -> v1::Invocation {
    until("an offer is taken", async || {
        make_quick_calls(api, "probe").await;
        let [records, jobs] = writes(stack).await;
        let result = api.invoke(new_call("probe", &arguments)).await;
        let run_time = Duration::try_from(result.usage?.run_time?).unwrap();
        (writes(stack).await == [records + 1, jobs] && run_time.as_millis() < 20).then_some(result)
    })
    .await
}

#[tokio::test]
async fn a_quick_call_is_stored_once_and_a_repeat_does_not_run() {
    let stack = Stack::single().await;
    let ((_router, api), worker) = tokio::join!(stack.router(&[]), stack.worker(&[]));
    api.publish_probe("probe", "").await;

    let failing = json!({"action": "panic"});
    for (arguments, state) in [(json!({"n": 1}), State::Succeeded), (failing, State::Failed)] {
        let first = taken(&stack, &api, arguments.clone()).await;
        assert_eq!((first.state(), first.attempts, first.replayed), (state, 1, false));
        assert_eq!(api.result(&first.request_id).await, first);
        let again = api.invoke(call("probe", &first.request_id, arguments)).await;
        assert_eq!(again, v1::Invocation { replayed: true, ..first.clone() });
        let other = api.try_invoke(call("probe", &first.request_id, json!({"n": 2}))).await;
        assert_eq!(code(&other.unwrap_err()), "REQUEST_ID_CONFLICT");

        let later = taken(&stack, &api, json!({})).await;
        worker.wait_for_log(&[STARTED, &later.invocation_id]).await;
        assert_eq!(worker.logged(&["started", &first.invocation_id]), 1);
    }
}

#[tokio::test]
async fn what_others_can_see_or_is_short_of_time_is_stored_first() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let worker = stack.worker(&["--allow-http", "http://127.0.0.1:9"]).await;
    api.publish_probe("probe", "").await;
    let _scaled = stack.worker(&["--pool", "scaled", "--queue-only"]).await;
    for (skill, extra) in [
        ("changes", "effects: idempotent"),
        ("reads", "dependencies: {http: ['http://127.0.0.1:9']}"),
        ("scaled", "pool: scaled"),
    ] {
        api.publish_probe(skill, extra).await;
        make_quick_calls(&api, skill).await;
        make_quick_calls(&api, skill).await;
    }
    assert_eq!((writes(&stack).await[1], worker.logged(&[STARTED])), (120, 0));

    let brief = "0.9s".parse().ok();
    for request in [
        v1::InvokeRequest { wait: brief, ..new_call("probe", "{}") },
        v1::InvokeRequest { deadline: brief, ..new_call("probe", "{}") },
    ] {
        taken(&stack, &api, json!({})).await;
        let [_, jobs] = writes(&stack).await;
        api.invoke(request).await;
        assert_eq!(writes(&stack).await[1], jobs + 1);
    }
}

#[tokio::test]
async fn bursts_through_two_routers_of_a_cluster_give_each_key_its_own_one_result() {
    let stack = Stack::cluster().await;
    let ((_first, one), (_second, two)) = (stack.router(&[]).await, stack.router(&[]).await);
    let worker = stack.worker(&[]).await;
    one.publish_probe("probe", "").await;

    until("a burst is offered", async || {
        for api in [&one, &two] {
            taken(&stack, api, json!({})).await;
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
        (join_all((0..24).map(twice)).await.iter().filter(|offered| **offered).count() > 1).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_call_that_an_offer_cannot_finish_comes_as_a_job() {
    let stack = Stack::single().await;
    let ((_router, api), worker) = tokio::join!(stack.router(&[]), stack.worker(&[]));
    api.publish_probe(
        "probe",
        "fallback: [{type: retry, max_attempts: 2, backoff_seconds: 0.1}, {type: human}]",
    )
    .await;

    for (arguments, state, attempts) in [
        (json!({"action": "sleep", "amount": 400}), State::Succeeded, 1),
        (json!({"action": "rows", "amount": 30_000}), State::Succeeded, 1),
        (json!({"action": "fail", "target": "transient", "code": "BUSY"}), State::AwaitingHuman, 2),
    ] {
        taken(&stack, &api, json!({})).await;
        let ([_, jobs], request) = (writes(&stack).await, new_call("probe", arguments));
        api.invoke(v1::InvokeRequest { wait: Some("2s".parse().unwrap()), ..request.clone() }).await;
        let result = api.wait_until(&request.request_id, state).await;
        assert_eq!((result.attempts, writes(&stack).await[1]), (attempts, jobs + 1));
        worker.wait_for_log(&[STARTED, &result.invocation_id]).await;
    }
}

#[tokio::test]
async fn a_full_or_frozen_worker_leaves_the_call_to_the_queue() {
    let stack = Stack::single().await;
    let ((_router, api), worker) = tokio::join!(stack.router(&[]), stack.worker(&["--concurrency", "1"]));
    api.publish_probe("probe", "").await;
    api.publish_probe("slow", "").await;
    let queued = async |id: &str| {
        let request = v1::InvokeRequest { wait: Some("1.5s".parse().unwrap()), ..call("probe", id, "{}") };
        assert_eq!(api.invoke(request).await.state(), State::Queued);
    };

    taken(&stack, &api, json!({})).await;
    api.submit(call("slow", "slow", json!({"action": "sleep", "amount": 9000}))).await;
    api.wait_until_running("slow").await;
    queued("full").await;
    api.cancel("slow").await;
    api.result("full").await.output();

    taken(&stack, &api, json!({})).await;
    worker.signal(Signal::STOP);
    queued("frozen").await;
    let _other = stack.worker(&[]).await;
    let result = api.result("frozen").await;
    worker.signal(Signal::CONT);
    worker.wait_for_log(&[STARTED, &result.invocation_id]).await;
    assert_eq!(api.result("frozen").await.output(), result.output());
}

#[tokio::test]
async fn a_quick_skill_that_is_disabled_runs_no_more() {
    let stack = Stack::single().await;
    let ((_router, api), _worker) = tokio::join!(stack.router(&[]), stack.worker(&[]));
    api.publish_probe("probe", "").await;
    taken(&stack, &api, json!({})).await;

    api.cli(&["disable", "--json", "probe", "--reason", "it leaks"]).json(0);
    let before = writes(&stack).await;
    let refused = api.invoke(new_call("probe", "{}")).await;
    assert_eq!((refused.state(), refused.problem().code.as_str()), (State::Rejected, "SKILL_DISABLED"));
    assert_eq!(writes(&stack).await, before);
}

#[tokio::test]
async fn an_injected_fault_reaches_quick_calls() {
    let stack = Stack::single().await;
    let ((_router, api), _worker) = tokio::join!(stack.router(&["--allow-faults"]), stack.worker(&[]));
    api.publish_probe("probe", "").await;
    taken(&stack, &api, json!({})).await;

    let rule = v1::FaultRule {
        r#type: v1::FaultType::DuplicateJob.into(),
        skill: "probe".into(),
        ..Default::default()
    };
    let request = v1::InjectFaultRequest { rule: Some(rule), duration: "600s".parse().ok() };
    v1::faults_client::FaultsClient::new(api.connection()).inject_fault(request).await.unwrap();
    let jobs_of_20_calls = async || {
        let [_, jobs] = writes(&stack).await;
        make_quick_calls(&api, "probe").await;
        writes(&stack).await[1] - jobs
    };
    until("the router has the fault", async || (jobs_of_20_calls().await > 20).then_some(())).await;
    assert_eq!([jobs_of_20_calls().await, jobs_of_20_calls().await], [40, 40]);
}

#[tokio::test]
async fn an_open_circuit_closes_although_its_refusals_are_quick() {
    let stack = Stack::single().await;
    let ((_router, api), _worker) = tokio::join!(stack.router(&[]), stack.worker(&["--breaker-pause", "3s"]));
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

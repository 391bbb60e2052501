//! Admission control, cancellation, deadlines and retention.

use std::time::Duration;

use futures::future::join_all;
use tonic_types::StatusExt;

use crate::support::*;

#[tokio::test]
async fn a_full_queue_refuses_new_calls_and_recovers() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&["--max-queued", "5"]).await;
    api.publish_probe("probe", "").await;
    api.publish_probe("elsewhere", "pool: spare").await;
    let request = |id: &str| v1::InvokeRequest { wait: Some(Default::default()), ..call("probe", id, "{}") };

    let ids: Vec<String> = (0..40).map(|n| n.to_string()).collect();
    let answers = join_all(ids.iter().map(|id| api.try_invoke(request(id)))).await;
    let accepted: Vec<&str> = answers.iter().flatten().map(|answer| answer.request_id.as_str()).collect();
    assert_eq!(accepted.len(), 5);
    for status in answers.iter().filter_map(|answer| answer.as_ref().err()) {
        assert_eq!((status.code(), code(status).as_str()), (tonic::Code::ResourceExhausted, "OVERLOADED"));
        assert!(status.get_details_retry_info().unwrap().retry_delay.is_some());
    }
    assert_eq!(stack.stream("SKILLET_LEDGER").await.state.messages, 5, "a refused call is not stored");

    let duplicate = api.try_invoke(request(accepted[0])).await.unwrap();
    assert_eq!((duplicate.state(), duplicate.replayed), (State::Queued, true));
    assert_eq!(api.submit(call("elsewhere", "other pool", "{}")).await.state(), State::Queued);

    api.cancel(accepted[0]).await;
    until("the cancelled call's place is free", async || api.try_invoke(request("next")).await.ok()).await;
    let _worker = stack.worker(&[]).await;
    for id in accepted[1..].iter().chain(&["next"]) {
        assert_eq!(api.result(id).await.state(), State::Succeeded);
    }
    assert_eq!(api.invoke(call("probe", "after", "{}")).await.state(), State::Succeeded);

    assert_eq!(api.get("other pool", Duration::ZERO).await.unwrap().state(), State::Queued);
    let _spare = stack.worker(&["--pool", "spare"]).await;
    assert_eq!(api.result("other pool").await.state(), State::Succeeded);
}

#[tokio::test]
async fn cancelling_stops_a_call_but_never_changes_a_result() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    api.publish_probe("probe", "limits: {fuel: 9e15}").await;
    let never_run = api.submit(call("probe", "queued", "{}")).await;
    assert_eq!(api.cancel("queued").await.state(), State::Cancelled);

    let worker = stack.worker(&["--concurrency", "1"]).await;
    let spin = call("probe", "running", json!({"action": "spin"}));
    api.submit(spin.clone()).await;
    api.wait_until_running("running").await;
    assert_eq!(api.cancel("running").await.problem().code, "CANCELLED");
    assert_eq!(api.invoke(spin).await.state(), State::Cancelled);

    // The only slot is free again, so the guest was really stopped.
    let finished = api.invoke(call("probe", "finished", "{}")).await;
    assert_eq!(finished.state(), State::Succeeded);
    assert_eq!(api.cancel("finished").await, finished);
    assert_eq!(worker.logged(&["attempt started", &never_run.invocation_id]), 0);
}

#[tokio::test]
async fn a_call_ends_at_its_deadline_whether_queued_or_running() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    api.publish_probe("probe", "").await;
    api.publish_probe("orphan", "pool: nobody").await;
    let _worker = stack.worker(&[]).await;
    api.invoke(call("probe", "warm", "{}")).await;
    let within = |seconds, request| v1::InvokeRequest {
        deadline: Duration::from_secs(seconds).try_into().ok(),
        ..request
    };

    let (queued, running) = tokio::join!(
        api.invoke(within(1, call("orphan", "queued", "{}"))),
        api.invoke(within(3, call("probe", "running", json!({"action": "sleep", "amount": 500_000}))))
    );
    assert_eq!((queued.problem().code.as_str(), queued.attempts), ("DEADLINE_EXCEEDED", 0));
    assert!(queued.problem().fix.contains("workers for pool `nobody`"), "{queued:?}");
    assert_eq!((running.problem().code.as_str(), running.attempts), ("DEADLINE_EXCEEDED", 1));
    stack.wait_until_empty("SKILLET_JOBS").await;
    assert_eq!(
        api.invoke(within(3601, call("probe", "too long", "{}"))).await.problem().code,
        "REQUEST_INVALID"
    );
}

#[tokio::test]
async fn finished_calls_and_their_outputs_expire_but_live_ones_do_not() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&["--retention", "1s"]).await;
    let _worker = stack.worker(&[]).await;
    api.publish_probe("probe", "").await;
    api.publish_probe("writer", "effects: idempotent").await;
    api.publish_probe("orphan", "pool: nobody").await;
    api.submit(call("orphan", "live", "{}")).await;
    let kept = api.invoke(call("writer", "with effects", "{}")).await;

    let large = call("probe", "finished", json!({"action": "rows", "amount": 30_000}));
    assert!(
        api.invoke(v1::InvokeRequest { deadline: Duration::from_secs(6).try_into().ok(), ..large })
            .await
            .shortened
            .is_some()
    );
    assert!(stack.stream("SKILLET_OUTPUTS").await.state.last_sequence > 0);
    let gone = until("the record expires", async || api.get("finished", Duration::ZERO).await.err()).await;
    assert_eq!(code(&gone), "INVOCATION_NOT_FOUND");
    stack.wait_until_empty("SKILLET_OUTPUTS").await;

    assert_eq!(api.get("live", Duration::ZERO).await.unwrap().state(), State::Queued);
    assert_eq!(api.result("with effects").await, kept);
    assert!(!api.invoke(call("probe", "finished", "{}")).await.replayed);
}

#[tokio::test]
async fn a_burst_of_duplicates_needs_only_one_place() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&["--max-queued", "1"]).await;
    api.publish_probe("probe", "").await;
    let request = v1::InvokeRequest { wait: Some(Default::default()), ..call("probe", "burst", "{}") };
    for answer in join_all((0..100).map(|_| api.try_invoke(request.clone()))).await {
        assert_eq!(answer.unwrap().state(), State::Queued);
    }
}

//! When NATS's storage fills, new calls are refused and accepted calls still end.

use std::time::Duration;

use super::{WITH_READINESS, wait_for_readiness};
use crate::support::*;

/// Sends calls with large arguments and small results until one is refused, and returns those that were accepted.
async fn fill(api: &Api) -> Vec<String> {
    let arguments = json!({"action": "rows", "amount": 500, "padding": "p".repeat(200_000)});
    let mut accepted = Vec::new();
    for id in (0..500).map(|n| n.to_string()) {
        let request = v1::InvokeRequest { wait: Some(Default::default()), ..call("probe", &id, &arguments) };
        let answer =
            until("a call is accepted or refused", async || match api.try_invoke(request.clone()).await {
                Err(status) if code(&status) == "UNAVAILABLE" => None,
                answer => Some(answer),
            });
        match answer.await {
            Ok(_) => accepted.push(id),
            Err(status) => {
                assert!(status.message().contains("storage is nearly full"), "{status:?}");
                assert!(api.get(&id, Duration::ZERO).await.is_err(), "a refused call was stored");
                assert!(accepted.len() >= 5, "only {} calls fitted", accepted.len());
                return accepted;
            }
        }
    }
    panic!("storage never filled");
}

async fn accepted_calls_get_their_results(stack: Stack) {
    let (router, api) = stack.router(&WITH_READINESS).await;
    api.publish_probe("probe", "").await;
    let accepted = fill(&api).await;
    let _worker = stack.worker(&[]).await;
    for id in &accepted {
        assert_eq!(api.result(id).await.output()["rows"].as_array().unwrap().len(), 500);
    }

    // Purging the records has the same effect as the end of their retention period.
    stack.jetstream().await.get_stream("SKILLET_LEDGER").await.unwrap().purge().await.unwrap();
    wait_for_readiness(&router, "ready").await;
    let answer =
        until("a call is accepted", async || api.try_invoke(call("probe", "later", "{}")).await.ok());
    assert_eq!(answer.await.state(), State::Succeeded);
}

#[tokio::test]
async fn a_server_that_fills_refuses_new_calls_and_stores_the_results_of_accepted_ones() {
    accepted_calls_get_their_results(Stack::configured(1, "max_file_store: 6MB", "").await).await;
}

#[tokio::test]
async fn a_cluster_that_fills_stores_the_results_of_accepted_calls() {
    accepted_calls_get_their_results(Stack::configured(3, "max_file_store: 6MB", "").await).await;
}

#[tokio::test]
async fn an_account_or_stream_at_its_limit_stores_the_results_of_accepted_calls() {
    for limits in ["max_file: 6MB", "max_file: 20MB, max_bytes_required: true"] {
        let account = format!(
            "accounts {{ shop {{ jetstream {{ {limits} }}, users: [{{user: shop}}] }} }}\nno_auth_user: shop"
        );
        accepted_calls_get_their_results(Stack::configured(1, "", &account).await).await;
    }
}

#[tokio::test]
async fn a_result_may_use_the_padding_that_an_account_near_its_limit_still_holds() {
    let account =
        "accounts { shop { jetstream { max_file: 6000000 }, users: [{user: shop}] } }\nno_auth_user: shop";
    let stack = Stack::configured(1, "", account).await;
    let (router, api) = stack.router(&WITH_READINESS).await;
    api.publish_probe("probe", "").await;
    api.submit(call("probe", "accepted", json!({"action": "rows", "amount": 5}))).await;
    let jetstream = stack.jetstream().await;
    let config = async_nats::jetstream::stream::Config { name: "other".into(), ..Default::default() };
    jetstream.create_stream(config).await.unwrap();
    while jetstream.query_account().await.unwrap().storage < 5_850_000 {
        jetstream.publish("other", vec![0; 50_000].into()).await.unwrap().await.unwrap();
    }
    wait_for_readiness(&router, "full").await;
    let _worker = stack.worker(&[]).await;
    assert_eq!(api.result("accepted").await.state(), State::Succeeded);
}

#[tokio::test]
async fn calls_whose_results_find_no_room_still_end_by_a_cancel_or_their_deadline() {
    let stack = Stack::configured(1, "max_file_store: 5MB", "").await;
    let (router, api) = stack.router(&WITH_READINESS).await;
    api.publish_probe("probe", "").await;
    let large = json!({"action": "rows", "amount": 600_000});
    api.submit(call("probe", "cancelled", &large)).await;
    let _worker = stack.worker(&[]).await;
    wait_for_readiness(&router, "full").await;
    assert_eq!(api.cancel("cancelled").await.state(), State::Cancelled);
    let refusal = api.try_invoke(call("probe", "new", "{}")).await.unwrap_err();
    assert_eq!(code(&refusal), "OVERLOADED");
    let replay = api.invoke(call("probe", "cancelled", &large)).await;
    assert_eq!((replay.state(), replay.replayed), (State::Cancelled, true));

    // In this second case, another application's data fills the storage.
    let stack = Stack::configured(1, "max_file_store: 5MB", "").await;
    let (_router, api) = stack.router(&[]).await;
    api.publish_probe("probe", "").await;
    let deadline = Duration::from_secs(5).try_into().ok();
    api.submit(v1::InvokeRequest { deadline, ..call("probe", "late", "{}") }).await;
    let jetstream = stack.jetstream().await;
    let config = async_nats::jetstream::stream::Config { name: "other".into(), ..Default::default() };
    jetstream.create_stream(config).await.unwrap();
    while jetstream.publish("other", vec![0; 500_000].into()).await.unwrap().await.is_ok() {}
    assert_eq!(api.result("late").await.problem().code, "DEADLINE_EXCEEDED");
}

#[tokio::test]
async fn a_ledger_that_answers_reads_but_stores_nothing_is_not_ready() {
    let stack = Stack::single().await;
    let (router, api) = stack.router(&WITH_READINESS).await;
    api.publish_probe("probe", "").await;
    let (jetstream, whole) = (stack.jetstream().await, stack.stream("SKILLET_LEDGER").await.config);
    let refusing = async_nats::jetstream::stream::Config { max_message_size: 1, ..whole.clone() };
    jetstream.update_stream(refusing).await.unwrap();
    assert_eq!(code(&api.try_invoke(call("probe", "", "{}")).await.unwrap_err()), "UNAVAILABLE");
    wait_for_readiness(&router, "stores nothing").await;
    jetstream.update_stream(whole).await.unwrap();
    wait_for_readiness(&router, "ready").await;
}

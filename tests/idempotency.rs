//! One request id has one result. The checks run on a single NATS server and on a cluster, where reads and races
//! behave differently.

use std::collections::HashSet;

use futures::future::join_all;

use crate::support::*;

#[tokio::test]
async fn one_key_has_one_result_on_one_server() {
    one_key_has_one_result(Stack::single().await, 1).await;
}

#[tokio::test]
async fn one_key_has_one_result_on_three_replicas() {
    one_key_has_one_result(Stack::cluster().await, 3).await;
}

async fn one_key_has_one_result(stack: Stack, replicas: usize) {
    let ((_first, a), (_second, b)) = tokio::join!(stack.router(&[]), stack.router(&[]));
    let workers = [stack.worker(&[]).await, stack.worker(&[]).await];
    for stream in
        ["SKILLET_LEDGER", "SKILLET_JOBS", "SKILLET_REGISTRY", "SKILLET_PACKAGES", "SKILLET_OUTPUTS"]
    {
        assert_eq!(stack.stream(stream).await.config.num_replicas, replicas, "{stream}");
    }
    a.publish_probe("probe", "input_schema: {amount: {type: integer}}").await;
    a.publish_probe("other", "").await;
    let routers = [a, b];

    concurrent_duplicates_run_once(&routers, &workers).await;
    another_request_conflicts_and_another_spelling_replays(&routers).await;
    racing_requests_have_one_winner(&routers).await;
    a_result_is_read_back_at_once(&routers).await;
    failures_replay_and_rejections_store_nothing(&routers[0]).await;
    any_text_is_a_key_of_its_own(&routers[0]).await;
    stack.wait_until_empty("SKILLET_JOBS").await;
}

async fn concurrent_duplicates_run_once(routers: &[Api; 2], workers: &[Process; 2]) {
    for round in 0..3 {
        let request =
            call("probe", &format!("storm-{round}"), json!({"action": "sleep", "amount": 100 * round}));
        // The requests are not retried, so that the test would notice a lost race that was returned as an error.
        let answers = join_all((0..200).map(|n| routers[n % 2].try_invoke(request.clone()))).await;
        let answers: Vec<_> = answers.into_iter().map(Result::unwrap).collect();
        let results: HashSet<_> = answers
            .iter()
            .map(|answer| (answer.output().to_string(), answer.finished_at, answer.attempts))
            .collect();
        assert_eq!((results.len(), answers[0].attempts), (1, 1));
        assert_eq!(answers.iter().filter(|answer| !answer.replayed).count(), 1);
        assert_eq!(
            workers
                .iter()
                .map(|worker| worker.logged(&["attempt started", &answers[0].invocation_id]))
                .sum::<usize>(),
            1
        );
    }
}

async fn another_request_conflicts_and_another_spelling_replays([a, b]: &[Api; 2]) {
    let first = a
        .invoke(call("probe", "order", r#"{"price":19.90,"to":{"city":"上海","id":9007199254740993}}"#))
        .await;
    assert!(
        first.output_json.contains(r#"{"price":19.90,"to":{"city":"上海","id":9007199254740993}}"#),
        "{first:?}"
    );
    let respelt = r#"{ "to": {"id": 9007199254740993, "city": "\u4e0a\u6d77"},  "price": 19.90 }"#;
    assert_eq!(b.invoke(call("probe", "order", respelt)).await, v1::Invocation { replayed: true, ..first });

    // The last three requests are invalid anyway, but the conflict with the existing id must take precedence.
    for (skill, arguments) in [
        ("probe", r#"{"price":20}"#),
        ("other", respelt),
        ("missing", respelt),
        ("probe", r#"{"amount":"x"}"#),
        ("probe", "{"),
    ] {
        let status = b.try_invoke(call(skill, "order", arguments)).await.unwrap_err();
        assert_eq!(
            (status.code(), code(&status).as_str()),
            (tonic::Code::AlreadyExists, "REQUEST_ID_CONFLICT")
        );
    }
}

async fn racing_requests_have_one_winner(routers: &[Api; 2]) {
    for round in 0..10 {
        let id = format!("race-{round}");
        let answers =
            join_all((0..10).map(|n| routers[n % 2].try_invoke(call("probe", &id, json!({"n": n}))))).await;
        let winners: Vec<_> =
            answers.iter().enumerate().filter_map(|(n, answer)| Some((n, answer.as_ref().ok()?))).collect();
        let [(n, winner)] = winners[..] else { panic!("{answers:?}") };
        assert_eq!(winner.output()["arguments"], json!({"n": n}));
        assert!(
            answers
                .iter()
                .filter_map(|answer| answer.as_ref().err())
                .all(|status| code(status) == "REQUEST_ID_CONFLICT")
        );
    }
}

/// If reads went to a lagging replica, a few of these would miss the result.
async fn a_result_is_read_back_at_once([a, b]: &[Api; 2]) {
    for n in 0..100 {
        let id = format!("read-{n}");
        let answer = a.invoke(call("probe", &id, "{}")).await;
        assert_eq!(b.get(&id, Default::default()).await.unwrap(), answer);
    }
}

async fn failures_replay_and_rejections_store_nothing(api: &Api) {
    let request = call("probe", "crash", json!({"action": "panic"}));
    let failed = api.invoke(request.clone()).await;
    assert_eq!(failed.problem().code, "SKILL_CRASHED");
    assert_eq!(api.invoke(request).await, v1::Invocation { replayed: true, ..failed });

    let rejected = api.invoke(call("probe", "mend", json!({"amount": "many"}))).await;
    assert_eq!((rejected.state(), rejected.problem().retry()), (State::Rejected, v1::Retry::SameId));
    let mended = api.invoke(call("probe", "mend", json!({"amount": 2}))).await;
    assert_eq!((mended.state(), mended.replayed), (State::Succeeded, false));
}

async fn any_text_is_a_key_of_its_own(api: &Api) {
    let longest = "x".repeat(256);
    for id in ["a b", "a\nb", "a\r\nb", "a.b", "a.*", ">", "订单/42@1+2", " ", "A B", &longest] {
        let answer = api.invoke(call("probe", id, "{}")).await;
        assert_eq!(
            (answer.state(), answer.replayed, answer.request_id.as_str()),
            (State::Succeeded, false, id)
        );
    }
    assert_eq!(
        api.invoke(call("probe", &format!("{longest}x"), "{}")).await.problem().code,
        "REQUEST_TOO_LARGE"
    );
    let unnamed = [api.invoke(call("probe", "", "{}")).await, api.invoke(call("probe", "", "{}")).await];
    assert_ne!(unnamed[0].output(), unnamed[1].output());
    assert_eq!(api.result(&unnamed[0].request_id).await, unnamed[0]);
}

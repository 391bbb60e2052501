//! A call with effects has an idempotency key, and an irreversible one is sent at most once.

use super::*;

#[tokio::test]
async fn a_worker_killed_during_a_write_leaves_one_call_one_ticket_and_no_process() {
    for mode in ["stdio", "json"] {
        let tools = Tools::new(mode).await;
        let Deployed { api, worker, stack, .. } = &mut tools.deploy().await;
        let write = asks("write", "hang");
        api.submit(write.clone()).await;
        tools.wait_for_call("hang").await;
        // Stopping everything that is named `skillet` also signals the server's supervisor.
        for start in tools.received("start").iter().filter(|_| mode == "stdio") {
            let supervisor = Pid::from_raw(start["parent"].as_i64().unwrap() as i32).unwrap();
            rustix::process::kill_process(supervisor, rustix::process::Signal::TERM).unwrap();
        }
        worker.kill();
        tools.wait_until_none_runs().await;
        let _other = stack.worker(&tools.grant()).await;
        assert_eq!(
            api.wait_until(&write.request_id, State::AwaitingHuman).await.problem().code,
            "OUTCOME_UNKNOWN"
        );
        assert!(api.submit(write.clone()).await.replayed);
        assert_eq!(
            lines(&api.cli(&["tickets", "--json"]).json(0)["tickets"], &["request_id"]),
            [write.request_id.as_str()]
        );
        assert_eq!(tools.received("tools/call").len(), 1, "{mode}");
        let key = line(&tools.received("tools/call")[0]["params"]["_meta"], &["skillet/idempotencyKey"]);
        let ticket = api.cli(&["tickets", "show", &write.request_id, "--json"]).json(0);
        assert_eq!(
            lines(&ticket["requests"], &["server", "tool", "body", "idempotency_key"]),
            [format!(r#"my-tools | do | {{"what":"hang"}} | {key}"#)]
        );
    }
}

#[tokio::test]
async fn a_write_goes_to_a_person_unless_it_was_plainly_refused() {
    let tools = Tools::new("json").await;
    let Deployed { api, .. } = &tools.deploy().await;
    for (what, code, words) in [
        ("refuse", "TOOL_ERROR", "The tool `do` failed: No such order."),
        ("422", "UPSTREAM_REJECTED", "Bearer"),
        ("429", "SKILL_UNAVAILABLE", "a wait of 600 s"),
        ("crash", "OUTCOME_UNKNOWN", "Something broke"),
        ("504", "OUTCOME_UNKNOWN", "504"),
        ("drop", "OUTCOME_UNKNOWN", "no response"),
    ] {
        let state = if code == "OUTCOME_UNKNOWN" { State::AwaitingHuman } else { State::Failed };
        let call = api.submit(asks("write", what)).await;
        let words = words.replace("Bearer", "[secret Authorization]");
        assert_failed(&api.wait_until(&call.request_id, state).await, code, &words);
        assert_eq!(tools.calls_to(what).len(), 1, "{what}");
    }
}

#[tokio::test]
async fn only_a_call_with_effects_has_a_key_and_a_retry_has_the_same() {
    for mode in ["stdio", "json"] {
        let tools = Tools::new(mode).await;
        let retry = "timeout_seconds: 60\neffects: idempotent\nfallback: [{type: retry, max_attempts: 2, backoff_seconds: 0.01}]";
        SkillDir::with(&[("put", &calls_do(retry, ""))]).run(
            1,
            "put",
            json!({"what": "crash"}),
            &tools.grant(),
        );
        tools.run(0, "read", "");
        let calls = tools.received("tools/call");
        let keys =
            Vec::from_iter(calls.iter().map(|call| &call["params"]["_meta"]["skillet/idempotencyKey"]));
        assert!(
            matches!(keys[..], [first, again, Value::Null] if first.is_string() && first == again),
            "{keys:?}"
        );
        if mode == "json" {
            assert_eq!(Vec::from_iter(calls.iter().map(|call| &call["headers"]["idempotency-key"])), keys);
        }
    }
}

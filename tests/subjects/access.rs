//! Who may read, replay, confirm and cancel a call that has a subject.

use v1::{cancel_request, confirm_request, get_invocation_request, read_output_request};

use super::*;

const AGENT: &[(&str, &str)] = &[("bot", "roles: [agent]")];

/// Tries every operation on a call, by either of its ids, and returns the problems.
async fn refusals(client: &Client, call: &v1::Invocation) -> Vec<skillet_skill::Problem> {
    let (id, request_id) = (|| call.invocation_id.clone(), || call.request_id.clone());
    let get = |id| v1::GetInvocationRequest { id: Some(id), ..Default::default() };
    let output = || read_output_request::Id::InvocationId(id());
    let confirm =
        v1::ConfirmRequest { id: Some(confirm_request::Id::InvocationId(id())), ..Default::default() };
    let cancel =
        v1::CancelRequest { id: Some(cancel_request::Id::RequestId(request_id())), ..Default::default() };
    vec![
        client.send(get(get_invocation_request::Id::InvocationId(id()))).await.unwrap_err(),
        client.send(get(get_invocation_request::Id::RequestId(request_id()))).await.unwrap_err(),
        client.send(v1::ReadOutputRequest { id: Some(output()), ..Default::default() }).await.unwrap_err(),
        client.select_output(output(), "$", 0, 0).await.unwrap_err(),
        client.send(confirm).await.unwrap_err(),
        client.send(cancel).await.unwrap_err(),
        client.send(v1::DeclineRequest { invocation_id: id(), ..Default::default() }).await.unwrap_err(),
    ]
}

#[tokio::test]
async fn to_every_other_subject_a_call_is_like_one_that_never_existed() {
    let secured = SecuredStack::start(AGENT, &[]).await;
    let (bot, ops) = (secured.of("bot"), secured.of("ops"));
    let _worker = secured.stack.worker(&[]).await;
    ops.publish_probe("refund", "").await;
    ops.publish_probe("asks", "confirm: caller").await;
    let done = bot.invoke(of(DANA, call("refund", "done", "{}"))).await;
    let waiting = bot.submit(of(DANA, call("asks", "waiting", "{}"))).await;
    let shared = bot.invoke(call("refund", "shared", "{}")).await;
    let absent = v1::Invocation {
        invocation_id: format!("inv_{}", "0".repeat(32)),
        request_id: "absent".into(),
        ..Default::default()
    };

    for (api, subject, hidden) in [
        (&bot, Some(ODD), &[&done, &waiting, &shared][..]),
        (&bot, Some("Dana"), &[&done]),
        (&bot, None, &[&done, &waiting]),
        // With a subject, an operator is that end user of its own, and nothing more.
        (&ops, Some(DANA), &[&done, &waiting, &shared]),
    ] {
        let client = client(api, subject);
        let expected = refusals(&client, &absent).await;
        assert!(
            expected.iter().all(|problem| problem.code.as_str() == "INVOCATION_NOT_FOUND"),
            "{expected:?}"
        );
        for call in hidden {
            assert_eq!(refusals(&client, call).await, expected, "{subject:?} and {}", call.request_id);
        }
    }

    let mut conflicts = Vec::new();
    for request in [
        of(ODD, call("refund", "done", "{}")),
        of(ODD, call("asks", "done", r#"{"other": 1}"#)),
        of(ODD, call("no_such_skill", "waiting", "{}")),
        of(ODD, call("refund", "shared", "{}")),
        call("refund", "done", "{}"),
    ] {
        conflicts.push(bot.connection().send(request).await.unwrap_err().to_string());
    }
    conflicts.dedup();
    assert!(conflicts.len() == 1 && conflicts[0].starts_with("REQUEST_ID_CONFLICT"), "{conflicts:?}");

    let again = bot.invoke(of(DANA, call("refund", "done", "{}"))).await;
    assert_eq!((again.replayed, again.output(), &*again.subject), (true, done.output(), DANA));
    assert_eq!(cli(&ops, "", &["get", &done.invocation_id]).json(0)["subject"], DANA);
    assert_eq!(cli(&bot, DANA, &["get", "waiting"]).json(3)["state"], "needs_confirmation");

    let listed = |api, subject| {
        lines(&cli(api, subject, &["invocations"]).json(0)["invocations"], &["request_id", "subject"])
    };
    assert_eq!(listed(&bot, ""), ["shared | null"]);
    assert_eq!(listed(&bot, ODD), [""; 0]);
    assert_eq!(listed(&bot, DANA), ["waiting | dana", "done | dana"]);
    assert_eq!(listed(&ops, DANA), listed(&bot, DANA));
    assert_eq!(listed(&ops, "").len(), 3);
    let as_dana = client(&ops, Some(DANA)).send(v1::ListInvocationsRequest::default()).await.unwrap();
    assert_eq!(as_dana.invocations, []);
}

#[tokio::test]
async fn only_the_end_user_agrees_for_the_caller_and_no_end_user_is_staff() {
    let hook = Upstream::start(|_, _| Reply::Status(200));
    let stack = Stack::single().await;
    let (_router, api) =
        stack.router(&["--webhook", &hook.at("/hook"), "--webhook-secret", "c2lnbmluZw=="]).await;
    let _worker = stack.worker(&[]).await;
    api.publish_probe("asks", "confirm: caller").await;
    api.publish_probe("large", "confirm: operator").await;
    api.publish_probe("escalates", "fallback: [{type: human}]").await;

    api.submit(of(ODD, call("escalates", "ticket", json!({"action": "panic"})))).await;
    hook.wait_for("/hook", 1).await;
    let announced: Value = serde_json::from_str(&hook.received("/hook")[0].body).unwrap();
    assert_eq!(announced["data"]["subject"], ODD);
    assert_eq!(cli(&api, "", &["tickets", "show", "ticket"]).json(0)["subject"], ODD);
    assert_eq!(cli(&api, "", &["tickets"]).json(0)["tickets"][0]["subject"], ODD);

    let asked = api.cli(&["invoke", "asks", "--request-id", "asks", "--subject", "o'hara"]).stdout;
    assert!(asked.contains(r"--subject='o'\''hara'"), "{asked}");
    assert_problem(&cli(&api, "", &["confirm", "asks"]).json(1), "PERMISSION_DENIED", "the call's subject");
    assert_eq!(cli(&api, "o'hara", &["confirm", "asks"]).json(0)["state"], "succeeded");

    api.submit(of(DANA, call("large", "large", "{}"))).await;
    assert_problem(&cli(&api, DANA, &["confirm", "large"]).json(1), "PERMISSION_DENIED", "never as staff");
    assert_eq!(cli(&api, "", &["confirm", "large"]).json(0)["state"], "succeeded");

    for (id, subject) in [("by its user", DANA), ("by staff", "")] {
        api.submit(of(DANA, call("asks", id, "{}"))).await;
        assert_eq!(cli(&api, subject, &["cancel", id]).json(0)["state"], "cancelled");
    }
}

#[tokio::test]
async fn a_blank_or_oversized_subject_is_an_error_and_never_counts_as_none() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    api.publish_probe("asks", "confirm: caller").await;
    api.submit(of(&"长".repeat(85), call("asks", "longest", "{}"))).await;
    for (subject, code) in
        [("", "REQUEST_INVALID"), (" \n", "REQUEST_INVALID"), (&"长".repeat(86), "REQUEST_TOO_LARGE")]
    {
        let refused = api.invoke(of(subject, call("asks", "new", "{}"))).await;
        assert_eq!((refused.state(), &*refused.problem().code), (State::Rejected, code));
        assert_eq!(client(&api, Some(subject)).find_call("longest").await.unwrap_err().code.as_str(), code);
        api.cli(&["get", "longest", "--subject", subject, "--json"]).json(2);
    }
}

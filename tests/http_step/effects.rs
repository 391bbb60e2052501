//! Writes are retried under one idempotency key, or else sent at most once.

use super::*;

#[test]
fn a_retried_write_has_the_same_key_and_heeds_retry_after() {
    let retry = "effects: idempotent\nfallback: [{type: retry, backoff_seconds: 0.01}]";
    let api = Wrapped::new(retry, "method: PUT, url: 'URL/', json: {}");
    api.server.respond_with(|_, earlier| if earlier == 0 { Reply::Status(503) } else { Reply::Status(204) });
    api.run(0, json!({}));
    api.run(0, json!({}));
    let keys =
        Vec::from_iter(api.server.received("/").iter().map(|sent| sent.header("idempotency-key").to_owned()));
    assert!(keys.len() == 3 && !keys[0].is_empty() && keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");

    api.server.respond_with(|_, _| Reply::RetryAfter("600".into()));
    assert_problem(&api.run(1, json!({})), "SKILL_UNAVAILABLE", "a wait of 600 s");
    assert_eq!(api.server.received("/").len(), 4);
}

#[tokio::test]
async fn a_write_whose_outcome_is_unknown_is_sent_once_and_opens_one_ticket() {
    let Wrapped { server, folder } =
        Wrapped::new("effects: irreversible", "method: POST, url: 'URL/{{ input.answer }}'");
    server.respond_with(|received, _| received.path[1..].parse().map_or(Reply::Silence, Reply::Status));
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let mut worker = stack.worker(&server.grant()).await;
    api.publish_dir(&folder);

    let pay = |answer: &str| call("api", answer, json!({"answer": answer}));
    for refused in ["422", "429"] {
        assert_eq!(api.invoke(pay(refused)).await.state(), State::Failed);
    }
    api.submit(pay("504")).await;
    api.wait_until("504", State::AwaitingHuman).await;
    api.submit(pay("never")).await;
    server.wait_for("/never", 1).await;
    worker.kill();
    let _other = stack.worker(&server.grant()).await;
    assert_eq!(api.wait_until("never", State::AwaitingHuman).await.problem().code, "OUTCOME_UNKNOWN");

    assert!(api.submit(pay("never")).await.replayed);
    let tickets = api.cli(&["tickets", "--json"]).json(0);
    assert_eq!(lines(&tickets["tickets"], &["request_id"]), ["504", "never"]);
    let received = server.received("/");
    assert_eq!(
        Vec::from_iter(received.iter().map(|sent| sent.path.as_str())),
        ["/422", "/429", "/504", "/never"]
    );
}

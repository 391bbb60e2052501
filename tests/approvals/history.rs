//! What people did to a call is only ever added to.

use super::*;

#[tokio::test]
async fn no_entry_of_a_calls_history_is_dropped_or_changed() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&[]).await;
    api.publish_probe("odd", "confirm: caller").await;
    api.submit(call("odd", "it", json!({"action": "fail", "target": "needs_human"}))).await;
    cli_json(&api, 0, &["confirm", "it", "--reason", "Go on.", "--no-wait"]);
    let mut expected = vec!["confirm | Go on.".to_owned()];
    for round in 0..22 {
        let ticket = api.wait_until("it", State::AwaitingHuman).await.ticket_id;
        cli_json(&api, 0, &["tickets", "resolve", &ticket, "--rerun", "--note", &round.to_string()]);
        expected.push(format!("rerun | {round}"));
    }
    api.wait_until("it", State::AwaitingHuman).await;
    cli_json(&api, 0, &["tickets", "resolve", "it", "--fail", "No.", "--note", "Enough."]);
    expected.push("fail | Enough.".into());
    assert_eq!(lines(&cli_json(&api, 1, &["get", "it"])["interventions"], &["action", "reason"]), expected);
}

//! Keys in doubt, and their release.

use super::*;
use crate::access::console::fetch;

#[tokio::test]
async fn a_killed_worker_leaves_the_key_held_until_an_operator_releases_it() {
    let shop = shop();
    let mut fleet = Fleet::start(&shop, &[("refund", &refund(&shop, ""))], &["--ack-wait", "2s"]).await;
    let api = &fleet.api;
    let release = |key, status| {
        api.cli(&["once", "release", key, "--reason", "Nothing was paid.", "--json"]).json(status)
    };
    for id in ["silent-failed", "silent-rerun"] {
        api.submit(order("refund", id, id)).await;
        shop.wait_for(&format!("/pay/{id}"), 1).await;
    }
    assert_problem(&release("refund/silent-failed", 1), "KEY_IN_USE", "skillet cancel");
    fleet.worker.kill();
    let _heir = fleet.stack.worker(&shop.grant()).await;
    for id in ["silent-failed", "silent-rerun"] {
        api.wait_until(id, State::AwaitingHuman).await;
        assert_eq!(held(&api.invoke(order("refund", "again", id)).await), "in_doubt");
    }

    let failed = api.cli(&["tickets", "resolve", "silent-failed", "--fail", "No trace."]);
    assert!(failed.stdout.contains("skillet once release"), "{failed:?}");
    assert_eq!(held(&api.invoke(order("refund", "again", "silent-failed")).await), "in_doubt");
    assert_eq!(release("refund/silent-failed", 0)["state"], "free");
    assert_problem(&release("refund/silent-failed", 1), "KEY_NOT_FOUND", "No call holds");
    let paid = api.invoke(order("refund", "again", "silent-failed")).await;
    let shown = api.cli(&["once", "show", "refund/silent-failed", "--json"]).json(0);
    assert_eq!(line(&shown, &["state", "invocation_id"]), format!("done | {}", paid.invocation_id));
    assert_eq!(
        lines(&shown["releases"], &["by", "state", "reason"]),
        ["anonymous | in_doubt | Nothing was paid."]
    );

    // The key has passed to another call by the time that the first is run again.
    release("refund/silent-rerun", 0);
    api.invoke(order("refund", "successor", "silent-rerun")).await.output();
    api.cli(&["tickets", "resolve", "silent-rerun", "--rerun", "--json"]).json(0);
    let back = api.wait_until("silent-rerun", State::AwaitingHuman).await;
    assert!(back.problem().message.contains("ALREADY_DONE"), "{back:?}");
    assert_eq!(payments(&shop, "silent-rerun"), 2);
}

#[tokio::test]
async fn skills_have_separate_keys_and_a_repeated_release_frees_nothing_more() {
    let shop = shop();
    let Fleet { api, .. } =
        &Fleet::start(&shop, &[("one", &refund(&shop, "")), ("two", &refund(&shop, ""))], &[]).await;
    // A key is text, whatever it would mean in a NATS subject.
    let key = "refund/订单 *.>";
    let pay = async |skill, id| api.invoke(order(skill, id, "订单 *.>")).await;
    pay("one", "1").await.output();
    pay("two", "2").await.output();
    let release =
        |words: &[&str], status| api.cli(&[&["once", "release", key, "--json"], words].concat()).json(status);
    assert_problem(&release(&["--reason", "x"], 1), "REQUEST_INVALID", "--skill: one, two");
    assert_problem(&release(&["--reason", " ", "--skill", "one"], 1), "REQUEST_INVALID", "needs a reason");
    release(&["--reason", "x", "--skill", "one"], 0);
    assert_eq!(held(&pay("two", "3").await), "done");

    let request = v1::ReleaseKeyRequest {
        key: key.into(),
        reason: "x".into(),
        request_id: "r".into(),
        ..Default::default()
    };
    assert_eq!(api.connection().send(request.clone()).await.unwrap().skill, "two");
    pay("two", "3").await.output();
    assert_eq!(api.connection().send(request).await.unwrap().state, "done");
}

#[tokio::test]
async fn the_console_releases_only_the_holder_that_its_page_showed() {
    let shop = shop();
    let Fleet { api, .. } = &Fleet::start(&shop, &[("refund", &refund(&shop, ""))], &[]).await;
    let first = api.invoke(order("refund", "first", "1")).await.invocation_id;
    let link = "/console/keys?skill=refund&amp;key=refund%2F1";
    assert!(fetch(api, &format!("GET /console/calls/{first}"), "", "").await.contains(link));
    let url = link.replace("&amp;", "&");
    let form = format!("holder={first}&reason=Sent+back&action=release");
    let release = async || fetch(api, &format!("POST {url}"), "", &form).await;
    assert!(release().await.starts_with("HTTP/1.1 303"));
    api.invoke(order("refund", "second", "1")).await.output();
    let stale = release().await;
    assert!(stale.starts_with("HTTP/1.1 409") && stale.contains("Sent back"), "{stale}");
    assert_eq!(held(&api.invoke(order("refund", "third", "1")).await), "done");
}

//! A worker that has lost its lease on an irreversible call sends no further write.

use std::fs;

use crate::support::{guests::SkillDir, *};

#[tokio::test]
async fn a_worker_that_was_cut_off_neither_sends_nor_writes_a_file() {
    let (stack, bank) = (Stack::single().await, Upstream::start(|_, _| Reply::Status(200)));
    let (books, mut held_requests) = (tempfile::tempdir().unwrap(), [(); 3].map(|()| HeldRequest::start()));
    fs::write(books.path().join("kept"), "kept").unwrap();
    let origins: Vec<String> =
        held_requests.iter().map(|held| &held.server).chain([&bank]).map(|it| it.url.clone()).collect();
    let volume = format!("books={}:rw", text(books.path()));
    let mut flags = vec!["--volume", &volume];
    flags.extend(origins.iter().flat_map(|origin| ["--allow-http", origin]));

    let (_router, api) = stack.router(&["--ack-wait", "2s"]).await;
    let link = ToggleProxy::start(stack.address(0), true).await;
    let cut_off =
        Process::start(stack.command("worker", &flags).env("SKILLET_NATS", link.url.replace("http", "nats")));
    cut_off.ready().await;
    let needs = format!("effects: irreversible\ndependencies: {{http: {origins:?}, volumes: [books]}}");
    api.publish_dir(&SkillDir::with(&[("pay", &needs)]));
    let writes = [
        ("send", json!([{"method": "POST", "url": bank.at("/pay")}]), json!([])),
        ("write", json!([]), json!([["write", "/books/new", "paid"]])),
        ("remove", json!([]), json!([["remove", "/books/kept"]])),
    ];
    for ((id, mut requests, files), held) in writes.clone().into_iter().zip(&mut held_requests) {
        requests.as_array_mut().unwrap().insert(0, json!({"url": held.server.at("/")}));
        api.submit(call("pay", id, json!({"requests": requests, "files": files}))).await;
        (&mut held.arrived).await.unwrap();
    }

    link.on.send_replace(false);
    let _heir = stack.worker(&flags).await;
    for ((id, ..), held) in writes.iter().zip(&held_requests) {
        api.wait_until(id, State::AwaitingHuman).await;
        held.release.send(()).unwrap();
    }
    link.on.send_replace(true);
    until("its attempts stop", async || (cut_off.logged(&["attempt stopped"]) == 3).then_some(())).await;
    let files = Vec::from_iter(fs::read_dir(books.path()).unwrap().map(|file| file.unwrap().file_name()));
    assert_eq!((bank.received("/").len(), files), (0, vec!["kept".into()]));

    // While the lease is valid, the same writes are sent.
    for ((id, ..), held) in writes.iter().zip(&held_requests) {
        held.release.send(()).unwrap();
        api.cli(&["tickets", "resolve", id, "--rerun", "--json"]).json(0);
        assert_eq!(api.result(id).await.state(), State::Succeeded);
    }
    assert_eq!(
        (bank.received("/").len(), fs::read_to_string(books.path().join("new")).unwrap()),
        (1, "paid".into())
    );
}

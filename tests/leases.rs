//! A worker that has lost a call to a person lets none of its writes out.

use std::{fs, sync::mpsc};

use tokio::sync::oneshot;

use crate::support::{guests::Shelf, *};

/// Holds its one request until it is told to answer.
struct Gate {
    server: Upstream,
    arrived: oneshot::Receiver<()>,
    open: mpsc::Sender<()>,
}

impl Gate {
    fn start() -> Self {
        let ((open, opened), (arrive, arrived)) = (mpsc::channel(), oneshot::channel());
        let arrive = std::cell::Cell::new(Some(arrive));
        let server = Upstream::start(move |_, _| {
            let _ = (arrive.take().map(|arrive| arrive.send(())), opened.recv());
            Reply::Status(200)
        });
        Self { server, arrived, open }
    }
}

#[tokio::test]
async fn a_worker_that_was_cut_off_neither_sends_nor_writes_a_file() {
    let (stack, bank) = (Stack::single().await, Upstream::start(|_, _| Reply::Status(200)));
    let (books, mut gates) = (tempfile::tempdir().unwrap(), [(); 3].map(|()| Gate::start()));
    fs::write(books.path().join("kept"), "kept").unwrap();
    let origins: Vec<String> =
        gates.iter().map(|gate| &gate.server).chain([&bank]).map(|it| it.url.clone()).collect();
    let volume = format!("books={}:rw", text(books.path()));
    let mut flags = vec!["--volume", &volume];
    flags.extend(origins.iter().flat_map(|origin| ["--allow-http", origin]));

    let (_router, api) = stack.router(&["--ack-wait", "2s"]).await;
    let link = Switch::start(stack.address(0), true).await;
    let cut_off =
        Process::start(stack.command("worker", &flags).env("SKILLET_NATS", link.url.replace("http", "nats")));
    cut_off.ready().await;
    let needs = format!("effects: irreversible\ndependencies: {{http: {origins:?}, volumes: [books]}}");
    api.publish_shelf(&Shelf::with(&[("pay", &needs)]));
    let writes = [
        ("send", json!([{"method": "POST", "url": bank.at("/pay")}]), json!([])),
        ("write", json!([]), json!([["write", "/books/new", "paid"]])),
        ("remove", json!([]), json!([["remove", "/books/kept"]])),
    ];
    for ((id, mut requests, files), gate) in writes.clone().into_iter().zip(&mut gates) {
        requests.as_array_mut().unwrap().insert(0, json!({"url": gate.server.at("/")}));
        api.submit(call("pay", id, json!({"requests": requests, "files": files}))).await;
        (&mut gate.arrived).await.unwrap();
    }

    link.on.send_replace(false);
    let _heir = stack.worker(&flags).await;
    for ((id, ..), gate) in writes.iter().zip(&gates) {
        api.wait_until(id, State::AwaitingHuman).await;
        gate.open.send(()).unwrap();
    }
    link.on.send_replace(true);
    until("its attempts stop", async || (cut_off.logged(&["attempt stopped"]) == 3).then_some(())).await;
    let files = Vec::from_iter(fs::read_dir(books.path()).unwrap().map(|file| file.unwrap().file_name()));
    assert_eq!((bank.heard("/").len(), files), (0, vec!["kept".into()]));

    // Under a claim that holds, the same writes go out.
    for ((id, ..), gate) in writes.iter().zip(&gates) {
        gate.open.send(()).unwrap();
        api.cli(&["tickets", "resolve", id, "--rerun", "--json"]).json(0);
        assert_eq!(api.result(id).await.state(), State::Succeeded);
    }
    assert_eq!(
        (bank.heard("/").len(), fs::read_to_string(books.path().join("new")).unwrap()),
        (1, "paid".into())
    );
}

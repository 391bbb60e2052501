//! The console over plain HTTP, for cases that need several routers or an outage. The browser tests are in
//! `clients/`.

use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    access::SecuredStack,
    support::{guests::*, *},
};

/// Returns the whole HTTP response, with its status line and headers.
pub async fn fetch(api: &Api, request: &str, cookie: &str, form: &str) -> String {
    let host = api.url.trim_start_matches("http://");
    let message = format!(
        "{request} HTTP/1.1\r\nhost: {host}\r\norigin: {}\r\ncookie: {cookie}\r\nconnection: close\r\n\
         content-type: application/x-www-form-urlencoded\r\ncontent-length: {}\r\n\r\n{form}",
        api.url,
        form.len()
    );
    let (mut connection, mut answer) = (TcpStream::connect(host).await.unwrap(), String::new());
    connection.write_all(message.as_bytes()).await.unwrap();
    connection.read_to_string(&mut answer).await.unwrap();
    answer
}

#[tokio::test]
async fn a_session_holds_on_every_router_and_a_skills_page_outlasts_a_hung_nats() {
    let secured = SecuredStack::start(&[], &[]).await;
    let (ops, file) = (secured.of("ops"), secured.stack.folder.path().join("callers.yaml"));
    ops.publish_probe("probe", "").await;
    ops.publish_as(&manifest("probe", "1.1.0", ""), probe(), ungated()).await.unwrap();
    let (_second, other) = secured.stack.router(&["--callers", text(&file)]).await;
    let signed_in = fetch(&ops, "POST /console/sign-in", "", "token=ops&wanted=").await;
    let cookie = signed_in.split("set-cookie: ").nth(1).unwrap().split(';').next().unwrap();
    let page = async || fetch(&other, "GET /console/skills/probe", cookie, "").await;
    assert!(page().await.starts_with("HTTP/1.1 200"));

    secured.stack.nats[0].signal(Signal::STOP);
    let shown = page().await;
    secured.stack.nats[0].signal(Signal::CONT);
    let kept = ["NATS is not answering", "Promote 1.1.0", "published probe@1.1.0"];
    assert!(kept.iter().all(|words| shown.contains(words)) && !shown.contains("too many"), "{shown}");

    until("it is signed out", async || {
        fetch(&ops, "POST /console/sign-out", cookie, "").await.starts_with("HTTP/1.1 303").then_some(())
    })
    .await;
    until("the other router knows", async || page().await.starts_with("HTTP/1.1 401").then_some(())).await;
}

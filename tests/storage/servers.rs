//! NATS servers with unusual settings or versions, and clock skew.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    time::Duration,
};

use super::{WITH_READINESS, wait_for_readiness};
use crate::support::*;

/// Returns the outcome of a call to an irreversible skill, on a router with these flags.
async fn pay(stack: &Stack, flags: &[&str]) -> String {
    let (_router, api) = stack.router(flags).await;
    api.publish_probe("pay", "effects: irreversible\nconfirm: none").await;
    api.publish_probe("look", "").await;
    assert_eq!(api.submit(call("look", "", "{}")).await.state(), State::Queued);
    match api.try_invoke(v1::InvokeRequest { wait: Some(Default::default()), ..call("pay", "", "{}") }).await
    {
        Ok(answer) => answer.problem.map_or("accepted".into(), |problem| problem.message),
        Err(status) => status.message().into(),
    }
}

#[tokio::test]
async fn irreversible_work_is_refused_on_a_server_that_says_that_it_does_not_sync() {
    let monitor = format!("127.0.0.1:{}", free_ports(1)[0]);
    let (port, ask) = (format!("http: \"{monitor}\""), ["--nats-monitor", &monitor]);
    let unsynced = Stack::configured(1, "", &port).await;
    assert!(pay(&unsynced, &ask).await.contains("does not sync"));
    assert_eq!(pay(&unsynced, &[&ask[..], &["--allow-unsynced-nats"]].concat()).await, "accepted");
    drop(unsynced);
    assert_eq!(pay(&Stack::configured(1, "sync_interval: always", &port).await, &ask).await, "accepted");

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = ["--nats-monitor", &silent.local_addr().unwrap().to_string()];
    assert!(pay(&Stack::single().await, &flags).await.contains("until NATS's monitoring port says"));
}

#[tokio::test]
async fn the_system_account_is_asked_where_it_is_imported_and_otherwise_the_start_says_so() {
    let accounts = r#"
        accounts {
            SYS { exports: [{service: "$SYS.REQ.SERVER.PING.JSZ", response_type: stream}] }
            shop {
                jetstream: enabled, users: [{user: shop}]
                imports: [{service: {account: SYS, subject: "$SYS.REQ.SERVER.PING.JSZ"}}]
            }
        }
        system_account: SYS
        no_auth_user: shop"#;
    assert!(pay(&Stack::configured(1, "", accounts).await, &[]).await.contains("does not sync"));

    let stack = Stack::configured(1, "", "").await;
    assert_eq!(stack.router(&[]).await.0.logged(&["WARN", "--nats-monitor"]), 1);
    assert_eq!(pay(&stack, &[]).await, "accepted");
}

#[tokio::test]
async fn a_lone_leaf_node_with_a_small_batch_limit_runs_calls_and_ends_late_ones() {
    let port = free_ports(1)[0];
    let _hub =
        Stack::configured(1, "domain: hub", &format!("leafnodes {{ listen: \"127.0.0.1:{port}\" }}")).await;
    let remote = format!("leafnodes {{ remotes: [{{url: \"nats://127.0.0.1:{port}\"}}] }}");
    let leaf = Stack::configured(1, "domain: leaf, limits { max_request_batch: 3 }", &remote).await;
    let (_router, api) = leaf.router(&[]).await;
    api.publish_probe("probe", "").await;
    let deadline = Duration::from_millis(100).try_into().ok();
    api.submit(v1::InvokeRequest { deadline, ..call("probe", "late", "{}") }).await;
    assert_eq!(api.result("late").await.problem().code, "DEADLINE_EXCEEDED");
    let _worker = leaf.worker(&[]).await;
    assert_eq!(api.invoke(call("probe", "", "{}")).await.state(), State::Succeeded);
    api.cli(&["stats", "--json"]).json(0);
}

#[test]
fn servers_that_expire_nothing_are_refused() {
    for (version, is_refused) in [
        ("2.10.29", true),
        ("2.11.9", true),
        ("2.11.10", false),
        ("2.12.0", true),
        ("2.12.1", false),
        ("2.14.0-RC.1", false),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("nats://{}", listener.local_addr().unwrap());
        // If the version check passes, the small `max_payload` makes the start fail instead of hang.
        std::thread::spawn(move || {
            let (mut client, _) = listener.accept().unwrap();
            write!(client, "INFO {}\r\n", json!({"version": version, "max_payload": 4096})).unwrap();
            for line in BufReader::new(client.try_clone().unwrap()).lines().map_while(Result::ok) {
                if line == "PING" && client.write_all(b"PONG\r\n").is_err() {
                    return;
                }
            }
        });
        let said = Output::of(&mut skillet(&["worker", "--nats", &url])).stderr;
        assert!(said.contains(if is_refused { "2.11.10, 2.12.1 or later" } else { "max_payload" }), "{said}");
    }
}

#[tokio::test]
async fn a_process_with_a_wrong_clock_says_so_and_leaves_calls_to_the_others() {
    let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    if !std::path::Path::new(&library).exists() {
        return not_run("a wrong clock needs Debian's libfaketime");
    }
    let stack = Stack::single().await;
    let skewed = |role, offset| {
        let mut command = stack.command(role, &WITH_READINESS);
        command.env("LD_PRELOAD", &library).env("FAKETIME", offset);
        command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("FAKETIME_FORCE_MONOTONIC_FIX", "0");
        command
    };
    let (_router, api) = stack.router(&[]).await;
    api.publish_probe("probe", "").await;
    api.submit(call("probe", "early", "{}")).await;

    let ahead = Process::start(&mut skewed("worker", "+3h"));
    let (_sweeping_ahead, _) = Stack::serve(&mut skewed("router", "+3h")).await;
    let (behind, wrong_api) = Stack::serve(&mut skewed("router", "-3h")).await;
    for process in [&ahead, &behind] {
        wait_for_readiness(process, "clock").await;
        assert!(process.logged(&["WARN", "clock"]) > 0);
    }
    assert!(wrong_api.try_invoke(call("probe", "", "{}")).await.unwrap_err().message().contains("clock"));
    let _worker = stack.worker(&[]).await;
    assert_eq!(api.result("early").await.state(), State::Succeeded);
}

//! Running routers and workers follow a NATS whose data is wiped or restored.

use std::{fs, process::Command};

use rustix::process::Signal;

use super::{WITH_READINESS, wait_for_readiness};
use crate::support::*;

fn stop(stack: &mut Stack) {
    stack.nats[0].signal(Signal::INT);
    stack.nats[0].wait();
}

async fn wait_for_skills(api: &Api, names: &[&str]) {
    until(&format!("the skills are {names:?}"), async || {
        let listed: Value = serde_json::from_str(&api.cli(&["list", "--json"]).stdout).ok()?;
        (listed["skills"].is_array() && lines(&listed["skills"], &["name"]) == names).then_some(())
    })
    .await;
}

#[tokio::test]
async fn after_a_wipe_the_running_fleet_starts_afresh_and_an_import_is_really_stored() {
    let mut stack = Stack::single().await;
    let (router, api) = stack.router(&[&WITH_READINESS[..], &["--pools", "idle"]].concat()).await;
    let _worker = stack.worker(&[]).await;
    api.publish_probe("probe", "").await;
    let export = stack.folder.path().join("registry.tar");
    api.cli(&["export", "--json", text(&export)]).json(0);

    stop(&mut stack);
    fs::remove_dir_all(stack.folder.path().join("node0")).unwrap();
    stack.restart_nats(0).await;
    wait_for_skills(&api, &[]).await;
    wait_for_readiness(&router, "ready").await;
    api.cli(&["import", "--json", text(&export)]).json(0);
    assert_eq!(api.invoke(call("probe", "", "{}")).await.state(), State::Succeeded);
    let jobs = stack.jetstream().await.get_stream("SKILLET_JOBS").await.unwrap();
    until("the named pool has its queue again", async || jobs.consumer_info("pool-idle").await.ok()).await;
    wait_for_skills(&stack.router(&[]).await.1, &["probe"]).await;
}

#[tokio::test]
async fn after_a_restore_routers_and_workers_follow_the_restored_history_even_if_it_has_grown_since() {
    let mut stack = Stack::single().await;
    let (router, api) = stack.router(&[]).await;
    let worker = stack.worker(&[]).await;
    api.publish_probe("kept", "").await;
    stop(&mut stack);
    Output::of(Command::new("cp").args(["-r", "node0", "backup"]).current_dir(&stack.folder));
    stack.restart_nats(0).await;
    api.publish_probe("forgotten", "").await;
    api.cli(&["disable", "--json", "kept", "--reason", "a test"]).json(0);
    api.invoke(call("forgotten", "", "{}")).await.output();

    // The router and the worker are frozen, so that neither sees the registry while it is shorter than before.
    for process in [&router, &worker] {
        process.signal(Signal::STOP);
    }
    stop(&mut stack);
    fs::remove_dir_all(stack.folder.path().join("node0")).unwrap();
    fs::rename(stack.folder.path().join("backup"), stack.folder.path().join("node0")).unwrap();
    stack.restart_nats(0).await;
    let (_other, other_api) = stack.router(&[]).await;
    for name in ["new_a", "new_b", "new_c"] {
        other_api.publish_probe(name, "").await;
    }
    for process in [&router, &worker] {
        process.signal(Signal::CONT);
    }

    for process in [&router, &worker] {
        process.wait_for_log(&["wiped or restored"]).await;
    }
    let api = Api::connect(&api.url).await;
    wait_for_skills(&api, &["kept", "new_a", "new_b", "new_c"]).await;
    assert_eq!(api.invoke(call("kept", "", "{}")).await.state(), State::Succeeded);
    assert_eq!(api.invoke(call("forgotten", "", "{}")).await.problem().code, "SKILL_NOT_FOUND");
}

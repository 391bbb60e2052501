//! An accepted call ends with the right result, whichever process dies, and with no help from its caller.

use futures::{StreamExt, future::join_all, stream::FuturesUnordered};
use rustix::process::Signal;

use crate::support::*;

const SHORT_ACK_WAIT: [&str; 2] = ["--ack-wait", "2s"];

/// Returns a call that sleeps for `millis` on its first attempt, and ends immediately on later attempts.
fn slow_once(request_id: &str, millis: u64) -> v1::InvokeRequest {
    call("probe", request_id, json!({"action": "sleep_on_first_attempt", "amount": millis, "id": request_id}))
}

#[tokio::test]
async fn calls_outlive_a_worker_killed_mid_job() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&SHORT_ACK_WAIT).await;
    let mut doomed = stack.worker(&[]).await;
    api.publish_probe("probe", "").await;
    let ids = ["a", "b", "c", "d", "e"];
    for id in ids {
        api.submit(slow_once(id, 500_000)).await;
        api.wait_until_running(id).await;
    }
    doomed.kill();

    let _heir = stack.worker(&[]).await;
    for id in ids {
        let result = api.result(id).await;
        let output = result.output();
        assert_eq!(
            (&output["arguments"]["id"], &output["attempt"], result.attempts),
            (&json!(id), &json!(2), 2)
        );
        assert_eq!(output["key"], result.invocation_id);
    }
    stack.wait_until_empty("SKILLET_JOBS").await;
}

#[tokio::test]
async fn a_call_outlives_a_router_killed_between_its_record_and_its_job() {
    let stack = Stack::single().await;
    let proxy = StallingProxy::start(stack.address(0), "PUB skillet.jobs.").await;
    let (mut doomed, api) = stack.router(&["--nats", &proxy.url]).await;
    let _worker = stack.worker(&[]).await;
    api.publish_probe("probe", "").await;

    let lost_caller =
        tokio::spawn(async move { api.try_invoke(call("probe", "stranded", json!({"n": 7}))).await });
    proxy.stalled.notified().await;
    doomed.kill();
    assert!(lost_caller.await.unwrap().is_err());
    assert_eq!(stack.stream("SKILLET_LEDGER").await.state.messages, 1, "the record was stored");
    assert_eq!(stack.stream("SKILLET_JOBS").await.state.last_sequence, 0, "the job was not");

    let (_router, api) = stack.router(&[]).await;
    let result = api.result("stranded").await;
    assert_eq!((&result.output()["arguments"], result.attempts), (&json!({"n": 7}), 1));
}

#[tokio::test]
async fn a_request_that_fails_while_a_process_starts_is_sent_again() {
    let stack = Stack::single().await;
    let registry = r#""last_by_subj":">""#;
    for (role, request) in [
        ("router", "CONSUMER.CREATE.SKILLET_JOBS"),
        ("router", r#""next_by_subj":"skillet.feedback"#),
        ("router", registry),
        ("worker", registry),
    ] {
        let url = corrupt_one_request(stack.address(0), request).await;
        let process = Process::start(stack.command(role, &["--nats", &url]).env("SKILLET_POOLS", "default"));
        process.ready().await;
        process.wait_for_log(&["cannot start yet"]).await;
    }
}

#[tokio::test]
async fn calls_outlive_a_killed_nats_server() {
    let mut stack = Stack::single().await;
    calls_outlive(&mut stack, &["--group-commit"], async |stack, api| {
        stack.nats[0].kill();
        let (status, unnamed) = tokio::join!(
            api.try_invoke(call("probe", "during", "{}")),
            api.try_invoke(call("probe", "", "{}"))
        );
        assert!(unnamed.unwrap_err().message().contains("again with the request_id "));
        let status = status.unwrap_err();
        assert_eq!((status.code(), code(&status).as_str()), (tonic::Code::Unavailable, "UNAVAILABLE"));
        stack.restart_nats(0).await;
    })
    .await;
}

#[tokio::test]
async fn calls_outlive_the_ledgers_leader() {
    let mut stack = Stack::cluster().await;
    calls_outlive(&mut stack, &[], async |stack, _| {
        let leader = stack.stream("SKILLET_LEDGER").await.cluster.unwrap().leader.unwrap();
        stack.nats[leader.trim_start_matches("node").parse::<usize>().unwrap()].kill();
    })
    .await;
}

/// Injects the fault while some calls are finished, some are running and some are queued.
async fn calls_outlive(stack: &mut Stack, flags: &[&str], fault: impl AsyncFnOnce(&mut Stack, &Api)) {
    let (_router, api) = stack.router(&[&SHORT_ACK_WAIT, flags].concat()).await;
    let _worker = stack.worker(&[&["--concurrency", "8"], flags].concat()).await;
    api.publish_probe("probe", "").await;
    let finished = api.invoke(call("probe", "before", "{}")).await;
    let ids: Vec<String> = (0..32).map(|n| n.to_string()).collect();
    join_all(ids.iter().map(|id| api.submit(slow_once(id, 1000)))).await;
    assert!(stack.stream("SKILLET_JOBS").await.state.messages > 8);

    fault(stack, &api).await;

    for id in &ids {
        assert_eq!(&api.result(id).await.output()["arguments"]["id"], id);
    }
    assert_eq!(api.result("before").await, finished);
    assert_eq!(api.invoke(call("probe", "during", "{}")).await.state(), State::Succeeded);
    stack.wait_until_empty("SKILLET_JOBS").await;
}

#[tokio::test]
async fn a_job_longer_than_the_ack_wait_runs_once() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&SHORT_ACK_WAIT).await;
    let workers = [stack.worker(&[]).await, stack.worker(&[]).await];
    api.publish_probe("probe", "").await;
    api.publish_probe("busy", "timeout_seconds: 7\nlimits: {fuel: 9e15}").await;

    let (asleep, busy) = tokio::join!(
        api.invoke(slow_once("asleep", 7000)),
        api.invoke(call("busy", "busy", json!({"action": "spin"})))
    );
    assert_eq!((&asleep.output()["attempt"], asleep.attempts), (&json!(1), 1));
    assert_eq!((busy.problem().code.as_str(), busy.attempts), ("TIMEOUT", 1));
    assert_eq!(workers.iter().map(|worker| worker.logged(&["attempt started"])).sum::<usize>(), 2);
}

#[tokio::test]
async fn a_worker_that_wakes_without_its_lease_cannot_write() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&SHORT_ACK_WAIT).await;
    let mut stale = stack.worker(&[]).await;
    api.publish_probe("probe", "").await;
    api.submit(slow_once("paused", 1900)).await;
    api.wait_until_running("paused").await;
    stale.signal(Signal::STOP);

    let _heir = stack.worker(&[]).await;
    let result = api.result("paused").await;
    assert_eq!(result.output()["attempt"], 2);
    // Once the stale worker has drained, it has attempted every write that it was going to.
    stale.signal(Signal::CONT);
    stale.signal(Signal::TERM);
    assert_eq!(stale.exit_code().await, Some(0));
    assert_eq!(api.result("paused").await, result);
}

#[tokio::test]
async fn lost_repeated_and_corrupt_jobs_change_nothing() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    // The skill has effects, because each copy of a pure skill's job may start a run.
    api.publish_probe("probe", "effects: idempotent").await;
    let jetstream = stack.jetstream().await;
    let jobs = jetstream.get_stream("SKILLET_JOBS").await.unwrap();
    api.submit(call("probe", "lost", "{}")).await;
    assert_eq!(jobs.purge().await.unwrap().purged, 1);

    let repeated = api.submit(slow_once("repeated", 500)).await;
    let job = jobs
        .get_last_raw_message_by_subject(&format!("skillet.jobs.default.{}.1", repeated.invocation_id))
        .await
        .unwrap();
    for payload in [job.payload.clone(), job.payload, "not a job".into()] {
        jetstream.publish(job.subject.clone(), payload).await.unwrap().await.unwrap();
    }

    let worker = stack.worker(&[]).await;
    for id in ["lost", "repeated"] {
        assert_eq!(api.result(id).await.output()["attempt"], 1);
    }
    stack.wait_until_empty("SKILLET_JOBS").await;
    assert_eq!(worker.logged(&["attempt started"]), 2);
}

#[tokio::test]
async fn a_draining_worker_finishes_what_it_can_and_requeues_the_rest() {
    let stack = Stack::single().await;
    // With so long an ack wait, the call reaches the next worker in time only if it is explicitly returned to the
    // queue.
    let (_router, api) = stack.router(&["--ack-wait", "1h"]).await;
    let held = HeldRequest::start();
    let mut leaving = stack.worker(&[&held.server.grant()[..], &["--drain-timeout", "5s"]].concat()).await;
    api.publish_probe("probe", "").await;
    api.publish_dir(&guests::SkillDir::with(&[("fetch", &held.server.dependency())]));
    api.submit(slow_once("endless", 500_000)).await;
    api.wait_until_running("endless").await;
    api.submit(call("fetch", "short", json!({"requests": [{"url": held.server.at("/")}]}))).await;
    held.arrived.await.unwrap();
    leaving.signal(Signal::TERM);
    leaving.wait_for_log(&["draining"]).await;
    held.release.send(()).unwrap();
    api.submit(call("probe", "late", "{}")).await;
    assert_eq!(leaving.exit_code().await, Some(0));

    let short = api.result("short").await;
    assert_eq!((short.state(), short.attempts), (State::Succeeded, 1));
    for id in ["endless", "late"] {
        assert_eq!(api.get(id, Default::default()).await.unwrap().state(), State::Queued, "{id}");
    }
    let _heir = stack.worker(&[]).await;
    assert_eq!(api.result("endless").await.output()["attempt"], 2);
    assert_eq!(api.result("late").await.output()["attempt"], 1);
}

#[tokio::test]
async fn a_stopping_router_answers_its_waiting_callers() {
    let stack = Stack::single().await;
    let (mut router, api) = stack.router(&[]).await;
    api.publish_probe("probe", "").await;
    let stop = async {
        until("the call is stored", async || api.get("waiting", Default::default()).await.ok()).await;
        router.signal(Signal::TERM);
    };
    let (answer, ()) = tokio::join!(api.try_invoke(call("probe", "waiting", "{}")), stop);
    assert_eq!(answer.unwrap().state(), State::Queued);
    assert_eq!(router.exit_code().await, Some(0));
}

#[tokio::test]
async fn a_router_with_more_requests_than_it_can_serve_refuses_the_rest_and_recovers() {
    let stack = Stack::single().await;
    let ((_router, api), _worker) = tokio::join!(stack.router(&[]), stack.worker(&[]));
    api.publish_probe("probe", "").await;
    stack.nats[0].signal(Signal::STOP);
    // HTTP/2 limits the concurrent requests on one connection, so the test opens several.
    let clients = join_all((0..10).map(|_| Api::connect(&api.url))).await;
    let mut answers: FuturesUnordered<_> =
        (0..1000).map(|n| clients[n % 10].try_invoke(call("probe", &n.to_string(), "{}"))).collect();
    while code(&answers.next().await.expect("none was refused").unwrap_err()) != "OVERLOADED" {}
    drop(answers);

    stack.nats[0].signal(Signal::CONT);
    let after =
        until("it serves again", async || api.try_invoke(call("probe", "after", "{}")).await.ok()).await;
    assert_eq!(after.state(), State::Succeeded);
}

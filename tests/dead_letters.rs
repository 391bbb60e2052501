//! Jobs that no worker can run.

use crate::support::*;

#[tokio::test]
async fn a_corrupt_job_becomes_a_dead_letter_and_its_call_still_ends() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    api.publish_probe("probe", "").await;
    let id = api.submit(call("probe", "garbled", "{}")).await.invocation_id;
    let jetstream = stack.jetstream().await;
    jetstream.get_stream("SKILLET_JOBS").await.unwrap().purge().await.unwrap();
    for (subject, payload) in [
        (format!("skillet.jobs.default.{id}.1"), &b"\xff\x1b[2J"[..]),
        ("skillet.jobs.default.x".into(), b"{}"),
    ] {
        jetstream.publish(subject, payload.into()).await.unwrap().await.unwrap();
    }

    let _worker = stack.worker(&["--concurrency", "1"]).await;
    assert_eq!(api.result("garbled").await.output()["attempt"], 1);
    stack.wait_until_empty("SKILLET_JOBS").await;
    let letters = |flags: &[&str]| api.cli(&[&["dead-letters", "--json"], flags].concat()).json(0);
    let all = letters(&[])["dead_letters"].clone();
    assert_eq!(
        lines(&all, &["cause", "pool", "invocation_id", "payload"]),
        [format!("corrupt | default | {id} | \u{fffd}\x1b[2J"), "corrupt | default | null | {}".into()]
    );
    assert_eq!(letters(&["--limit", "1"])["more"], true);
    api.cli(&["dead-letters", "--json", "--discard", ">"]).json(1);
    for (which, count) in [(all[0]["dead_letter_id"].as_str().unwrap(), 1), ("all", 1)] {
        assert_eq!(letters(&["--discard", which])["discarded"], count);
    }
    assert_eq!(
        lines(&api.cli(&["pools", "--json"]).json(0)["pools"], &["name", "workers", "jobs"]),
        ["default | 1 | 0"]
    );
}

#[tokio::test]
async fn a_call_that_kills_its_workers_becomes_a_dead_letter_and_other_calls_succeed() {
    let (stack, upstream) = (Stack::single().await, Upstream::start(|_, _| Reply::Silence));
    let (_router, api) = stack.router(&["--ack-wait", "2s"]).await;
    api.publish_dir(&guests::SkillDir::with(&[("fetch", &upstream.dependency())]));
    let fetch =
        |name: &str| call("fetch", name, json!({"requests": [{"url": upstream.at(&format!("/{name}"))}]}));
    let killer = api.submit(fetch("killer")).await.invocation_id;
    api.submit(fetch("neighbour")).await;
    for crash in 1..=3 {
        let _doomed = stack.worker(&upstream.grant()).await;
        tokio::join!(upstream.wait_for("/killer", crash), upstream.wait_for("/neighbour", crash));
    }

    // Both calls are now suspected of killing workers, so a worker runs one and keeps returning the other to the
    // queue.
    let mut careful = stack.worker(&[&upstream.grant()[..], &["--drain-timeout", "0"]].concat()).await;
    let jobs = stack.jetstream().await.get_stream("SKILLET_JOBS").await.unwrap();
    until("a job is handed back", async || {
        Some(jobs.consumer_info("pool-default").await.unwrap())
            .filter(|info| info.delivered.consumer_sequence >= 9)
    })
    .await;
    careful.signal(rustix::process::Signal::TERM);
    assert_eq!((careful.exit_code().await, careful.logged(&["attempt started"])), (Some(0), 1));
    upstream.respond_with(|received, _| {
        if received.path == "/killer" { Reply::Silence } else { Reply::Body("done".into()) }
    });
    for _ in 4..=5 {
        let before = upstream.received("/killer").len();
        let _doomed = stack.worker(&upstream.grant()).await;
        upstream.wait_for("/killer", before + 1).await;
    }

    let _heir = stack.worker(&upstream.grant()).await;
    assert_eq!(api.result("killer").await.problem().code, "WORKER_LOST");
    assert_eq!(api.result("neighbour").await.state(), State::Succeeded);
    stack.wait_until_empty("SKILLET_JOBS").await;
    let letters = &api.cli(&["dead-letters", "--json"]).json(0)["dead_letters"];
    assert_eq!(lines(letters, &["cause", "invocation_id"]), [format!("kills_workers | {killer}")]);
}

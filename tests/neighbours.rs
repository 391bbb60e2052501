//! Noisy neighbours: one skill's backlog, and one caller's mistakes, do not affect the others.

use std::fs;

use futures::{StreamExt, stream};

use crate::support::*;

async fn pile_up(api: &Api, skill: &str, calls: usize, sleep_millis: u64) {
    let submit = async |n| {
        let arguments = json!({"action": "sleep", "amount": sleep_millis});
        api.submit(call(skill, &format!("{skill}-{n}"), arguments)).await;
    };
    stream::iter(0..calls).for_each_concurrent(16, submit).await;
}

#[tokio::test]
async fn a_call_passes_the_backlog_of_a_skill_that_is_working_through_it() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    api.publish_probe("busy", "").await;
    api.publish_probe("other", "").await;
    pile_up(&api, "busy", 300, 150).await;
    api.submit(call("other", "last in line", "{}")).await;

    let _worker = stack.worker(&["--concurrency", "4"]).await;
    let other = api.result("last in line").await;
    assert_eq!(other.state(), State::Succeeded);
    let mut ended_first = 0;
    for n in 0..300 {
        let busy = api.result(&format!("busy-{n}")).await;
        assert_eq!((busy.state(), busy.attempts), (State::Succeeded, 1));
        let end = |call: &v1::Invocation| call.finished_at.map(|at| (at.seconds, at.nanos));
        ended_first += usize::from(end(&busy) < end(&other));
    }
    assert!(ended_first < 150, "{ended_first} calls of the backlog went first");
}

#[tokio::test]
async fn two_stalled_skills_leave_a_slot_and_a_place_in_the_queue_for_a_third() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&["--max-queued", "40"]).await;
    let _worker = stack.worker(&["--concurrency", "16"]).await;
    for skill in ["first", "second", "other"] {
        api.publish_probe(skill, "").await;
    }
    for skill in ["first", "second"] {
        pile_up(&api, skill, 20, 500_000).await;
    }
    let refusal = api.try_invoke(call("first", "one too many", "{}")).await.unwrap_err();
    assert_eq!(code(&refusal), "OVERLOADED");
    // These calls outnumber the skill's spare places in the full queue, so each place must be released.
    for _ in 0..15 {
        assert_eq!(api.invoke(call("other", "", "{}")).await.state(), State::Succeeded);
    }
}

#[tokio::test]
async fn a_callers_failures_open_only_its_own_circuit_and_stay_out_of_the_log() {
    let stack = Stack::single().await;
    let file = stack.folder.path().join("callers.yaml");
    let entry = |(name, role): (&str, &str)| {
        let hash = skillet_skill::Digest::of(name.as_bytes());
        format!("  {name}: {{tokens: ['sha256:{hash}'], roles: [{role}]}}\n")
    };
    let callers = [("ops", "operator"), ("careless", "agent"), ("careful", "agent")].map(entry).concat();
    fs::write(&file, format!("callers:\n{callers}")).unwrap();
    let (router, api) = stack.router(&["--callers", text(&file)]).await;
    let worker = stack.worker(&["--breaker-failures", "3", "--breaker-pause", "1h"]).await;
    let [ops, careless, careful] = ["ops", "careless", "careful"].map(|name| api.with_token(name));
    ops.publish_probe("probe", "").await;

    let failing = json!({"action": "fail", "target": "transient", "note": "account 5512"});
    let mut codes = Vec::new();
    for _ in 0..4 {
        codes.push(careless.invoke(call("probe", "", &failing)).await.problem().code.clone());
        // Another caller's success neither closes the circuit nor resets its failure count.
        assert_eq!(careful.invoke(call("probe", "", "{}")).await.state(), State::Succeeded);
    }
    assert_eq!(codes, ["SKILL_UNAVAILABLE", "SKILL_UNAVAILABLE", "SKILL_UNAVAILABLE", "CIRCUIT_OPEN"]);

    careful.submit(call("probe", "stuck", json!({"action": "fail", "target": "needs_human"}))).await;
    careful.wait_until("stuck", State::AwaitingHuman).await;
    assert_eq!(
        [worker.logged(&["circuit opened", "careless"]), worker.logged(&["opening a ticket"])],
        [1, 1]
    );
    for data in ["Which city?", "account 5512"] {
        assert_eq!(worker.logged(&[data]) + router.logged(&[data]), 0, "{data}");
    }
}

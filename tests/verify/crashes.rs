//! A doubt is verified whatever caused it, and whoever finds it.

use std::time::Duration;

use rustix::process::Signal;

use super::*;

#[tokio::test]
async fn a_payment_is_verified_after_its_worker_and_its_router_are_killed() {
    let (stack, shop) = (Stack::single().await, Shop::open());
    let (mut router, api) = stack.router(&["--ack-wait", "2s"]).await;
    let mut doomed = stack.worker(&shop.server.grant()).await;
    api.publish_dir(&shop.skills);
    for order in ["silent-paid", "silent-unpaid"] {
        api.submit(refund(order)).await;
        shop.server.wait_for(&format!("/pay/{order}"), 1).await;
    }
    doomed.kill();
    router.kill();
    let _heir = stack.worker(&shop.server.grant()).await;
    let (_router, api) = stack.router(&["--ack-wait", "2s"]).await;

    assert_eq!(api.result("silent-paid").await.output()["refund"], "from the verifier");
    shop.assert_asked_about_the_key_that_was_sent("silent-paid");
    assert_eq!(api.result("silent-unpaid").await.problem().code, "NOT_DONE");
    assert_eq!(["silent-paid", "silent-unpaid"].map(|order| shop.requests(order)), [[1; 4], [1, 1, 0, 0]]);
    stack.wait_until_empty("SKILLET_JOBS").await;
}

#[tokio::test]
async fn neither_the_deadline_nor_a_cancellation_cuts_a_verification_short() {
    let (stack, shop) = (Stack::single().await, Shop::open());
    let (_router, api) = stack.router(&["--ack-wait", "2s"]).await;
    let _worker = stack.worker(&shop.server.grant()).await;
    api.publish_dir(&shop.skills);
    for order in ["silent-paid-cancelled", "silent-cancelled"] {
        api.submit(refund(order)).await;
        shop.server.wait_for(&format!("/pay/{order}"), 1).await;
        let cancelled = api.cancel(order).await;
        assert!(
            cancelled.state() == State::Queued && cancelled.summary.contains("`refund_status`"),
            "{cancelled:?}"
        );
    }
    for order in ["silent-paid-expired", "silent-expired"] {
        api.submit(v1::InvokeRequest { deadline: Duration::from_secs(5).try_into().ok(), ..refund(order) })
            .await;
    }

    assert_eq!(api.result("silent-cancelled").await.state(), State::Cancelled);
    has_a_ticket(&api, "silent-paid-cancelled", "CANCELLED", "`pay/request` is done").await;
    assert_eq!(shop.requests("silent-paid-cancelled"), [1, 1, 0, 0]);
    resolve(&api, 0, "silent-paid-cancelled", &["--rerun"]);
    for order in ["silent-paid-cancelled", "silent-paid-expired"] {
        assert_eq!(api.result(order).await.output()["refund"], "from the verifier");
        assert_eq!(shop.requests(order), [1; 4]);
    }
    assert_eq!(api.result("silent-expired").await.problem().code, "DEADLINE_EXCEEDED");
    assert_eq!(shop.requests("silent-expired"), [1, 1, 0, 0]);
    stack.wait_until_empty("SKILLET_JOBS").await;
}

#[tokio::test]
async fn a_call_that_settles_holds_no_slot() {
    let (stack, shop) = (Stack::single().await, Shop::with(&[("refund", &REFUND.replace("100ms", "2h"))]));
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&[&shop.server.grant()[..], &["--concurrency", "1"]].concat()).await;
    api.publish_dir(&shop.skills);
    api.submit(refund("lost")).await;
    until("the call settles", async || api.get("lost", Duration::ZERO).await.ok()?.retry_at).await;
    assert_eq!(api.invoke(refund("plain")).await.state(), State::Succeeded);
    assert_eq!(shop.requests("lost"), [1, 0, 0, 0]);
}

#[tokio::test]
async fn not_done_is_not_believed_while_a_frozen_worker_may_still_send_the_payment() {
    let (stack, shop) = (Stack::single().await, Shop::open());
    let (_router, api) = stack.router(&["--ack-wait", "2s"]).await;
    let mut frozen = stack.worker(&shop.server.grant()).await;
    api.publish_dir(&shop.skills);
    for order in ["silent-paid", "silent-unpaid"] {
        api.submit(refund(order)).await;
        shop.server.wait_for(&format!("/pay/{order}"), 1).await;
    }
    frozen.signal(Signal::STOP);
    let _heir = stack.worker(&shop.server.grant()).await;

    assert_eq!(api.result("silent-paid").await.output()["refund"], "from the verifier");
    has_a_ticket(&api, "silent-unpaid", "OUTCOME_UNKNOWN", "may still send it").await;
    frozen.kill();
}

//! Payments to a server that counts them, with the worker killed at each stage of a payment.

use std::{collections::HashSet, time::Duration};

use rustix::process::Signal;

use crate::support::{guests::SkillDir, *};

const MOMENTS: [&str; 3] = ["before", "pay", "after"];

/// Starts the bank. The end of a call's id names either the request that the bank leaves unanswered the first time,
/// or the status that the bank responds with.
fn bank() -> (Upstream, SkillDir) {
    let server = Upstream::start(|received, earlier| {
        let (id, request) = received.path.rsplit_once('/').unwrap();
        match request {
            _ if earlier == 0 && id.ends_with(request) => Reply::Silence,
            "pay" if id.ends_with("500") => Reply::Status(500),
            "after" if id.ends_with("404") => Reply::Status(404),
            "pay" if id.ends_with("402") => Reply::Status(402),
            _ => Reply::Body("ok".into()),
        }
    });
    let skill = |lines: &str| server.dependency() + lines;
    let checkout = "execution: {steps: [{name: charge, type: skill, config: {skill: irreversible, arguments: {{ input }}}}, \
                    {name: receipt, type: skill, config: {skill: idempotent, arguments: {leak: {{ input.after }}}}}], output: {{ steps }}}\n\
                    fallback: [{type: degrade, action: idempotent}]";
    let skill_dir = SkillDir::with(&[
        ("idempotent", &skill("effects: idempotent")),
        ("irreversible", &skill("effects: irreversible\noutput_schema: {paid: number}")),
        (
            "hasty",
            &skill(
                "effects: irreversible\ntimeout_seconds: 3\nfallback: [{type: degrade, action: idempotent}]",
            ),
        ),
        ("checkout", checkout),
    ]);
    (server, skill_dir)
}

fn payment(server: &Upstream, skill: &str, id: &str) -> v1::InvokeRequest {
    let request = |moment: &str| json!({"method": if moment == "pay" { "POST" } else { "GET" }, "url": server.at(&format!("/{id}/{moment}"))});
    call(skill, id, json!({"requests": MOMENTS.map(request)}))
}

fn paid(server: &Upstream, id: &str) -> Vec<String> {
    server
        .received(&format!("/{id}/pay"))
        .iter()
        .map(|request| request.header("idempotency-key").into())
        .collect()
}

#[tokio::test]
async fn a_payment_has_one_key_if_idempotent_and_is_never_sent_twice_if_irreversible() {
    let (stack, (server, skill_dir)) = (Stack::single().await, bank());
    let (_router, api) = stack.router(&["--ack-wait", "2s"]).await;
    let mut doomed = stack.worker(&server.grant()).await;
    api.publish_dir(&skill_dir);
    for (skill, moment) in
        ["idempotent", "irreversible"].into_iter().flat_map(|skill| MOMENTS.map(|moment| (skill, moment)))
    {
        api.submit(payment(&server, skill, &format!("{skill}-{moment}"))).await;
        server.wait_for(&format!("/{skill}-{moment}/{moment}"), 1).await;
    }
    doomed.kill();
    api.submit(payment(&server, "irreversible", "unstarted")).await;
    let _heir = stack.worker(&server.grant()).await;

    let mut keys = HashSet::new();
    for (moment, sent) in MOMENTS.into_iter().zip([1, 2, 2]) {
        let id = format!("idempotent-{moment}");
        assert_eq!(
            (api.result(&id).await.output()["attempt"].take(), paid(&server, &id).len()),
            (json!(2), sent),
            "{id}"
        );
        keys.extend(paid(&server, &id));
    }
    assert_eq!(keys.len(), 3, "one key for each call: {keys:?}");
    for (moment, sent) in MOMENTS.into_iter().zip([0, 1, 1]) {
        let id = format!("irreversible-{moment}");
        let waiting = api.wait_until(&id, State::AwaitingHuman).await;
        assert_eq!((waiting.problem().code.as_str(), waiting.attempts), ("OUTCOME_UNKNOWN", 1));
        assert_eq!(api.submit(payment(&server, "irreversible", &id)).await.ticket_id, waiting.ticket_id);
        assert_eq!(paid(&server, &id).len(), sent, "{id}");
    }
    assert_eq!(
        (api.result("unstarted").await.state(), paid(&server, "unstarted").len()),
        (State::Succeeded, 1)
    );
    stack.wait_until_empty("SKILLET_JOBS").await;

    // A person has found that nothing was paid.
    api.cli(&["tickets", "resolve", "irreversible-before", "--rerun", "--json"]).json(0);
    assert_eq!(
        (api.result("irreversible-before").await.state(), paid(&server, "irreversible-before").len()),
        (State::Succeeded, 1)
    );
}

#[tokio::test]
async fn whatever_leaves_irreversible_work_in_doubt_makes_a_ticket_and_never_a_degrade() {
    let (stack, (server, skill_dir)) = (Stack::single().await, bank());
    let (_router, api) = stack.router(&[]).await;
    let mut worker = stack.worker(&[&server.grant()[..], &["--drain-timeout", "0"]].concat()).await;
    api.publish_dir(&skill_dir);
    assert_eq!(
        api.invoke(payment(&server, "irreversible", "declined-402")).await.problem().code,
        "SKILL_FAILED"
    );

    let in_doubt = async |id: &str, words: &str| {
        let waiting = api.wait_until(id, State::AwaitingHuman).await;
        assert!(
            waiting.problem().code == "OUTCOME_UNKNOWN" && waiting.problem().message.contains(words),
            "{waiting:?}"
        );
        assert_eq!((paid(&server, id).len(), waiting.fallbacks.len()), (1, 1), "{id}");
    };
    api.submit(payment(&server, "hasty", "timeout-pay")).await;
    api.submit(payment(&server, "hasty", "error-500")).await;
    api.submit(payment(&server, "hasty", "receipt-404")).await;
    api.submit(v1::InvokeRequest {
        deadline: Duration::from_secs(5).try_into().ok(),
        ..payment(&server, "irreversible", "deadline-pay")
    })
    .await;
    for id in ["cancel-pay", "drain-pay"] {
        api.submit(payment(&server, "irreversible", id)).await;
        server.wait_for(&format!("/{id}/pay"), 1).await;
    }
    assert_eq!(api.cli(&["cancel", "cancel-pay", "--json"]).json(3)["state"], "awaiting_human");
    for (id, words) in [
        ("timeout-pay", "TIMEOUT"),
        ("error-500", "answered 500"),
        ("receipt-404", "answered 404"),
        ("deadline-pay", "deadline passed"),
        ("cancel-pay", "cancelled"),
    ] {
        in_doubt(id, words).await;
    }
    worker.signal(Signal::TERM);
    assert_eq!(worker.exit_code().await, Some(0));
    in_doubt("drain-pay", "was stopped").await;
    stack.wait_until_empty("SKILLET_JOBS").await;
}

#[tokio::test]
async fn a_composite_resumes_after_a_person_gives_the_payments_output() {
    let (stack, (server, skill_dir)) = (Stack::single().await, bank());
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&server.grant()).await;
    api.publish_dir(&skill_dir);
    assert_eq!(api.cli(&["show", "checkout", "--json"]).json(0)["effects"], "irreversible");
    api.submit(payment(&server, "checkout", "order-500")).await;
    assert!(
        api.wait_until("order-500", State::AwaitingHuman).await.problem().message.contains("step `charge`")
    );

    let resolve = |status, step, output| {
        api.cli(&["tickets", "resolve", "order-500", "--json", "--step", step, "--output", output])
            .json(status)
    };
    assert_problem(&resolve(1, "receipt", "{}"), "REQUEST_INVALID", "Name one of: charge.");
    assert_problem(
        &resolve(1, "charge", r#"{"paid": true}"#),
        "REQUEST_INVALID",
        "`output_schema` of `irreversible`",
    );
    resolve(0, "charge", r#"{"paid": 19.90}"#);
    let done = api.result("order-500").await;
    assert!(done.output_json.starts_with(r#"{"charge":{"paid":19.90},"receipt":{"#), "{done:?}");
    assert_eq!(paid(&server, "order-500").len(), 1);

    // The receipt fails after the charge, and the degrade target would charge again.
    let mut request = payment(&server, "checkout", "half");
    request.arguments_json = request.arguments_json.replacen('{', r#"{"after": "ABSENT","#, 1);
    api.submit(request).await;
    api.wait_until("half", State::AwaitingHuman).await;
    api.cli(&["tickets", "resolve", "half", "--fail", "--json"]).json(0);
    let half = api.result("half").await;
    assert_eq!(
        (half.state(), half.problem().retry(), paid(&server, "half").len()),
        (State::Failed, v1::Retry::Never, 1)
    );
    assert!(half.problem().fix.contains("`charge` is done"), "{half:?}");
}

//! What each answer of a verifying skill leads to.

use super::*;

#[tokio::test]
async fn done_goes_on_not_done_fails_and_only_the_rest_needs_a_person() {
    let (stack, shop) = (Stack::single().await, Shop::open());
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&shop.server.grant()).await;
    api.publish_dir(&shop.skills);
    for order in ["lost-down", "plain", "lost-paid", "lost-late-paid", "lost", "lost-vague", "lost-garbled"] {
        api.submit(refund(order)).await;
    }

    assert_eq!(api.result("plain").await.output()["refund"], "from the payment");
    assert_eq!(shop.requests("plain"), [1, 0, 1, 1]);
    for (order, asked) in [("lost-paid", 1), ("lost-late-paid", 2)] {
        let done = api.result(order).await;
        assert_eq!((done.output(), done.ticket_id.as_str()), (json!({"refund": "from the verifier"}), ""));
        assert!(done.steps.iter().any(|step| step.path == "pay/verify:refund_status" && step.runs == asked));
        assert!(done.steps.iter().all(|step| step.state == "succeeded"), "{done:?}");
        assert_eq!(shop.requests(order), [1, asked as usize, 1, 1]);
        shop.assert_asked_about_the_key_that_was_sent(order);
    }

    let unpaid = api.result("lost").await;
    assert_eq!((unpaid.problem().code.as_str(), unpaid.problem().retry()), ("NOT_DONE", v1::Retry::NewId));
    assert_eq!((unpaid.ticket_id.as_str(), unpaid.steps[0].runs), ("", 1));
    assert_eq!(shop.requests("lost"), [1, 1, 0, 0]);
    let started = |path: &str| {
        let at = unpaid.steps.iter().find(|step| step.path == path).unwrap().started_at.unwrap();
        (at.seconds, at.nanos)
    };
    assert!(started("pay/request") < started("pay/verify:refund_status"), "a step shows its real run");

    has_a_ticket(&api, "lost-vague", "OUTCOME_UNKNOWN", r#"but: {"done":"false"}"#).await;
    has_a_ticket(&api, "lost-garbled", "OUTCOME_UNKNOWN", "breaks the `output_schema` of `refund_pay`").await;
    has_a_ticket(&api, "lost-down", "OUTCOME_UNKNOWN", "`refund_status` failed with SKILL_UNAVAILABLE").await;
    assert_eq!(shop.requests("lost-down"), [1, 4, 0, 0]);
    let ticket = api.cli(&["tickets", "show", "lost-down", "--json"]).json(0);
    assert_eq!(ticket["unfinished_steps"], json!(["pay", "pay/request"]));

    // Both runs have one key, and the second verification does not replay the first one's answer.
    resolve(&api, 0, "lost-vague", &["--rerun"]);
    assert_eq!(api.result("lost-vague").await.problem().code, "NOT_DONE");
    let sent = shop.received("pay", "lost-vague");
    assert_eq!(sent[0].header("idempotency-key"), sent[1].header("idempotency-key"));
}

#[tokio::test]
async fn a_ticket_keeps_the_logs_of_the_work_that_could_not_be_verified() {
    let composite = "effects: irreversible
execution:
  steps:
    - name: pay
      type: component
      config: {component: skill.wasm, params: {panic: true, requests: [{method: POST, url: 'URL/pay/lost'}]}}
      verify: {skill: refund_status, after: 0, arguments: {order: vague, key: '{{ idempotency_key }}'}}";
    let (stack, shop) = (Stack::single().await, Shop::with(&[("refund", composite)]));
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&shop.server.grant()).await;
    api.publish_dir(&shop.skills);
    api.submit(refund("lost")).await;
    has_a_ticket(&api, "lost", "OUTCOME_UNKNOWN", "gave no `done`").await;
    let ticket = api.cli(&["tickets", "show", "lost", "--json"]).json(0);
    assert!(ticket["logs"].as_str().unwrap().contains("answered 504"), "{ticket}");
}

#[test]
fn the_verifier_gets_the_key_that_a_step_sets_for_itself() {
    let own =
        PAY.replace("method: POST,", "method: POST, headers: {Idempotency-Key: 'r/{{ input.order }}'},");
    let shop = Shop::with(&[("refund_pay", &own)]);
    shop.run(0, "lost-paid");
    assert_eq!(shop.received("status", "lost-paid")[0].parameter("key"), "r/lost-paid");
}

#[test]
fn a_component_sends_the_key_that_is_verified_or_else_its_doubt_goes_to_a_person() {
    let composite = REFUND.replace(
        "refund_pay, arguments: {order: '{{ input.order }}'}",
        "refund_pay, arguments: '{{ input.pay }}'",
    );
    let shop = Shop::with(&[("refund_pay", "effects: irreversible"), ("refund", &composite)]);
    let post = |path: &str| json!({"method": "POST", "url": shop.server.at(path)});
    let run = |status, order: &str, requests: Value| {
        let arguments = json!({"order": order, "pay": {"requests": requests}});
        shop.skills.run(status, "refund", arguments, &shop.server.grant())
    };
    run(0, "lost-paid", json!([post("/pay/lost-paid")]));
    shop.assert_asked_about_the_key_that_was_sent("lost-paid");

    let second = run(1, "lost", json!([post("/sign-in/lost"), post("/pay/lost")]));
    assert_problem(&second, "OUTCOME_UNKNOWN", "under another key");
    assert_eq!(shop.requests("lost"), [1, 0, 0, 0]);
}

#[test]
fn nothing_is_paid_that_could_not_be_verified_for_want_of_an_argument() {
    let strict = format!("input_schema: {{order: {{type: string, maxLength: 3}}, key: string}}\n{STATUS}");
    let shop = Shop::with(&[("refund_status", &strict)]);
    assert_problem(&shop.run(1, "too-long"), "PARAM_INVALID", "was not started");
    assert_eq!(shop.requests("too-long"), [0; 4]);
}

#[test]
fn a_case_mocks_a_lost_reply_and_skips_the_settling_time() {
    let shop = Shop::with(&[("refund", &REFUND.replace("100ms", "12h"))]);
    let cases = "
given:
  http:
    - {url: 'URL/pay/7', error: reset}
    - {url: 'URL/record/7', body: {email: ann@example.com}}
    - {url: 'URL/mail/7'}
cases:
  - name: done
    arguments: {order: '7'}
    given: {http: [{url: 'URL/status/7', body: {done: true, output: {id: r1}}}]}
    expect: {output: {refund: r1}, that: [\"requests[1].query.key == requests[0].headers['idempotency-key']\"]}
  - name: not done
    arguments: {order: '7'}
    given: {http: [{url: 'URL/status/7', body: {done: false}}]}
    expect: {state: failed, problem: NOT_DONE}
  - name: unknown
    arguments: {order: '7'}
    given: {http: [{url: 'URL/status/7', status: 500}]}
    expect: {state: awaiting_human, problem: OUTCOME_UNKNOWN}
  - name: half done
    arguments: {order: '7'}
    given: {http: [{url: 'URL/pay/7', body: {id: r1}}, {url: 'URL/record/7', status: 403}]}
    expect: {state: awaiting_human, problem: UPSTREAM_DENIED}
";
    shop.skills.write("refund/cases.yaml", cases.replace("URL", &shop.server.url));
    let folder = shop.skills.0.path().join("refund");
    let tested = Output::of(&mut skillet(&["test", text(&folder), "--skills", shop.skills.root()]));
    assert_eq!(tested.status, 0, "{tested:?}");
    assert!(shop.server.received("/").is_empty());
}

#[tokio::test]
async fn nothing_is_paid_while_the_verifier_is_disabled() {
    let (stack, shop) = (Stack::single().await, Shop::open());
    let (_router, api) = stack.router(&[]).await;
    api.publish_dir(&shop.skills);
    api.cli(&["disable", "--json", "refund_status", "--reason", "It lies."]).json(0);
    // A worker that starts now has seen the registry as it is.
    let _worker = stack.worker(&shop.server.grant()).await;
    let failed = api.invoke(refund("plain")).await;
    assert!(failed.problem().message.contains("`pay` could not be verified"), "{failed:?}");
    assert_eq!((failed.state(), shop.requests("plain")), (State::Failed, [0; 4]));
}

#[test]
fn done_without_an_output_goes_on_only_if_nothing_uses_that_output() {
    let pay = PAY.replace("output_schema: {id: {type: string, required: true}}\n", "");
    let shop = Shop::with(&[("refund_pay", &pay)]);
    assert_problem(&shop.run(1, "lost-bare"), "OUTCOME_UNKNOWN", "gave no `output`");
    assert_eq!(shop.requests("lost-bare"), [1, 1, 0, 0]);

    let (first_step, _) = REFUND.split_once("    - name: record").unwrap();
    let shop =
        Shop::with(&[("refund_pay", &pay), ("refund", &format!("{first_step}  output: {{paid: true}}"))]);
    assert_eq!(shop.run(0, "lost-bare")["output"], json!({"paid": true}));
}

//! A `retry` or a `verify` that could repeat or lose a payment is refused, and does nothing if a release brings it about.

use super::*;

const TWO_WRITES: &str = "effects: irreversible
execution:
  steps:
    - {name: request, type: http, config: {method: POST, url: 'URL/pay/{{ input.order }}'}}
    - {name: fee, type: http, config: {method: POST, url: 'URL/fee/{{ input.order }}'}}";

#[test]
fn check_refuses_an_unsafe_retry_or_verify() {
    let edited = |from: &str, to: &str| ("refund", REFUND.replace(from, to));
    for ((skill, lines), words) in [
        (edited("      verify:", "      retry: {}\n      verify:"), "calls an irreversible skill"),
        (edited("effects: idempotent", "effects: irreversible"), "an irreversible step cannot be retried"),
        (
            edited("retry: {max", "verify: {skill: refund_status}\n      retry: {max"),
            "only an irreversible step",
        ),
        (edited("skill: refund_pay", "skill: refund_status"), "`refund_status` is not irreversible"),
        (edited("100ms", "2 moons"), "Write a time such as"),
        (edited("{{ idempotency_key }}", "{{ steps.pay.id }}"), "`pay` has not run by then"),
        (("refund_status", format!("effects: idempotent\n{STATUS}")), "must have no effects"),
        (
            ("refund_status", "input_schema: {id: {type: string, required: true}}".into()),
            "needs the argument `id`",
        ),
        (("refund_pay", TWO_WRITES.into()), "has 2 with effects"),
        (("refund_pay", format!("fallback: [{{type: degrade, action: mail}}]\n{PAY}")), "has 2 with effects"),
    ] {
        let shop = Shop::with(&[(skill, &lines)]);
        let checked = Output::of(&mut skillet(&["check", "--json", shop.skills.root()]));
        assert!(checked.status == 1 && checked.stdout.contains(words), "{words}: {checked:?}");
    }
}

#[tokio::test]
async fn a_release_of_a_called_skill_can_switch_off_a_retry_or_a_verify_but_not_make_it_unsafe() {
    let retried = "execution: {steps: [{name: a, type: skill, retry: {backoff_seconds: 0.01}, \
                   config: {skill: lookup, arguments: '{{ input }}'}}]}";
    let (stack, shop) = (Stack::single().await, Shop::with(&[("lookup", STATUS), ("retried", retried)]));
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&shop.server.grant()).await;
    api.publish_dir(&shop.skills);
    for (name, lines) in
        [("refund_pay", TWO_WRITES.into()), ("lookup", format!("effects: irreversible\n{STATUS}"))]
    {
        let lines = shop.server.dependency() + &lines.replace("URL", &shop.server.url);
        shop.skills.write(&format!("{name}/skill.yaml"), guests::manifest(name, "2.0.0", &lines));
        let folder = shop.skills.0.path().join(name);
        let gated = api.cli(&["publish", "--json", "--promote", text(&folder)]);
        assert!(gated.status == 1 && gated.stdout.contains("it would break"), "{gated:?}");
        api.force_publish(text(&folder)).json(0);
    }

    api.submit(refund("lost")).await;
    has_a_ticket(&api, "lost", "OUTCOME_UNKNOWN", "504").await;
    assert_eq!(api.invoke(call("retried", "down", json!({"order": "down"}))).await.state(), State::Failed);
    assert_eq!(["lost", "down"].map(|order| shop.requests(order)), [[1, 0, 0, 0], [0, 1, 0, 0]]);
}

//! Calls that run only after a person has confirmed them.

use crate::{
    access::SecuredStack,
    support::{guests::*, *},
};

#[tokio::test]
async fn nothing_runs_until_it_is_confirmed_and_then_it_runs_as_it_was_shown() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let worker = stack.worker(&[]).await;
    api.publish_probe("pay", "confirm: caller\neffects: irreversible\ninput_schema: {amount: integer}").await;
    let invoke = |id: &str, flags: &[&str]| {
        api.cli(
            &[&["invoke", "pay", "--json", "--request-id", id, "--args", r#"{"amount": "5"}"#], flags]
                .concat(),
        )
        .json(3)
    };

    assert_eq!(line(&invoke("yes", &[])["confirmation"], &["by", "arguments"]), r#"caller | {"amount":5}"#);
    assert_eq!(line(&invoke("yes", &[]), &["state", "replayed"]), "needs_confirmation | true");
    invoke("no", &[]);
    assert_eq!(api.cancel("no").await.state(), State::Cancelled);
    invoke("late", &["--deadline", "1s"]);
    assert_eq!(api.result("late").await.problem().code, "CONFIRMATION_EXPIRED");
    for (id, state) in [("no", "cancelled"), ("late", "failed")] {
        assert_eq!(api.cli(&["confirm", id, "--json"]).json(1)["state"], state);
    }
    assert_eq!(
        (worker.logged(&["attempt started"]), stack.stream("SKILLET_JOBS").await.state.last_sequence),
        (0, 0)
    );

    api.try_publish(&manifest("pay", "2.0.0", ""), probe()).await.unwrap();
    let done = api.cli(&["confirm", "yes", "--json"]).json(0);
    assert_eq!((&done["version"], &done["output"]["arguments"]), (&json!("1.0.0"), &json!({"amount": 5})));
    assert_eq!(api.cli(&["confirm", "yes", "--json"]).json(0)["output"], done["output"]);
    stack.wait_until_empty("SKILLET_WAITING").await;
}

#[tokio::test]
async fn invoke_with_yes_confirms_what_its_caller_may_confirm() {
    let secured = SecuredStack::start(&[("bot", "roles: [agent]")], &[]).await;
    let _worker = secured.stack.worker(&[]).await;
    let (operator, bot) = (secured.of("ops"), secured.of("bot"));
    operator.publish_probe("pay", "confirm: caller").await;
    operator.publish_probe("refund", "confirm: operator").await;
    let invoke = |skill: &str, id: &str, flags: &[&str]| {
        bot.cli(&[&["invoke", skill, "--json", "--request-id", id], flags].concat())
    };

    assert_eq!(invoke("pay", "at-once", &["--yes"]).json(0)["state"], "succeeded");
    assert_eq!(invoke("pay", "later", &[]).json(3)["state"], "needs_confirmation");
    assert_eq!(invoke("pay", "later", &["--yes"]).json(0)["state"], "succeeded");

    let denied = invoke("refund", "denied", &["--yes"]).json(1);
    assert_eq!(denied["state"], "needs_confirmation");
    assert_eq!(denied["problem"]["code"], "PERMISSION_DENIED");
    let id = denied["invocation_id"].as_str().unwrap();
    assert_eq!(operator.cli(&["confirm", id, "--json"]).json(0)["state"], "succeeded");
}

#[tokio::test]
async fn a_skill_inherits_the_strictest_effects_and_confirmation_of_those_it_may_run() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let skill_dir = SkillDir::with(&[
        (
            "outer",
            "input_schema: {n: {type: integer, maximum: 9, clamp: true}}\nexecution: {steps: [{name: it, type: skill, config: {skill: inner}}]}",
        ),
        ("inner", "confirm: caller\nfallback: [{type: degrade, action: risky}]"),
        ("risky", "confirm: operator\neffects: idempotent"),
    ]);
    api.publish_dir(&skill_dir);
    assert_eq!(
        lines(&api.cli(&["list", "--json"]).json(0)["skills"], &["effects", "confirm"]),
        ["idempotent | operator"; 3]
    );
    assert_eq!(
        api.invoke(call("outer", "", json!({"n": 10}))).await.problem().code,
        "PARAM_INVALID",
        "it is not clamped"
    );
    assert_eq!(api.invoke(call("outer", "asked", "{}")).await.confirmation.unwrap().by, "operator");
    assert_eq!(lines(&api.cli(&["tickets", "--json"]).json(0)["confirmations"], &["request_id"]), ["asked"]);

    assert_problem(&skill_dir.run(1, "outer", json!({}), &[]), "REQUEST_INVALID", "add --yes");
    skill_dir.run(0, "outer", json!({}), &["--yes"]);
}

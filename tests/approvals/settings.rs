//! Settings: changing one, its value in a call, and carrying it to another cluster.

use super::*;
use crate::support::guests::*;

#[tokio::test]
async fn a_call_keeps_the_values_of_its_acceptance_and_every_router_sees_a_change_at_once() {
    let stack = Stack::single().await;
    let ((_first, api), (_second, other)) = (stack.router(&[]).await, stack.router(&[]).await);
    let quote = "dependencies: {settings: [LIMIT]}
execution: {steps: [{name: it, type: skill, config: {skill: echo, arguments: {limit: '{{ settings.LIMIT }}'}}}]}";
    api.publish_probe("echo", "").await;
    let published = api.force_publish(SkillDir::with(&[("quote", quote)]).root()).json(0);
    assert_eq!(published["skills"][0]["missing_settings"], json!(["LIMIT"]));
    assert_problem(&cli_json(&api, 1, &["invoke", "quote"]), "SETTING_MISSING", "skillet settings set LIMIT");

    let exact = "12345678901234567890.10";
    set_limit(&api, exact);
    api.submit(call("quote", "early", "{}")).await;
    set_limit(&other, "7");
    api.submit(call("quote", "late", "{}")).await;
    let _worker = stack.worker(&[]).await;
    for (id, limit) in [("early", exact), ("late", "7")] {
        let done = api.result(id).await;
        assert_eq!(done.settings_json, format!(r#"{{"LIMIT":{limit}}}"#));
        assert!(done.output_json.contains(&format!(r#""limit":{limit}"#)), "{done:?}");
    }
}

#[tokio::test]
async fn every_change_is_kept_and_exported_and_a_change_of_type_must_be_meant() {
    let (stack, fresh) = (Stack::single().await, Stack::single().await);
    let ((_router, api), (_other, copy)) = (stack.router(&[]).await, fresh.router(&[]).await);
    set_limit(&api, "50");
    set_limit(&api, "50");
    let as_text = ["settings", "set", "LIMIT", r#""50""#, "--reason", "As text."];
    assert_problem(&cli_json(&api, 1, &as_text), "REQUEST_INVALID", "--change-type");
    cli_json(&api, 0, &[&as_text[..], &["--change-type"]].concat());

    let history = cli_json(&api, 0, &["settings", "history"]);
    assert_eq!(
        lines(&history["changes"], &["revision", "old_value", "value", "by", "reason"]),
        ["1 | null | 50 | anonymous | Policy.", "2 | 50 | 50 | anonymous | As text."]
    );
    let archive = stack.folder.path().join("all.tar");
    cli_json(&api, 0, &["export", text(&archive)]);
    for _ in 0..2 {
        cli_json(&copy, 0, &["import", text(&archive)]);
        assert_eq!(cli_json(&copy, 0, &["settings", "history"]), history);
    }
    assert_eq!(cli_json(&copy, 0, &["settings"])["settings"][0]["value"], "50");
}

#[test]
fn a_template_reads_only_the_settings_that_its_manifest_lists() {
    let skill_dir = SkillDir::with(&[("pay", &PAY.replace("[LIMIT]", "[OTHER]"))]);
    let checked = Output::of(&mut skillet(&["check", skill_dir.root()]));
    assert_eq!(checked.status, 1);
    assert!(format!("{}{}", checked.stdout, checked.stderr).contains("LIMIT"), "{checked:?}");
}

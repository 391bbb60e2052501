//! A token reaches only the skill that the caller named, and the skills to which that skill passes it on.

use super::*;
use crate::support::guests::manifest;

const CALLS_INNER: &str = "{name: inner, type: skill, config: {skill: inner, arguments: {path: inner}}}";

#[tokio::test]
async fn a_call_that_lacks_its_token_or_was_routed_is_rejected_before_it_is_stored() {
    let fleet = Fleet::start(|received, _| echo(200, received)).await;
    let (_router, api) = fleet.router(KEY, &[]).await;
    let _worker = fleet.worker(KEY, &[]).await;
    fleet.publish(&api, &[("orders", "examples: [weigh the pumpkins]")]);
    assert_eq!(api.cli(&["show", "orders", "--json"]).json(0)["credentials"], json!(["user"]));

    let credentials = call_as(FIRST, "", "").credentials;
    let routed =
        v1::InvokeRequest { credentials, ..by_query("weigh the pumpkins", "one", json!({"path": "one"})) };
    let misnamed = v1::InvokeRequest {
        credentials: [("other".into(), FIRST.into())].into(),
        ..call("orders", "one", "{}")
    };
    for (request, code, words) in [
        (call("orders", "one", "{}"), "CREDENTIAL_MISSING", "Do not ask for a token"),
        (misnamed, "CREDENTIAL_MISSING", "the credential `user`"),
        (
            v1::InvokeRequest { subject: None, ..call_as(FIRST, "orders", "one") },
            "SUBJECT_MISSING",
            "--subject",
        ),
        (routed, "CREDENTIAL_MISSING", "call it by its name"),
        (call_as(&format!("Bearer {FIRST}"), "orders", "one"), "REQUEST_INVALID", "no `Bearer`"),
        (call_as(&FIRST.repeat(1000), "orders", "one"), "REQUEST_TOO_LARGE", "16.0 KiB"),
    ] {
        let refused = api.invoke(request).await;
        let said = refused.problem().to_string();
        assert!(refused.state() == State::Rejected && said.starts_with(code), "{said}");
        assert!(said.contains(words) && !said.contains(MARK), "{said}");
    }
    assert_eq!(fleet.stack.stream("SKILLET_LEDGER").await.state.last_sequence, 0);
    let longest = "x".repeat(16 << 10);
    api.invoke(call_as(&longest, "orders", "one")).await.output();
    assert_eq!(tokens_at(&fleet.server, "/"), [longest]);
}

#[tokio::test]
async fn a_release_of_a_called_skill_cannot_take_a_token_that_is_not_passed_on() {
    let fleet = Fleet::start(|received, _| echo(200, received)).await;
    let Fleet { server, .. } = &fleet;
    let (_router, api) = fleet.router(KEY, &[]).await;
    let _worker = fleet.worker(KEY, &[]).await;
    let calls_middle = "{name: middle, type: skill, config: {skill: middle}}";
    let skills = SkillDir::with(&[
        ("inner", ""),
        ("middle", &format!("execution: {{steps: [{CALLS_INNER}]}}")),
        ("indirect", &with_steps(server, calls_middle, "")),
        ("direct", &with_steps(server, CALLS_INNER, "")),
    ]);
    api.publish_dir(&skills);

    let change = "change: {why: It acts for the user., impact: It needs a token.}";
    skills.write("inner/skill.yaml", manifest("inner", "1.1.0", &acts_for_a_user(server, change)));
    let inner = format!("{}/inner", skills.root());
    let gated = api.cli(&["publish", &inner, "--json"]).json(1).to_string();
    assert!(gated.contains("it now needs the credential `user`"), "{gated}");
    api.force_publish(&inner).json(0);

    let refused = api.invoke(call_as(FIRST, "indirect", "indirect")).await;
    assert!(refused.problem().message.contains("which `middle` does not pass on"), "{refused:?}");
    assert!(server.received("/").is_empty());
    api.invoke(call_as(FIRST, "direct", "direct")).await.output();
    assert_eq!(tokens_at(server, "/"), [FIRST]);
}

#[test]
fn check_finds_a_credential_that_is_not_listed_or_cannot_be_used() {
    let server = Upstream::start(|_, _| Reply::Status(200));
    let sends = acts_for_a_user(&server, "");
    for (lines, words) in [
        (sends.replace(", credentials: [user]", ""), "List it under `dependencies.credentials`"),
        (sends.replace("credential: user", &format!("credential: '{FIRST}'")), "is not a credential's name"),
        (sends.replace("credential: user", "credential: user, bearer: KEY"), "only one way"),
        (format!("execution: {{steps: [{CALLS_INNER}]}}"), "`inner` needs the credential `user`"),
        ("fallback: [{type: degrade, action: inner}]".into(), "`inner` needs the credential `user`"),
        ("dependencies: {credentials: [user]}".into(), "a component never gets"),
        (sends.replace("[user]", "[user], subject: optional"), "always needs a subject"),
    ] {
        let skills = SkillDir::with(&[("inner", &sends), ("outer", &lines)]);
        let checked = Output::of(&mut skillet(&["check", skills.root(), "--json"])).json(1);
        assert_problem(&checked, "PACKAGE_INVALID", words);
    }
}

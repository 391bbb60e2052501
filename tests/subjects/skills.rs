//! What a skill sees of the subject, and that one which relies on it never runs without it.

use std::fs;

use super::*;
use crate::fast_path;

const GREETS: &str = "execution: {steps: [{name: a, type: render_template, config: {template: a.txt}}]}";

fn calls(skill: &str) -> String {
    format!("execution: {{steps: [{{name: a, type: skill, config: {{skill: {skill}}}}}]}}")
}

fn reads_variable() -> Value {
    json!({"action": "read_variable", "target": "SKILLET_SUBJECT"})
}

/// `greet` reads the subject in a template file, which `outer` reaches by a step and `spare` by a fallback.
fn greeters() -> SkillDir {
    let skills = SkillDir::with(&[
        ("greet", GREETS),
        ("lenient", GREETS),
        ("outer", &calls("greet")),
        (
            "spare",
            &format!(
                "{GREETS}\nvalid_result: 'false'\nfallback: [{{type: degrade, action: greet, on_error: [INVALID_RESULT]}}]"
            ),
        ),
        (
            "owner",
            &format!(
                "{GREETS}\nvalid_result: call.subject == 'dana'\nresult_summarizer: 'For {{{{ call.subject }}}}'"
            ),
        ),
    ]);
    skills.write("greet/a.txt", "{{ call.subject }}");
    skills.write("lenient/a.txt", "{{ call.subject | default('guest') }}");
    skills.write("spare/a.txt", "unused");
    skills.write("owner/a.txt", "mine");
    skills
}

#[tokio::test]
async fn the_subject_reaches_steps_and_fallbacks_and_a_skill_that_reads_it_is_rejected_without_one() {
    let skills = greeters();
    let stack = Stack::single().await;
    let ((_router, api), _worker) = tokio::join!(stack.router(&[]), stack.worker(&[]));
    api.publish_dir(&skills);
    for skill in ["greet", "outer", "spare", "owner"] {
        let refused = api.invoke(call(skill, skill, "{}")).await;
        assert_eq!(
            (refused.state(), &*refused.problem().code),
            (State::Rejected, "SUBJECT_MISSING"),
            "{skill}"
        );
        assert_problem(&skills.run(1, skill, json!({}), &[]), "SUBJECT_MISSING", "--subject");
    }
    assert_eq!(stack.stream("SKILLET_LEDGER").await.state.last_sequence, 0);
    assert_eq!(api.cli(&["show", "outer", "--json"]).json(0)["needs_subject"], true);

    for skill in ["greet", "outer", "spare", "lenient"] {
        let result = api.invoke(of(ODD, call(skill, skill, "{}"))).await;
        assert_eq!(result.output_json, json!(ODD).to_string(), "{result:?}");
    }
    assert_eq!(skills.run(0, "outer", json!({}), &["--subject", ODD])["output"], ODD);
    assert_eq!(api.invoke(call("lenient", "guest", "{}")).await.output(), "guest");
    assert_eq!(api.invoke(of(DANA, call("owner", "own", "{}"))).await.summary, "For dana");
    assert_eq!(api.invoke(of(ODD, call("owner", "other", "{}"))).await.problem().code, "INVALID_RESULT");
}

#[tokio::test]
async fn a_guest_reads_its_own_subject_also_on_the_fast_path_and_can_demand_one() {
    let stack = Stack::single().await;
    let ((_router, api), _worker) =
        tokio::join!(stack.router(&fast_path::ROUTER), stack.worker(&fast_path::WORKER));
    api.publish_probe("probe", "").await;
    api.publish_probe("strict", "dependencies: {subject: required}").await;
    assert_eq!(api.invoke(call("strict", "strict", "{}")).await.problem().code, "SUBJECT_MISSING");
    assert_eq!(api.invoke(of(ODD, call("strict", "strict", reads_variable()))).await.output(), ODD);

    fast_path::warm_up(&api, "probe").await;
    let [_, jobs] = fast_path::writes(&stack).await;
    let subjects = Vec::from_iter((0..8).map(|number| format!("user {number}")));
    let calls =
        subjects.iter().map(|subject| api.invoke(of(subject, call("probe", subject, reads_variable()))));
    let seen = Vec::from_iter(futures::future::join_all(calls).await.iter().map(InvocationExt::output));
    assert_eq!(json!(seen), json!(subjects));
    assert_eq!(fast_path::writes(&stack).await[1], jobs);

    let forged = api
        .try_publish(&manifest("forged", "1.0.0", "dependencies: {secrets: [SKILLET_SUBJECT]}"), probe())
        .await;
    assert!(format!("{forged:?}").contains("does not start with SKILLET_"), "{forged:?}");
}

#[tokio::test]
async fn no_release_and_no_named_version_quietly_drops_the_subject() {
    let skills = SkillDir::with(&[("greet", GREETS)]);
    let stack = Stack::single().await;
    let ((_router, api), _worker) = tokio::join!(stack.router(&[]), stack.worker(&[]));
    let change = format!("{GREETS}\nchange: {{why: A test., impact: A test.}}");
    let gated = |version, template: &str| {
        skills.write("greet/skill.yaml", manifest("greet", version, &change));
        skills.write("greet/a.txt", template);
        api.cli(&["publish", skills.root(), "--json"]).json(1).to_string()
    };
    skills.write("greet/a.txt", "Everyone's orders");
    api.publish_dir(&skills);
    assert!(gated("1.1.0", "Orders of {{ call.subject }}").contains("it now needs a subject"));
    api.publish_dir(&skills);
    assert!(gated("1.2.0", "Everyone's orders").contains("no longer relies on the subject"));

    let named = api.invoke(of(DANA, call("greet@1.0.0", "old", "{}"))).await;
    assert!(
        named.state() == State::Rejected && named.problem().message.contains("ignores the end user"),
        "{named:?}"
    );
    assert_eq!(api.invoke(of(DANA, call("greet@1.1.0", "live", "{}"))).await.output(), "Orders of dana");
}

#[tokio::test]
async fn a_case_has_its_own_subject_or_a_default_and_a_captured_case_keeps_its_calls() {
    let skills = greeters();
    let greet = format!("{}/greet", skills.root());
    let cases = "cases:
  - {name: default, expect: {output: subject-for-a-test}}
  - {name: own, given: {subject: 17}, expect: {output: '17'}}
  - {name: real, real: true, given: {subject: dana}, expect: {output: dana}}
";
    skills.write("greet/cases.yaml", cases);
    let stack = Stack::single().await;
    let ((_router, api), _worker) = tokio::join!(stack.router(&[]), stack.worker(&[]));
    api.cli(&["publish", &greet, "--json"]).json(0);
    api.invoke(of(ODD, call("greet", "seen", "{}"))).await.output();
    cli(&api, ODD, &["capture", "seen", &greet]).json(0);
    assert!(fs::read_to_string(format!("{greet}/cases.yaml")).unwrap().contains("李 四"));
    Output::of(&mut skillet(&["test", &greet, "--json"])).json(0);

    skills.write("greet/a.txt", "{{ call.subjekt }}");
    let checked = Output::of(&mut skillet(&["check", &greet, "--json"])).json(1);
    assert_problem(&checked, "PACKAGE_INVALID", "but it has `subject`");
}

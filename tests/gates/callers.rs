//! The `callers` gate, and publishing a skill together with its callers.

use std::path::PathBuf;

use super::*;
use crate::access::SecuredStack;

const SHOP: &str = "given: {http: [{url: 'https://shop.example/order', body: {total: 5}}]}";

fn write(root: &Path, name: &str, version: &str, rest: &str, cases: &str) -> PathBuf {
    let folder = root.join(name);
    fs::create_dir_all(&folder).unwrap();
    let manifest = format!(
        "name: {name}\nversion: {version}\ndescription: The {name}.\ninternal: {}\n{NOTES}{rest}",
        name != "refund"
    );
    fs::write(folder.join("skill.yaml"), manifest).unwrap();
    fs::write(folder.join("cases.yaml"), format!("{SHOP}\ncases: [{cases}]")).unwrap();
    folder
}

/// A skill that gives an order's total under the name `field`.
fn lookup(root: &Path, version: &str, field: &str) -> PathBuf {
    let steps = "steps: [{name: get, type: http, config: {url: 'https://shop.example/order'}}]";
    let rest = format!(
        "dependencies: {{http: ['https://shop.example']}}\nexecution: {{{steps}, output: {{{field}: '{{{{ steps.get.body.total }}}}'}}}}"
    );
    write(root, "lookup", version, &rest, "{name: runs, expect: {state: succeeded}}")
}

/// A skill that calls `callee`, and gives its `field` as `amount`.
fn caller(root: &Path, name: &str, version: &str, callee: &str, field: &str) -> PathBuf {
    let steps = format!("steps: [{{name: order, type: skill, config: {{skill: '{callee}'}}}}]");
    let rest = format!("execution: {{{steps}, output: {{amount: '{{{{ steps.order.{field} }}}}'}}}}");
    write(root, name, version, &rest, "{name: pays the total, expect: {output: {amount: 5}}}")
}

#[tokio::test]
async fn a_release_that_fails_a_callers_case_is_stopped_and_a_rollback_is_not() {
    let secured = SecuredStack::start(&[("ci", "roles: [publisher], skills: [lookup, refund]")], &[]).await;
    let (ops, root) = (secured.of("ops"), secured.stack.folder.path());
    let mut worker = secured.stack.worker(&[]).await;
    publish(&ops, &lookup(root, "1.0.0", "total"), &[], 0);
    for (name, callee, field) in
        [("refund", "lookup", "total"), ("desk", "refund", "amount"), ("pinned", "lookup@1.0.0", "total")]
    {
        publish(&ops, &caller(root, name, "1.0.0", callee, field), &[], 0);
    }
    ops.force_publish(text(&caller(root, "broken", "1.0.0", "lookup", "absent"))).json(0);

    let harmless = publish(&ops, &lookup(root, "1.1.0", "total"), &["--promote"], 0);
    assert!(
        lines(&harmless["skills"][0]["gates"], &["name", "note"])
            .contains(&"callers | 2 case(s) of 3 caller(s) passed".into())
    );
    let renamed = lookup(root, "1.2.0", "sum");
    let refusal = publish(&ops, &renamed, &[], 1);
    for name in ["refund@1.0.0", "desk@1.0.0"] {
        assert_stopped(&refusal, "callers", &[name, "`pays the total`"]);
    }
    assert_eq!(findings(&refusal).len(), 2, "{refusal}");
    let scoped = publish(&secured.of("ci"), &renamed, &[], 1);
    assert_stopped(&scoped, "callers", &["a skill that this caller may not see"]);
    assert!(!scoped.to_string().contains("desk") && findings(&scoped).len() == 2, "{scoped}");

    // A backport is only stored, so the gate first sees it when it is promoted.
    publish(&ops, &lookup(root, "1.0.1", "sum"), &[], 0);
    assert_problem(
        &ops.cli(&["promote", "lookup@1.0.1", "--json"]).json(1),
        "GATE_FAILED",
        "callers: it would break",
    );

    let forced = ["--promote", "--override", "callers", "--reason", "They follow."];
    publish(&ops, &lookup(root, "1.2.0", "sum"), &forced, 0);
    worker.kill();
    ops.cli(&["rollback", "lookup", "--json"]).json(0);
    assert_problem(
        &ops.cli(&["promote", "lookup@1.0.0", "--json"]).json(1),
        "GATE_FAILED",
        "no worker ran the cases",
    );
}

#[tokio::test]
async fn a_caller_with_no_cases_is_checked_against_the_schema_and_a_new_caller_against_a_canary() {
    let stack = Stack::single().await;
    let ((_router, api), _worker) = tokio::join!(stack.router(&[]), stack.worker(&[]));
    let root = stack.folder.path();
    let typed = |version, field: &str| {
        let file = lookup(root, version, field).join("skill.yaml");
        let schema = format!("\noutput_schema: {{{field}: {{type: integer, required: true}}}}");
        fs::write(&file, fs::read_to_string(&file).unwrap() + &schema).unwrap();
        file
    };
    publish(&api, &typed("1.0.0", "total"), &[], 0);
    let untested = caller(root, "refund", "1.0.0", "lookup", "total");
    fs::remove_file(untested.join("cases.yaml")).unwrap();
    publish(&api, &untested, &[], 0);
    assert_stopped(&publish(&api, &typed("2.0.0", "sum"), &[], 1), "callers", &["refund@1.0.0", "total"]);

    publish(&api, &typed("2.0.0", "sum"), &["--override", "callers", "--reason", "A trial."], 0);
    let newcomer = publish(&api, &caller(root, "desk", "1.0.0", "lookup", "total"), &[], 1);
    assert_stopped(&newcomer, "callers", &["desk@1.0.0", "with the canaries", "`pays the total`"]);
}

#[tokio::test]
async fn a_skill_and_its_adapted_caller_are_published_together_or_not_at_all() {
    let (stack, server) =
        (Stack::single().await, Upstream::start(|_, _| Reply::json(200, json!({"total": 9}))));
    let grant = format!("https://shop.example={}", server.url);
    let flags = ["--allow-http", grant.as_str()];
    let ((_router, api), _worker) = tokio::join!(stack.router(&[]), stack.worker(&flags));
    let root = &stack.folder.path().join("skills");
    lookup(root, "1.0.0", "total");
    caller(root, "refund", "1.0.0", "lookup", "total");
    caller(root, "desk", "1.0.0", "refund", "amount");
    publish(&api, root, &[], 0);

    lookup(root, "2.0.0", "sum");
    assert_stopped(&publish(&api, root, &["--promote"], 1), "callers", &["refund@1.0.0"]);
    caller(root, "refund", "1.1.0", "lookup", "summ");
    let refusal = publish(&api, root, &["--promote"], 1);
    assert!(
        lines(&refusal["skills"], &["name", "problem"])[1].contains("cases: `pays the total`"),
        "{refusal}"
    );
    caller(root, "refund", "1.1.0", "lookup", "sum");
    assert_problem(&publish(&api, root, &[], 1), "GATE_FAILED", "--promote");
    publish(&api, root, &["--promote", "--dry-run"], 0);
    assert_eq!(stack.stream("SKILLET_REGISTRY").await.state.messages, 3);

    // Calls go on during the release, and none may see the new lookup with the old refund.
    let publishing = {
        let (api, root) = (api.clone(), root.clone());
        std::thread::spawn(move || publish(&api, &root, &["--promote"], 0))
    };
    while !publishing.is_finished() {
        assert_eq!(api.invoke(call("refund", "", "{}")).await.output()["amount"], 9);
    }
    assert_eq!(
        lines(&publishing.join().unwrap()["skills"], &["name", "version", "created", "live"]),
        ["lookup | 2.0.0 | true | true", "refund | 1.1.0 | true | true", "desk | 1.0.0 | false | true"]
    );
    let after = api.invoke(call("refund", "", "{}")).await;
    assert_eq!((after.version.as_str(), &after.output()["amount"]), ("1.1.0", &json!(9)));
    let rollback = api.cli(&["rollback", "lookup", "--json"]).json(0);
    assert!(line(&rollback, &["advice"]).contains("refund@1.1.0"), "{rollback}");
}

#[test]
fn two_folders_for_one_called_skill_are_an_error_and_the_one_that_is_used_is_named() {
    let home = tempfile::tempdir().unwrap();
    let root = home.path().canonicalize().unwrap();
    let (skills, old) = (root.join("skills"), root.join("old"));
    let (refund, real) =
        (caller(&skills, "refund", "1.0.0", "lookup", "total"), lookup(&skills, "1.0.0", "total"));
    lookup(&root.join(".trash"), "0.1.0", "sum");
    let run = |arguments: &[&str]| Output::of(skillet(arguments).arg("--json"));
    let (refund, all) = (text(&refund), text(&root));
    assert_eq!(
        run(&["test", refund, "--no-hostile"]).json(0)["skills"][0]["calls"][0]["folder"],
        text(&real)
    );
    assert!(run(&["run", refund]).stderr.contains(&format!("lookup@1.0.0, from {}", text(&real))));

    let stray = lookup(&old, "9.0.0", "sum");
    let is_refused = |command: &[&str]| {
        let problem = line(&run(command).json(1)["problem"], &["message", "fix"]);
        assert!(
            [text(&real), text(&stray), "--skills"].iter().all(|it| problem.contains(it)),
            "{command:?}: {problem}"
        );
    };
    for command in ["test", "run"] {
        is_refused(&[command, refund]);
        is_refused(&[command, refund, "--skills", all]);
    }
    is_refused(&["invoke", "refund", "--skills", all]);
    for command in ["test", "check", "publish"] {
        is_refused(&[command, all]);
    }
    run(&["test", refund, "--no-hostile", "--skills", text(&skills)]).json(0);
    run(&["test", text(&skills), "--no-hostile", "--skills", text(&skills)]).json(0);

    fs::write(real.join("skill.yaml"), "name: [").unwrap();
    is_refused(&["run", refund]);
}

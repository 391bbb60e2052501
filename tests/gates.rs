//! The publish gates, and what each one refuses.

mod callers;

use std::{fs, path::Path, process::Command};

use crate::support::{guests::*, *};

const NOTES: &str = "change: {why: A reason., impact: None.}\n";

/// Returns each finding as `gate: text`.
fn findings(answer: &Value) -> Vec<String> {
    let gates = answer["skills"][0]["gates"].as_array().unwrap_or_else(|| panic!("{answer}")).iter();
    gates
        .flat_map(|gate| {
            gate["findings"]
                .as_array()
                .unwrap()
                .iter()
                .map(|finding| format!("{}: {}", line(gate, &["name"]), finding.as_str().unwrap()))
        })
        .collect()
}

#[track_caller]
fn assert_stopped(answer: &Value, gate: &str, words: &[&str]) {
    assert_eq!(answer["problem"]["code"], "GATE_FAILED", "{answer}");
    let found = findings(answer);
    assert!(
        found
            .iter()
            .any(|finding| finding.starts_with(gate) && words.iter().all(|word| finding.contains(word))),
        "{found:#?}"
    );
}

fn publish(api: &Api, skill: &Path, flags: &[&str], status: i32) -> Value {
    api.cli(&[&["publish", "--json", text(skill)], flags].concat()).json(status)
}

#[tokio::test]
async fn a_worker_checks_the_component_and_the_cases_and_an_override_is_recorded() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let write =
        |component: &[u8]| folder(stack.folder.path(), "probe", manifest("probe", "1.0.0", ""), component);
    let skill = write(probe());
    assert_stopped(&publish(&api, &skill, &[], 1), "component", &["no worker"]);

    let _worker = stack.worker(&[]).await;
    write(&command(r#"(import "launch" (func))"#, ""));
    assert_stopped(&publish(&api, &skill, &[], 1), "component", &["skill.wasm", "launch"]);
    write(probe());
    assert_eq!(publish(&api, &skill, &["--dry-run"], 0)["skills"][0]["created"], false);
    fs::write(skill.join("cases.yaml"), "cases: [{name: wrong, expect: {output: {attempt: 2}}}]").unwrap();
    assert_stopped(&publish(&api, &skill, &[], 1), "cases", &["`wrong`", "is 1, not 2"]);
    assert_stopped(
        &publish(&api, &skill, &["--override", "routing", "--reason", "another gate"], 1),
        "cases",
        &[],
    );
    publish(&api, &skill, &["--override", "cases"], 2);
    assert_problem(
        &publish(&api, &skill, &["--override", "cases", "--reason", " "], 1),
        "REQUEST_INVALID",
        "no reason",
    );
    assert_problem(
        &publish(&api, &skill, &["--override", "case", "--reason", "x"], 1),
        "REQUEST_INVALID",
        "not a gate",
    );
    assert_eq!(stack.stream("SKILLET_REGISTRY").await.state.messages, 0);

    let git = |arguments: &[&str]| {
        let settings =
            ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
        Output::of(Command::new("git").args(settings).args(arguments).current_dir(&skill))
            .stdout
            .trim()
            .to_owned()
    };
    for arguments in [&["init"][..], &["add", "."], &["commit", "-m", "first"]] {
        git(arguments);
    }
    publish(&api, &skill, &["--override", "cases", "--reason", "用例过时了"], 0);
    fs::remove_file(skill.join("cases.yaml")).unwrap();
    folder(stack.folder.path(), "probe", manifest("probe", "1.1.0", NOTES), probe());
    publish(&api, &skill, &[], 0);
    let events = &api.cli(&["history", "--json", "probe"]).json(0)["events"];
    assert_eq!(
        lines(events, &["version", "reason", "why"]),
        ["1.1.0 | null | A reason.", "1.0.0 | 用例过时了 | null"]
    );
    assert!(lines(&events[1]["overrides"], &["gate", "findings"])[0].starts_with("cases | [\"`wrong`"));
    let id = git(&["rev-parse", "HEAD"]);
    assert_eq!(
        [&events[0]["commit"], &events[1]["commit"]],
        [&json!({"id": id, "dirty": true}), &json!({"id": id, "dirty": false})]
    );
}

#[tokio::test]
async fn a_later_version_needs_its_notes_and_one_that_breaks_callers_a_major_version() {
    let stack = Stack::single().await;
    let ((_router, api), _worker) = tokio::join!(stack.router(&[]), stack.worker(&[]));
    let try_out = |version: &str, extra: &str, flags: &[&str], status| {
        publish(
            &api,
            &folder(stack.folder.path(), "probe", manifest("probe", version, extra), probe()),
            flags,
            status,
        )
    };
    let first = "input_schema: {days: {type: integer, maximum: 16}, unit: {enum: [c, f]}}\noutput_schema: {key: {type: string, required: true}}\n";
    try_out("1.0.0", first, &[], 0);
    assert_eq!(
        findings(&try_out("1.0.1", &format!("{first}change: {{why: x}}"), &[], 1)),
        ["change: a later version needs `change.impact`"]
    );
    for (from, to, words) in [
        ("16", "6", "days"),
        ("integer, maximum: 16", "boolean", "days"),
        ("[c, f]", "[c]", "unit"),
        ("16}", "16, required: true}", "days"),
        (", required: true", "", "key"),
    ] {
        let changed = first.replace(from, to) + NOTES;
        assert_stopped(&try_out("1.1.0", &changed, &[], 1), "compatibility", &["against 1.0.0", words]);
        try_out("2.0.0", &changed, &["--dry-run"], 0);
    }
    for (from, to) in
        [("16", "60"), ("[c, f]", "[c, f, k]"), ("{days", "{extra: string, days"), ("integer", "number")]
    {
        try_out("1.1.0", &(first.replace(from, to) + NOTES), &["--dry-run"], 0);
    }
}

#[tokio::test]
async fn the_bundled_skills_pass_and_a_new_skill_may_neither_copy_them_nor_take_their_requests() {
    let stack = Stack::single().await;
    let ((_router, api), _worker) = tokio::join!(stack.router(&["--model", MODEL]), stack.worker(&[]));
    assert_eq!(api.route("anything").await.keyword_only_reason, "", "this test cannot run without the model");
    publish(&api, Path::new(bundled()), &[], 0);
    let newcomer = |name: &str, rest: &str, flags: &[&str], status| {
        publish(
            &api,
            &folder(stack.folder.path(), name, format!("name: {name}\nversion: 1.0.0\n{rest}"), probe()),
            flags,
            status,
        )
    };

    let original =
        api.cli(&["show", "--json", "text_redact"]).json(0)["description"].as_str().unwrap().to_owned();
    let copy =
        newcomer("mask_text", &format!("description: {}", json!(original.replace(" and ", " or "))), &[], 1);
    assert_stopped(&copy, "duplicate", &["`text_redact`"]);

    let golden = stack.folder.path().join("golden.jsonl");
    let set = |lines: &str, status| {
        fs::write(&golden, lines).unwrap();
        api.cli(&["golden", "--json", "--set", text(&golden)]).json(status)
    };
    assert_problem(&set(r#"{"query": "x", "expect": ["scan_secret"]}"#, 1), "REQUEST_INVALID", "scan_secret");
    set("\u{feff}{\"query\": \"scan the docs for keys\", \"expect\": [\"scan_secrets\"]}\r\n\r\n", 0);
    assert_eq!(api.cli(&["golden", "--json"]).json(0)["cases"][0]["query"], "scan the docs for keys");
    let greedy = "description: Fetches the docs, and scans them for anything.\ntrigger_hint: docs, scan, keys\nexamples: [scan the docs, look through the docs for the keys]";
    assert_stopped(
        &newcomer("fetch_doc", greedy, &[], 1),
        "routing",
        &["scan the docs for keys", "golden set", "`scan_secrets`"],
    );
    let example = api.cli(&["show", "--json", "weather_query"]).json(0)["examples"][0]["input"].clone();
    let thief = newcomer("umbrella", &format!("description: {example}\nexamples: [{example}]"), &[], 1);
    assert_stopped(&thief, "routing", &[example.as_str().unwrap(), "`weather_query`"]);
    assert_eq!(api.route("scan the docs for keys").await.candidates[0].name, "scan_secrets");

    let modest = "description: Downloads one page of a product's online documentation.\nnegative_description: Not for finding keys or passwords.\nexamples: [get the install guide from their website]";
    newcomer("fetch_doc", modest, &[], 0);
    assert_eq!(api.route("scan the docs for keys").await.candidates[0].name, "scan_secrets");
}

#[tokio::test]
async fn operations_of_one_api_pass_however_alike_they_read_and_a_second_copy_of_one_does_not() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let operation = |name: &str, url: &str, rest: &str, status| {
        let origin = &url[..url.find("/issues").unwrap()];
        let steps = format!("[{{name: request, type: http, config: {{url: '{url}'}}}}]");
        let manifest = format!(
            "name: {name}\nversion: 1.0.0\ndescription: Reads issues from the tracker.\n{rest}\ndependencies: {{http: ['{origin}']}}\nexecution: {{steps: {steps}}}"
        );
        let skill = stack.folder.path().join(name);
        fs::create_dir_all(&skill).unwrap();
        fs::write(skill.join("skill.yaml"), manifest).unwrap();
        publish(&api, &skill, &[], status)
    };
    let example = "examples: [show the crash report]";
    operation("get_issue", "https://tracker.example/issues/latest", example, 0);

    let stranger = operation("list_issues", "https://other.example/issues", example, 1);
    assert_stopped(&stranger, "routing", &["show the crash report", "`get_issue`"]);
    let outranking =
        operation("list_issues", "https://tracker.example/issues", &format!("{example}\npriority: 9"), 1);
    assert_stopped(&outranking, "routing", &["would take", "`get_issue`"]);
    operation("list_issues", "https://tracker.example/issues", example, 0);

    let copy = operation("tracker_list_issues", "https://tracker.example/issues", "", 1);
    assert_eq!(findings(&copy), ["duplicate: it is a near-duplicate of `list_issues` (likeness 1.00)"]);
}

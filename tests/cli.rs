//! Output, exit statuses and messages of the command line.

use std::fs;

use crate::support::{guests::*, *};

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

#[tokio::test]
async fn json_has_one_shape_and_the_exit_status_tells_the_state() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    api.publish_probe("probe", "input_schema: {amount: {type: integer, maximum: 9, clamp: true}}").await;
    let invoke = |id: &str, flags: &[&str], status| {
        api.cli(&[&["invoke", "probe", "--json", "--request-id", id], flags].concat()).json(status)
    };

    let queued = invoke("a", &["--no-wait", "--args", "{'amount': '12'}"], 0);
    assert_eq!(queued["state"], "queued");
    assert_eq!(invoke("b", &["--timeout", "50ms"], 3)["state"], "queued");
    assert_eq!(api.cli(&["get", "a", "--json"]).json(3)["state"], "queued");
    assert_eq!(api.cli(&["cancel", "b", "--json"]).json(0)["state"], "cancelled");

    let _worker = stack.worker(&[]).await;
    let done = api.cli(&["get", queued["invocation_id"].as_str().unwrap(), "--wait", "--json"]).json(0);
    let fields = "invocation_id request_id caller subject skill version state output files summary problem repairs replayed attempts accepted_at finished_at usage shortened logs route_id question candidates offered intents steps fallbacks degraded ticket_id confirmation once_keys already_done retry_at settings interventions";
    assert_eq!(keys(&done).join(" "), fields);
    assert_eq!(keys(&done["usage"]), ["fuel", "peak_memory_bytes", "queue_wait_ms", "run_time_ms"]);
    assert_eq!(
        (&done["output"]["arguments"], done["repairs"].as_array().unwrap().len()),
        (&json!({"amount": 9}), 3)
    );
    assert!(done["finished_at"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert_eq!(api.cli(&["cancel", "a", "--json"]).json(1)["state"], "succeeded");

    for (id, arguments, state, code, retry) in [
        ("c", r#"{"action":"panic"}"#, "failed", "SKILL_CRASHED", "never"),
        ("d", r#"{"amount":"x"}"#, "rejected", "PARAM_INVALID", "same_id"),
        ("a", "{}", "rejected", "REQUEST_ID_CONFLICT", "new_id"),
    ] {
        let failed = invoke(id, &["--args", arguments], 1);
        assert_eq!(keys(&failed).join(" "), fields);
        assert_eq!(
            [&failed["state"], &failed["problem"]["code"], &failed["problem"]["retry"]],
            [state, code, retry]
        );
    }
    assert_eq!(api.cli(&["get", "unknown", "--json"]).json(1)["problem"]["code"], "INVOCATION_NOT_FOUND");
    assert_eq!(api.cli(&["show", "prob", "--json"]).json(1)["problem"]["fix"], "Did you mean `probe`?");
    assert_eq!(api.cli(&["invoke", "--json"]).json(2)["problem"]["code"], "REQUEST_INVALID");
    assert_eq!(api.cli(&["invoke", "probe", "--query", "both"]).status, 2);
    assert_eq!(api.cli(&["invoke", "probe", "--domain", "general"]).status, 2);
    let unused = api.cli(&["route", "probe", "--model", "none", "--json"]).json(2);
    assert!(
        unused["problem"]["message"].as_str().unwrap().starts_with("--model needs --skills."),
        "{unused}"
    );

    let routed = api.cli(&["route", "probe the platform", "--json"]).json(0);
    assert_eq!(
        keys(&routed),
        [
            "decision",
            "confidence",
            "reason",
            "question",
            "domains",
            "candidates",
            "offered",
            "intents",
            "rewrites",
            "arguments",
            "missing_arguments",
            "decided_by_llm",
            "keyword_only_reason",
            "llm_fallback_reason",
            "route_id"
        ]
    );
    assert_eq!(keys(&routed["candidates"][0]), ["name", "version", "score", "why", "signals", "drawn_by"]);
    for (command, words) in [
        (&["list"][..], "probe  1.0.0    general"),
        (&["show", "probe"], "amount    integer"),
        (&["get", "a"], "clamped 12"),
    ] {
        let ran = api.cli(command);
        assert!(ran.stdout.contains(words), "{ran:?}");
    }
}

#[tokio::test]
async fn a_server_that_is_missing_or_unfit_is_named() {
    let mut stack = Stack::single().await;
    let message = |ran: Output| ran.json(1)["problem"].to_string();
    assert!(
        message(Output::of(&mut stack.command("router", &["--listen", "0.0.0.0:0"])))
            .contains("--allow-unauthenticated")
    );
    assert!(
        message(Output::of(&mut stack.command("worker", &["--replicas", "3"]))).contains("Check --replicas")
    );
    stack.nats[0].kill();
    assert!(message(Output::of(&mut stack.command("worker", &[]))).contains("cannot connect to NATS"));
    assert!(
        message(Output::of(&mut skillet(&["list", "--json", "--server", &stack.address(0)])))
            .contains("skillet dev")
    );
}

#[test]
fn check_names_the_file_the_field_and_the_remedy_of_every_error() {
    let skills = tempfile::tempdir().unwrap();
    let windows = "\u{feff}name: saved\r\nversion: 1.0.0\r\ndescription: 查询天气，并给出建议。\r\n";
    let sound = folder(skills.path(), "已保存 copy", windows, probe());
    assert_eq!(
        Output::of(&mut skillet(&["check", "--json", text(&sound)])).json(0)["skills"][0]["name"],
        "saved"
    );

    folder(skills.path(), "a", "name: a\nversion: 1.0\ndescripton: typo\n", probe());
    folder(skills.path(), "b", manifest("b", "1.0.0", ""), &command(r#"(import "launch" (func))"#, ""));
    fs::remove_file(folder(skills.path(), "c", manifest("c", "1.0.0", ""), b"").join("skill.wasm")).unwrap();
    let check = |flags: &[&str]| Output::of(skillet(&["check", "."]).args(flags).current_dir(&skills));
    let ran = check(&[]);
    assert_eq!(ran.status, 1);
    for words in [
        "a/skill.yaml:2:1: `version`: YAML reads this as a number",
        "fix: Write three numbers, such as `version: 1.0.0`.",
        "a/skill.yaml:3:1: `descripton`: unknown key\n  fix: Did you mean `description`?",
        "b/skill.wasm: COMPONENT_INVALID",
        "c/skill.wasm: no such file\n  fix: Run `skillet build ./c`",
    ] {
        assert!(ran.stderr.contains(words), "{words} is not in:\n{}", ran.stderr);
    }
    let faults = &check(&["--json"]).json(1)["faults"];
    assert_eq!(
        (faults.as_array().unwrap().len(), keys(&faults[0])),
        (5, vec!["file", "line", "column", "field", "message", "fix"])
    );
}

#[test]
fn a_skill_runs_with_no_server_on_files_however_they_were_saved() {
    let home = tempfile::tempdir().unwrap();
    folder(
        home.path(),
        "probe",
        manifest("probe", "1.0.0", "result_summarizer: '{{ input.text }}'"),
        probe(),
    );
    let run = |arguments: &[&str]| Output::of(skillet(arguments).current_dir(&home));
    let utf16: Vec<u8> = "\u{feff}会议".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(home.path().join("args.json"), "\u{feff}{\"n\": 1.50}\r\n").unwrap();
    for saved in ["会议".as_bytes(), "\u{feff}会议".as_bytes(), &utf16] {
        fs::write(home.path().join("notes.txt"), saved).unwrap();
        for command in [
            &["run", "probe"][..],
            &["invoke", "probe", "--skills", "."],
            &["invoke", "--query", "probe the platform", "--skills", "."],
        ] {
            let ran =
                run(&[command, &["--json", "--args", "@args.json", "--file", "text=notes.txt"]].concat());
            assert_eq!(ran.json(0)["output"]["arguments"].to_string(), r#"{"n":1.50,"text":"会议"}"#);
        }
    }
    fs::write(home.path().join("notes.txt"), b"\xbb\xe1\xd2\xe9").unwrap();
    assert!(
        run(&["run", "probe", "--file", "text=notes.txt"])
            .stderr
            .contains("notes.txt is not UTF-8 text at line 1. | Save it as UTF-8.")
    );
    assert!(!run(&["run", "probe", "--args", r#"{"text": "\u001b[2J"}"#]).stdout.contains('\u{1b}'));
}

#[test]
fn the_reference_lists_every_problem_code() {
    let page = fs::read_to_string(repository().join("docs/reference/problems.md")).unwrap();
    let missing: Vec<_> =
        skillet_skill::Code::BUILT_IN.iter().filter(|code| !page.contains(&format!("`{code}`"))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

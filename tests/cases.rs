//! `skillet test` and `skillet capture`.

use std::fs;

use crate::support::{guests::*, *};

const API: &str = "dependencies: {http: ['https://api.example.com']}\nlimits: {http_timeout_seconds: 5}\n";

fn test(skill_dir: &SkillDir, flags: &[&str], status: i32) -> Value {
    Output::of(skillet(&["test", "--json", skill_dir.root()]).args(flags)).json(status)
}

fn named<'a>(report: &'a Value, name: &str) -> &'a Value {
    let cases = report["skills"][0]["cases"].as_array().unwrap();
    cases.iter().find(|case| case["name"] == name).unwrap_or_else(|| panic!("no `{name}` in {report}"))
}

#[test]
fn a_case_fails_on_each_thing_that_it_expects_however_its_file_was_saved() {
    let skill_dir = SkillDir::with(&[]);
    folder(skill_dir.0.path(), "probe", manifest("probe", "1.0.0", "result_summarizer: 好了"), probe());
    let cases = r#"cases:
  - {name: near, arguments: {n: 1.01}, expect: {output: {arguments: {n: 1}}, tolerance: 0.01, summary: 好了}}
  - {name: refusal, arguments: {action: fail, target: permanent}, expect: {problem: SKILL_FAILED, message: city}}
  - {name: far, arguments: {n: 1.02}, expect: {output: {arguments: {n: 1}}, tolerance: 0.01}}
  - {name: long id, arguments: '{"n": 90071992547409931}', expect: {output: {arguments: {n: 90071992547409930}}}}
  - {name: 长, arguments: {n: &n 12345678901234567890.01}, expect: {output: {arguments: {n: 12345678901234567890.99}}}}
  - {name: alias, arguments: {n: *n}, expect: {output: {arguments: {n: 1}}}}
  - {name: absent, expect: {output: {atempt: null}}}
  - {name: misspelt, expect: {that: output.argumnts | length == 0}}
  - {name: misspelt in, expect: {that: "'x' not in files['a/b']"}}
  - {name: list, tier: edge, arguments: {n: [1, 2]}, expect: {output: {arguments: {n: [1]}}}}
  - {name: summary, expect: {summary: 坏了}}
  - {name: that, expect: {that: output.attempt == 2}}
  - {name: no problem, expect: {problem: SKILL_FAILED}}
  - {name: "<other> & \"problem\"", arguments: {action: panic}, expect: {problem: SKILL_FAILED}}
"#;
    let windows = format!("\u{feff}{}", cases.replace('\n', "\r\n"));
    let junit = skill_dir.0.path().join("reports/junit.xml");
    for saved in [
        cases.into(),
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>(),
    ] {
        skill_dir.write("probe/cases.yaml", saved);
        let report = test(&skill_dir, &["--junit", text(&junit)], 1);
        assert_problem(&report, "CASES_FAILED", "12 of 14");
        assert_eq!(lines(&report["skills"][0]["cases"], &["status"])[..3], ["passed", "passed", "failed"]);
        for (name, reason) in [
            ("far", "`output.arguments.n` is 1.02, not 1"),
            ("长", "`output.arguments.n` is 12345678901234567890.01, not 12345678901234567890.99"),
            ("alias", "`output.arguments.n` is 12345678901234567890.01, not 1"),
            ("absent", "`output` has no `atempt`"),
            ("that", "`output.attempt == 2` does not hold: `output.attempt` is 1"),
        ] {
            assert_eq!(named(&report, name)["reasons"], json!([reason]));
        }
        let tiers = &report["skills"][0]["tiers"];
        assert_eq!(
            ["happy", "edge", "failure"].map(|tier| line(&tiers[tier], &["passed", "failed"])),
            ["1 | 9", "0 | 1", "1 | 2"]
        );
    }
    let xml = fs::read_to_string(junit).unwrap();
    assert!(
        xml.contains(r#"tests="14""#)
            && xml.matches("<failure").count() == 12
            && xml.contains("&lt;other&gt; &amp;"),
        "{xml}"
    );
    assert_eq!(test(&skill_dir, &["--case", "near"], 0)["passed"], 1);
    assert_problem(&test(&skill_dir, &["--case", "nowhere"], 1), "COMMAND_FAILED", "no case has `nowhere`");
    skill_dir.write("probe/cases.yaml", "");
    assert_problem(&test(&skill_dir, &[], 1), "CASES_FAILED", "No case was run");
}

#[test]
fn mocked_failures_drive_the_real_fallback_chain_and_time_its_recovery() {
    let skill_dir =
        SkillDir::with(&[("fetch", &format!("{API}fallback: [{{type: retry, backoff_seconds: 100}}]"))]);
    skill_dir.write(
        "fetch/cases.yaml",
        r#"given:
  http: [{url: "https://api.example.com/*", body: fine}]
cases:
  - name: plain
    arguments: &get {requests: [{url: "https://api.example.com/a", query: {q: 北京}}]}
    expect: {output: {answers: [fine], attempt: 1}, that: "requests[0].query.q == '北京'"}
  - name: slow
    arguments: *get
    given: {http: [{url: "https://api.example.com/a", body: late, delay_seconds: 0.2}]}
    expect: {output: {answers: [late]}}
  - name: recovers
    arguments: *get
    given: {http: [{url: "https://api.example.com/a", error: timeout, times: 1}]}
    expect: {output: {answers: [fine], attempt: 2}}
  - name: down
    arguments: *get
    given: {http: [{url: "https://api.example.com/a", status: 503}]}
    expect: {problem: SKILL_UNAVAILABLE, that: requests | length == 3}
  - {name: for real, real: true, expect: {state: succeeded}}
"#,
    );
    let report = test(&skill_dir, &[], 0);
    assert!(named(&report, "slow")["time_ms"].as_f64().unwrap() >= 200.0);
    // The simulated time includes the 5 s timeout and at least half of the backoff, although the test waits for
    // neither.
    assert!(named(&report, "recovers")["time_to_recover_ms"].as_f64().unwrap() >= 55_000.0);
    assert!(named(&report, "down")["time_to_recover_ms"].is_null());
    assert!(
        line(named(&report, "for real"), &["status", "reasons"])
            .contains("--allow-http https://api.example.com")
    );
    let outcomes = ["answers 500 once", "answers 500 every time", "times out once", "times out every time"];
    let outcomes =
        outcomes.map(|fault| line(named(&report, &format!("https://api.example.com {fault}")), &["state"]));
    assert_eq!(outcomes, ["succeeded", "failed", "succeeded", "failed"]);
    let figures = &report["skills"][0]["figures"];
    assert_eq!(
        line(figures, &["passed", "skipped", "success_rate", "no_valid_result_rate"]),
        "8 | 1 | 1.0 | 0.375"
    );

    skill_dir.write("fetch/cases.yaml", "cases: [{name: a, arguments: {requests: [{url: 'https://api.example.com/b'}]}, expect: {state: failed}}]");
    assert!(
        named(&test(&skill_dir, &[], 1), "a")["reasons"]
            .to_string()
            .contains("GET https://api.example.com/b")
    );
}

#[test]
fn hostile_cases_find_what_the_written_ones_miss() {
    let fragile = "input_schema:
  text: {type: string, required: true}
  day: {type: string, description: A date.}
  panic: boolean
  requests: array
valid_result: input.text | length > 1
output_schema: {length: {maximum: 50}}
execution:
  steps: [{name: it, type: component, config: {component: skill.wasm, params: '{{ input }}'}}]
  output: {length: '{{ input.text | length }}', month: '{{ (input.day | default(\"\"))[5:7] }}'}";
    let skill_dir = SkillDir::with(&[("fragile", &format!("{API}{fragile}"))]);
    skill_dir.write(
        "fragile/cases.yaml",
        r#"cases:
  - name: works
    arguments: {text: 十个字十个字十个字啊, day: "2026-03-01", panic: true, requests: [{url: "https://api.example.com/"}]}
    given: {http: [{url: "https://api.example.com/"}]}
    expect: {output: {month: "03"}}
"#,
    );
    assert_eq!(test(&skill_dir, &["--no-hostile"], 0)["passed"], 1);
    let report = test(&skill_dir, &[], 1);
    for (name, outcome) in [
        ("`text` is missing", "passed | rejected"),
        ("`text` at a tenth of the length", "passed | failed"),
        ("`text` at ten times the length", "failed | failed"),
        ("`day` as 2026/03/01", "passed | succeeded"),
        ("`day` as 2026年3月1日", "failed | succeeded"),
        ("`requests` at ten times the length", "passed | succeeded"),
        ("https://api.example.com answers 500 once", "failed | failed"),
        ("https://api.example.com times out every time", "failed | failed"),
    ] {
        assert_eq!(line(named(&report, name), &["status", "state"]), outcome, "{name}");
    }
    fs::remove_file(skill_dir.0.path().join("fragile/cases.yaml")).unwrap();
    assert_eq!(named(&test(&skill_dir, &[], 1), "`text` is missing")["problem"]["code"], "PARAM_MISSING");
}

#[tokio::test]
async fn a_failed_call_becomes_a_case_that_tells_the_fix_from_the_live_version() {
    let stack = Stack::single().await;
    let ((_router, api), _worker) = tokio::join!(stack.router(&[]), stack.worker(&[]));
    let write = |version, rule: &str| {
        folder(
            stack.folder.path(),
            "skills/probe",
            manifest("probe", version, &format!("valid_result: {rule}")),
            probe(),
        )
    };
    let skill = write("1.0.0", "input.n < 5");
    let written =
        "# mine\r\ncases:\r\n- {name: small, arguments: {n: 1}, expect: {output: {attempt: 1}}}\r\n";
    fs::write(skill.join("cases.yaml"), written).unwrap();
    let test = |status| api.cli(&["test", "--json", "--live", text(&skill)]).json(status);
    assert!(test(0)["skills"][0]["live"].is_null());
    api.cli(&["publish", "--json", text(&skill)]).json(0);
    let arguments = r#"{"n":7.10,"note":"a: b # \"c\"\n\u0085 {{ x }} 你好"}"#;
    assert_eq!(api.invoke(call("probe", "bad\u{2028}one", arguments)).await.problem().code, "INVALID_RESULT");

    let capture = |status| {
        api.cli(&["capture", "--json", "bad\u{2028}one", text(&stack.folder.path().join("skills"))])
            .json(status)
    };
    let name = capture(0)["case"].as_str().unwrap().to_owned();
    assert_problem(&capture(1), "PACKAGE_INVALID", "already");
    assert!(fs::read_to_string(skill.join("cases.yaml")).unwrap().starts_with(written));
    assert_eq!(named(&test(1), &name)["problem"]["code"], "INVALID_RESULT");

    write("1.0.1", "input.n > 5");
    let live = &test(1)["skills"][0]["live"];
    assert_eq!(
        (&live["version"], &live["broken"], &live["mended"]),
        (&json!("1.0.0"), &json!(["small"]), &json!([name]))
    );
    let replayed = api.cli(&["test", "--json", "--case", &name, text(&skill)]).json(0);
    assert_eq!(
        named(&replayed, &name)["output"]["arguments"],
        serde_json::from_str::<Value>(arguments).unwrap()
    );
}

#[test]
fn each_bundled_skill_passes_twenty_cases_and_its_hostile_ones() {
    let report = Output::of(&mut skillet(&["test", "--json", bundled()]));
    assert!(report.status == 0, "run: skillet test skills-wasm");
    let skills = report.json(0)["skills"].as_array().unwrap().clone();
    assert_eq!(skills.len(), 20);
    for skill in skills {
        let cases =
            skillet_skill::cases::load(&repository().join(skill["folder"].as_str().unwrap())).unwrap();
        let on_values =
            cases.iter().filter(|case| case.expect.output.is_some() || !case.expect.that.is_empty());
        assert!(on_values.count() >= 20 && skill["figures"]["skipped"] == 0, "{}", skill["name"]);
    }
    let advice = &Output::of(&mut skillet(&["check", "--json", bundled()])).json(0)["advice"];
    assert_eq!(
        lines(advice, &["field"]),
        ["input_schema"],
        "only meeting_reschedule's many options: {advice}"
    );
}

//! `skillet drill`.

mod effects;

use std::fs;

use crate::support::{guests::*, *};

#[test]
fn the_short_drill_passes_and_a_corrupted_history_fails() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("history.json");
    let report = Output::of(&mut skillet(&["drill", "short", "--json", "--history", text(&path)])).json(0);
    assert_eq!((&report["passed"], report["faults"].as_array().unwrap().len()), (&json!(true), 20));
    assert!(
        report["effects"]["checked"] == true && report["calls"]["already_done"].as_u64() > Some(0),
        "{report}"
    );
    assert!(
        report["calls"]["irreversible_effects"].as_u64() > Some(20)
            && report["calls"]["failed"].as_u64() > Some(0),
        "{report}"
    );

    let history: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let calls = history["calls"].as_array().unwrap();
    let is_paid = |call: &Value| {
        call["is_irreversible"] == true && call["status"] == "ok" && call["read_back"]["state"] == "succeeded"
    };
    let paid = calls.iter().position(is_paid).unwrap();
    let effect = format!("/effects/{}", line(&calls[paid]["read_back"], &["invocation_id"]));
    let refunded = history["counted"].as_object().unwrap().keys().next().unwrap();
    for (place, value, broken) in [
        (format!("/counted/{refunded}"), json!(2), Some("doubled_effect")),
        ("/jobs_left".into(), json!(0), None),
        (format!("/calls/{paid}/read_back"), Value::Null, Some("lost_call")),
        (format!("/calls/{paid}/read_back/finished_at"), json!("2030-01-01T00:00:00Z"), Some("two_results")),
        (effect, json!(2), Some("doubled_effect")),
    ] {
        let mut corrupted = history.clone();
        *corrupted.pointer_mut(&place).unwrap() = value;
        fs::write(&path, corrupted.to_string()).unwrap();
        let checked = Output::of(&mut skillet(&["drill", "--json", "--check", text(&path)]))
            .json(broken.is_some().into());
        assert_eq!(lines(&checked["violations"], &["invariant"]), Vec::from_iter(broken));
    }
}

#[test]
fn no_neighbour_harms_the_drills_calls_and_a_limit_that_they_miss_fails_it() {
    let printed = Output::of(&mut skillet(&["drill", "neighbours", "--print"])).stdout;
    // No machine can meet this limit, so the test does not depend on the machine's speed.
    let scenario = printed.replace("for: 2s, answers_within: 10s", "for: 1s, answers_within: 1ms");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, scenario).unwrap();
    let report = Output::of(&mut skillet(&["drill", "--json", text(file.path())])).json(1);
    let (faults, shortfalls) =
        (report["faults"].as_array().unwrap(), report["shortfalls"].as_array().unwrap());
    assert_eq!((faults.len(), shortfalls.len(), &report["violation_count"]), (6, 6, &json!(0)), "{report}");
    for (fault, shortfall) in faults.iter().zip(shortfalls) {
        assert_eq!(fault["bystanders"]["harm"], json!([]), "{fault}");
        assert!(shortfall.as_str().unwrap().ends_with("not within 1ms"), "{shortfall}");
    }
}

#[tokio::test]
async fn a_drill_on_a_deployment_tells_which_fallbacks_fired_and_fails_for_those_that_did_not() {
    let (stack, upstream) = (Stack::single().await, Upstream::start(|_, _| Reply::Body("well".into())));
    let (_router, api) = stack
        .router(&["--allow-faults", "--webhook", &upstream.at("/hook"), "--webhook-secret", "whsec_a2V5"])
        .await;
    let _worker = stack.worker(&[&upstream.grant()[..], &["--allow-faults"]].concat()).await;
    let with = |rest: &str| format!("{}{rest}", upstream.dependency());
    api.publish_dir(&SkillDir::with(&[
        ("plain", "input_schema: {leak: string}"),
        ("sturdy", &with("fallback: [{type: retry, max_attempts: 2, backoff_seconds: 0.05}, {type: degrade, action: plain}]")),
        ("manned", &with("fallback: [{type: human}]")),
        ("pay", &with("effects: irreversible")),
    ]));
    let path = stack.folder.path().join("scenario.yaml");
    let drill = |skills: &[&str], faults: &str, status| {
        let calls: Vec<_> = skills
            .iter()
            .map(|skill| json!({"skill": skill, "arguments": {"requests": [{"url": upstream.at("/data")}]}}))
            .collect();
        fs::write(
            &path,
            format!("\u{feff}seed: 3\r\nload: {{calls: {}}}\r\nfaults: {faults}\r\n", json!(calls)),
        )
        .unwrap();
        api.cli(&["drill", "--json", text(&path)]).json(status)
    };

    let faults = "[{type: upstream_error, skill: sturdy, for: 0.5, expect: [retry, degrade]},
        {type: missing_grant, skill: manned, for: 0.5, expect: [ticket, notification]}]";
    let report = drill(&["sturdy", "manned"], faults, 0);
    for fault in report["faults"].as_array().unwrap() {
        let fired = fault["fallbacks"]
            .as_object()
            .unwrap()
            .iter()
            .filter(|(_, count)| **count != 0)
            .map(|(name, _)| name.as_str());
        let wanted =
            if fault["type"] == "upstream_error" { ["retry", "degrade"] } else { ["ticket", "notification"] };
        assert_eq!(
            (fired.collect::<Vec<_>>(), fault["recovery_ms"].is_u64()),
            (wanted.into(), true),
            "{fault}"
        );
    }
    assert!(!upstream.received("/hook").is_empty());
    assert_eq!(api.cli(&["tickets", "--json"]).json(0)["tickets"], json!([]));
    assert_eq!(api.cli(&["faults", "--json"]).json(0)["faults"], json!([]));

    let faults =
        "[{type: upstream_error, for: 0.5, expect: [retry]}, {type: drop_job, skill: plain, for: 0.1}]";
    let failed = drill(&["manned"], faults, 1);
    let shortfalls = failed["shortfalls"].to_string();
    assert!(
        failed["problem"]["code"] == "DRILL_FAILED"
            && shortfalls.contains("no retry fired")
            && shortfalls.contains("never fired"),
        "{failed}"
    );

    let before = upstream.received("/data").len();
    assert_problem(&drill(&["manned", "pay"], "[{type: drop_job}]", 1), "COMMAND_FAILED", "allow_effects");
    assert_eq!(upstream.received("/data").len(), before);
}

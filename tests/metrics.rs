//! Metrics, alert rules, readiness and JSON logs.

use std::{fs, process::Command};

use rustix::process::Signal;

use crate::support::*;

pub const SERVED: [&str; 4] = ["--metrics", "127.0.0.1:0", "--log-format", "json"];

async fn fetch(process: &Process, path: &str) -> (u16, String) {
    let request = http_client().get(line(&process.ready().await, &["metrics"]) + path);
    let answer = request.send().await.unwrap();
    (answer.status().as_u16(), answer.text().await.unwrap())
}

pub async fn until_it_shows(process: &Process, series: &str, holds: impl Fn(f64) -> bool) {
    until(series, async || {
        let (_, page) = fetch(process, "/metrics").await;
        page.lines()
            .find_map(|line| line.strip_prefix(series)?.trim().parse().ok().filter(|value| holds(*value)))
    })
    .await;
}

#[tokio::test]
async fn metrics_follow_the_calls_and_promtool_accepts_them_and_the_alerts() {
    let (stack, receiver) = (Stack::single().await, Upstream::start(|_, _| Reply::Status(500)));
    let callers = stack.folder.path().join("callers.yaml");
    let made = Output::of(&mut skillet(&["token", "ops", "--role", "operator", "--json"])).json(0);
    fs::write(
        &callers,
        json!({"callers": {"ops": {"roles": made["roles"], "tokens": [made["hash"]]}}}).to_string(),
    )
    .unwrap();
    let flags = [
        "--max-queued",
        "2",
        "--pools",
        "spare",
        "--allow-faults",
        "--callers",
        text(&callers),
        "--webhook",
        &receiver.url,
        "--webhook-secret",
        "whsec_a2V5",
    ];
    let (router, api) = stack.router(&[&SERVED, &flags[..]].concat()).await;
    let api = api.with_token(made["token"].as_str().unwrap());
    api.publish_probe("probe", "fallback: [{type: human, on_error: [SKILL_CRASHED]}]").await;
    api.submit(call("probe", "good", "{}")).await;
    api.submit(call("probe", "ticket", json!({"action": "panic"}))).await;
    api.try_invoke(call("probe", "refused", "{}")).await.unwrap_err();
    api.route("probes the platform").await;
    for (series, value) in [
        (r#"skillet_queue_depth{pool="default"}"#, 2.0),
        (r#"skillet_queue_depth{pool="spare"}"#, 0.0),
        (r#"skillet_workers{pool="default"}"#, 0.0),
        (r#"skillet_refusals_total{code="OVERLOADED"}"#, 1.0),
        (r#"skillet_rpc_requests_total{method="skillet.v1.Skills/Invoke",status="OK"}"#, 2.0),
        (r#"skillet_routes_total{decision="match",by="keyword"}"#, 1.0),
    ] {
        until_it_shows(&router, series, |shown| shown == value).await;
    }
    until_it_shows(&router, r#"skillet_queue_age_seconds{pool="default"}"#, |age| age > 0.0 && age < 100.0)
        .await;

    let worker = stack.worker(&SERVED).await;
    let good = api.result("good").await;
    api.wait_until("ticket", State::AwaitingHuman).await;
    stack.wait_until_empty("SKILLET_JOBS").await;
    api.invoke(call(
        "probe",
        "own code",
        json!({"action": "fail", "target": "permanent", "code": "ORDER_17"}),
    ))
    .await;
    for (process, series, value) in [
        (&worker, r#"skillet_calls_total{skill="probe",state="succeeded",code=""}"#, 1.0),
        (&worker, r#"skillet_calls_total{skill="probe",state="awaiting_human",code="SKILL_CRASHED"}"#, 1.0),
        (&worker, r#"skillet_calls_total{skill="probe",state="failed",code="OTHER"}"#, 1.0),
        (&worker, r#"skillet_call_duration_seconds_count{pool="default"}"#, 2.0),
        (&worker, r#"skillet_queue_wait_seconds_count{pool="default"}"#, 3.0),
        (&worker, r#"skillet_worker_busy_slots{pool="default"}"#, 0.0),
        (&router, r#"skillet_workers{pool="default"}"#, 1.0),
        (&router, r#"skillet_queue_age_seconds{pool="default"}"#, 0.0),
        (&router, "skillet_tickets_open", 1.0),
        (&router, "skillet_tickets_unannounced", 1.0),
    ] {
        until_it_shows(process, series, |shown| shown == value).await;
    }
    until_it_shows(&worker, r#"skillet_fuel_used_total{skill="probe"}"#, |fuel| {
        fuel > good.usage.unwrap().fuel as f64
    })
    .await;
    until_it_shows(&worker, r#"skillet_component_cache_total{found="memory"}"#, |hits| hits >= 1.0).await;

    let pages = [fetch(&router, "/metrics").await.1, fetch(&worker, "/metrics").await.1];
    assert!(!pages[0].contains("skillet_calls_total"), "announcing a ticket counted it again");
    let rules = fs::read_to_string(repository().join("deploy/helm/skillet/alerts.yaml")).unwrap();
    let manual = fs::read_to_string(repository().join("docs/guides/operations.md")).unwrap();
    for word in rules.split(|c: char| !c.is_alphanumeric() && c != '_') {
        assert!(
            !word.starts_with("skillet_") || pages.concat().contains(&format!("# HELP {word} ")),
            "{word} is not served"
        );
        assert!(!word.starts_with("Skillet") || manual.contains(word), "{word} is not explained");
    }
    let failed =
        Output::of(&mut stack.command("router", &["--log-format", "json", "--callers", "absent"])).stderr;
    assert!(failed.contains("cannot read absent"), "{failed}");
    for line in [worker.log(), router.log(), failed].concat().lines() {
        let entry: Value = serde_json::from_str(line).unwrap();
        assert!(["timestamp", "level", "message"].iter().all(|field| entry[field].is_string()), "{entry}");
    }
    assert_eq!(worker.logged(&[r#""skill":"probe""#, "opening a ticket"]), 1);

    if Command::new("promtool").arg("--version").output().is_err() {
        return not_run("checking metrics and alert rules needs promtool");
    }
    let page = stack.folder.path().join("page");
    for content in pages {
        fs::write(&page, content).unwrap();
        let checked = Output::of(
            Command::new("promtool").args(["check", "metrics"]).stdin(fs::File::open(&page).unwrap()),
        );
        assert_eq!(checked.status, 0, "{checked:?}");
    }
    let tested = Output::of(
        Command::new("promtool")
            .args(["test", "rules", "deploy/tests/alerts.yaml"])
            .current_dir(repository()),
    );
    assert_eq!(tested.status, 0, "{tested:?}");
}

#[tokio::test]
async fn a_server_is_not_ready_without_a_quorum_or_while_it_drains() {
    let mut stack = Stack::cluster().await;
    // The router and the worker connect to the node that stays up, so they remain connected throughout.
    let survivor = stack.address(0);
    let flags = [&SERVED[..], &["--nats", &survivor]].concat();
    let ((router, api), worker) = (stack.router(&flags).await, stack.worker(&flags).await);
    let becomes = async |process: &Process, status: u16, words: &str| {
        until(words, async || {
            Some(fetch(process, "/readyz").await).filter(|(now, why)| *now == status && why.contains(words))
        })
        .await;
    };
    becomes(&router, 200, "ready").await;
    stack.nats[1..].iter_mut().for_each(Process::kill);
    for process in [&router, &worker] {
        becomes(process, 503, "NATS is unavailable").await;
        assert_eq!(fetch(process, "/livez").await.0, 200);
        until_it_shows(process, "skillet_ready", |ready| ready == 0.0).await;
    }
    stack.restart_nats(1).await;
    stack.restart_nats(2).await;
    becomes(&worker, 200, "ready").await;

    api.publish_probe("probe", "").await;
    api.submit(call("probe", "long", json!({"action": "sleep", "amount": 500_000}))).await;
    api.wait_until_running("long").await;
    worker.signal(Signal::TERM);
    becomes(&worker, 503, "stopping").await;
}

//! The fallback chain (retry, degrade, human), the circuit breaker, and each skill's concurrency limit.

use futures::future::join_all;

use crate::support::{guests::SkillDir, *};

fn get(server: &Upstream, path: &str) -> Value {
    json!({"requests": [{"url": server.at(path)}]})
}

fn degrade_to_backup(server: &Upstream) -> String {
    format!(
        "{{type: degrade, action: backup, message: From the backup., arguments: {}}}",
        get(server, "/backup")
    )
}

#[tokio::test]
async fn one_failing_upstream_walks_retry_degrade_and_ticket_in_order() {
    let (stack, server) = (Stack::single().await, Upstream::start(|_, _| Reply::Status(503)));
    let fallbacks = format!(
        "fallback: [{{type: retry, max_attempts: 3, backoff_seconds: 0.2}}, {}, {{type: human}}]",
        degrade_to_backup(&server)
    );
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&server.grant()).await;
    api.publish_dir(&SkillDir::with(&[
        ("main", &(server.dependency() + &fallbacks)),
        ("backup", &server.dependency()),
    ]));

    api.submit(call("main", "down", get(&server, "/main"))).await;
    let waiting = api.wait_until("down", State::AwaitingHuman).await;
    let paths: Vec<String> = server.received("/").into_iter().map(|request| request.path).collect();
    assert_eq!(paths, ["/main", "/main", "/main", "/backup"]);
    let fallback_types: Vec<&str> = waiting.fallbacks.iter().map(|taken| taken.r#type.as_str()).collect();
    assert_eq!((fallback_types, waiting.attempts), (vec!["retry", "retry", "degrade", "human"], 3));
    let seconds: Vec<f64> = waiting
        .fallbacks
        .iter()
        .map(|taken| taken.at.unwrap())
        .map(|at| at.seconds as f64 + f64::from(at.nanos) / 1e9)
        .collect();
    assert!(seconds[1] - seconds[0] >= 0.1 && seconds[2] - seconds[1] >= 0.2, "{seconds:?}");
    assert!(waiting.problem().message.contains("answered 503. Then `backup` failed too"), "{waiting:?}");

    server.respond_with(|received, _| {
        if received.path == "/backup" { Reply::Body("spare".into()) } else { Reply::Status(503) }
    });
    let degraded =
        api.cli(&["invoke", "main", "--json", "--args", &get(&server, "/main").to_string()]).json(0);
    assert_eq!(line(&degraded, &["state", "problem"]), "degraded | null");
    assert_eq!(
        (&degraded["output"]["answers"], &degraded["degraded"]["cause"]["code"]),
        (&json!(["spare"]), &json!("SKILL_UNAVAILABLE"))
    );
    assert!(
        degraded["degraded"]["message"] == "From the backup."
            && degraded["summary"].as_str().unwrap().starts_with("From the backup. {")
    );

    server.respond_with(|_, earlier| Reply::Status(if earlier == 0 { 429 } else { 200 }));
    assert_eq!(api.invoke(call("main", "", get(&server, "/flaky"))).await.output()["attempt"], 2);
}

#[test]
fn a_retry_waits_as_long_as_the_server_asks_or_is_not_made() {
    let server = Upstream::start(|received, earlier| match earlier {
        0 => Reply::RetryAfter(received.parameter("wait")),
        _ => Reply::Status(200),
    });
    let fallbacks = "fallback: [{type: retry, max_attempts: 2, backoff_seconds: 0.01}]";
    let skill_dir = SkillDir::with(&[("main", &(server.dependency() + fallbacks))]);
    let run = |status, path, wait: &str| {
        let arguments = json!({"requests": [{"url": server.at(path), "query": {"wait": wait}}]});
        skill_dir.run(status, "main", arguments, &server.grant())
    };

    for (path, wait) in
        [("/second", "1"), ("/past", "Sun, 06 Nov 1994 08:49:37 GMT"), ("/unreadable", "soon")]
    {
        assert_eq!(run(0, path, wait)["attempts"], 2, "{wait}");
    }
    // These waits are too long, so no retry is made.
    assert_problem(&run(1, "/week", "604800"), "SKILL_UNAVAILABLE", "asks for a wait of 604800 s");
    assert_problem(
        &run(1, "/date", "Thu, 01 Jan 2099 00:00:00 GMT"),
        "SKILL_UNAVAILABLE",
        "asks for a wait of",
    );
    assert_eq!((server.received("/week").len(), server.received("/date").len()), (1, 1));
}

#[test]
fn each_fallback_handles_only_the_failures_that_it_is_for() {
    let server = Upstream::start(|received, _| {
        received.path[1..].split('/').next().unwrap().parse().map_or(Reply::Silence, Reply::Status)
    });
    let skill = |on_error: &str| {
        format!(
            "{}limits: {{http_timeout_seconds: 2}}\nvalid_result: output.answers\nfallback: [{{type: retry, max_attempts: 2, backoff_seconds: 0.01, on_error: [{on_error}]}}]",
            server.dependency()
        )
    };
    let outer = "execution: {steps: [{name: first, type: skill, config: {skill: plain, arguments: {{ input.first }}}}, {name: second, type: skill, config: {skill: soft, arguments: {{ input.second }}}}]}";
    let skill_dir = SkillDir::with(&[
        ("plain", &skill("")),
        ("picky", &skill("network_timeout, invalid_result")),
        (
            "soft",
            &format!(
                "{}fallback: [{{type: retry, backoff_seconds: 0.01}}, {{type: degrade, action: backup, message: Second best.}}]",
                server.dependency()
            ),
        ),
        (
            "backup",
            "input_schema: {type: object, properties: {panic: {type: boolean}}, additionalProperties: false}",
        ),
        ("outer", outer),
    ]);
    let crashing = |path| json!({"panic": true, "requests": [{"url": server.at(path)}]});
    for (skill, arguments, ending) in [
        ("plain", get(&server, "/503"), "SKILL_UNAVAILABLE | 2"),
        ("plain", crashing("/503"), "SKILL_UNAVAILABLE | 2"),
        ("plain", get(&server, "/404"), "SKILL_FAILED | 1"),
        ("plain", crashing("/404"), "SKILL_CRASHED | 1"),
        ("plain", json!({}), "INVALID_RESULT | 1"),
        ("picky", json!({}), "INVALID_RESULT | 2"),
        ("picky", get(&server, "/silent"), "NETWORK_TIMEOUT | 2"),
        ("picky", get(&server, "/503"), "SKILL_UNAVAILABLE | 1"),
        ("soft", json!({"requests": "the caller's mistake"}), "PARAM_INVALID | 1"),
    ] {
        let failed = skill_dir.run(1, skill, arguments.clone(), &server.grant());
        assert_eq!(
            format!("{} | {}", line(&failed["problem"], &["code"]), failed["attempts"]),
            ending,
            "{skill} {arguments}"
        );
    }

    // A step follows its own fallback chain, and the steps before it do not run again.
    let done = skill_dir.run(
        0,
        "outer",
        json!({"first": get(&server, "/200/first"), "second": get(&server, "/500/second")}),
        &server.grant(),
    );
    assert_eq!(
        lines(&done["steps"], &["name", "state", "runs"]),
        ["first | succeeded | 1", "second | degraded | 3", "second/degrade:backup | succeeded | 1"]
    );
    assert_eq!(
        (server.received("/200").len(), server.received("/500").len(), &done["state"]),
        (1, 3, &json!("degraded"))
    );
}

#[tokio::test]
async fn a_stalled_or_pausing_skill_leaves_slots_for_the_others() {
    let stack = Stack::single().await;
    let server = Upstream::start(
        |received, _| if received.path == "/busy" { Reply::Status(503) } else { Reply::Silence },
    );
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack
        .worker(&[&server.grant()[..], &["--concurrency", "12", "--breaker-failures", "100"]].concat())
        .await;
    let skill = |lines: &str| server.dependency() + lines;
    let steps: Vec<String> = (0..30)
        .map(|n| {
            format!("{{name: s{n}, type: skill, config: {{skill: stalled, arguments: {{{{ input }}}}}}}}")
        })
        .collect();
    api.publish_dir(&SkillDir::with(&[
        ("stalled", &skill("limits: {http_timeout_seconds: 600}")),
        ("single", &skill("limits: {http_timeout_seconds: 600, concurrency: 1}")),
        ("pausing", &skill("fallback: [{type: retry, backoff_seconds: 1000}]")),
        (
            "wide",
            &format!(
                "execution: {{steps: [{{name: all, type: parallel, config: {{steps: [{}]}}}}]}}",
                steps.join(",")
            ),
        ),
        ("healthy", ""),
    ]));
    for (skill, path, count) in
        [("stalled", "/stalled", 9), ("single", "/single", 1), ("pausing", "/busy", 12)]
    {
        join_all((0..12).map(|n| api.submit(call(skill, &format!("{skill}-{n}"), get(&server, path))))).await;
        server.wait_for(path, count).await;
    }
    api.submit(call("wide", "wide", get(&server, "/wide"))).await;
    server.wait_for("/wide", 8).await;
    for _ in 0..10 {
        assert_eq!(api.invoke(call("healthy", "", "{}")).await.state(), State::Succeeded);
    }
    assert_eq!(
        ["/stalled", "/single", "/busy", "/wide"].map(|path| server.received(path).len()),
        [9, 1, 12, 8]
    );
    assert!(api.wait_until("pausing-0", State::Queued).await.retry_at.is_some());

    // The calls that were held back now run.
    server.respond_with(|_, _| Reply::Status(200));
    let calls =
        join_all((0..12).map(async |n| api.get(&format!("single-{n}"), Default::default()).await.unwrap()))
            .await;
    api.cancel(&calls.iter().find(|call| call.state() == State::Running).unwrap().request_id).await;
    let ended = join_all(calls.iter().map(|call| api.result(&call.request_id))).await;
    assert_eq!(
        ended.iter().filter(|call| call.state() == State::Succeeded && call.attempts == 1).count(),
        11
    );
}

#[tokio::test]
async fn a_circuit_opens_after_calls_fail_in_a_row_and_closes_when_one_succeeds() {
    let (stack, server) = (
        Stack::single().await,
        Upstream::start(|received, _| Reply::Status(if received.path == "/backup" { 200 } else { 500 })),
    );
    let (_router, api) = stack.router(&[]).await;
    let start_worker = async |pause| {
        stack
            .worker(&[&server.grant()[..], &["--breaker-failures", "2", "--breaker-pause", pause]].concat())
            .await
    };
    // This worker's pause outlasts the test, so its circuit stays open however slow the machine is.
    let mut worker = start_worker("1h").await;
    let fallbacks =
        format!("fallback: [{{type: retry, backoff_seconds: 0.01}}, {}]", degrade_to_backup(&server));
    api.publish_dir(&SkillDir::with(&[
        ("main", &(server.dependency() + &fallbacks)),
        ("backup", &server.dependency()),
    ]));
    let invoke = async || api.invoke(call("main", "", get(&server, "/main"))).await;

    let mut seen = Vec::new();
    for _ in 0..3 {
        let degraded = invoke().await.degraded.unwrap();
        seen.push(format!("{} {}", degraded.cause.unwrap().code, server.received("/main").len()));
    }
    assert_eq!(seen, ["SKILL_UNAVAILABLE 3", "CIRCUIT_OPEN 4", "CIRCUIT_OPEN 4"]);

    worker.signal(rustix::process::Signal::TERM);
    worker.exit_code().await;
    let worker = start_worker("1s").await;
    for _ in 0..2 {
        invoke().await;
    }
    worker.wait_for_log(&["circuit opened"]).await;
    server.respond_with(|_, _| Reply::Status(200));
    until("a call is let through", async || (invoke().await.state() == State::Succeeded).then_some(())).await;
    assert_eq!((invoke().await.state(), worker.logged(&["circuit closed"])), (State::Succeeded, 1));
}

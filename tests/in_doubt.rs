//! Irreversible work that is in doubt opens a ticket, and stays in doubt until it is known to be done.

use std::{fs, process::Command, time::Duration};

use crate::support::{guests::SkillDir, *};

/// Starts a server that responds with the status at the end of the request's path, and never to a path that ends in
/// `silent`.
fn bank() -> Upstream {
    Upstream::start(|received, _| match received.path.rsplit('/').next().unwrap() {
        "silent" => Reply::Silence,
        last => Reply::Status(last.parse().unwrap_or(200)),
    })
}

fn post(url: String) -> Value {
    json!({"requests": [{"method": "POST", "url": url}]})
}

/// `pay` can degrade to `pay_otherwise`. Each step of a composite sends the request in the argument that has the
/// step's name.
fn shop(bank: &Upstream) -> SkillDir {
    let skill = |lines: &str| bank.dependency() + lines;
    let step = |name: &str, skill: &str| {
        format!(
            "{{name: {name}, type: skill, config: {{skill: {skill}, arguments: '{{{{ input.{name} }}}}'}}}}"
        )
    };
    let (charge, ship, tip) = (step("charge", "pay"), step("ship", "deliver"), step("tip", "pay"));
    let pay = "effects: irreversible\nlimits: {http_timeout_seconds: 2}\nfallback: [{type: degrade, action: pay_otherwise}]";
    SkillDir::with(&[
        ("pay", &skill(pay)),
        ("pay_otherwise", &skill("effects: irreversible")),
        ("deliver", "effects: idempotent\ndependencies: {secrets: [DEPOT]}"),
        ("checkout", &format!("execution: {{steps: [{charge}, {ship}]}}")),
        (
            "split",
            &format!(
                "execution: {{steps: [{{name: both, type: parallel, config: {{steps: [{charge}, {tip}]}}}}]}}"
            ),
        ),
    ])
}

async fn worker(stack: &Stack, bank: &Upstream) -> Process {
    let flags = [&bank.grant()[..], &["--secret", "DEPOT"]].concat();
    let worker = Process::start(stack.command("worker", &flags).env("DEPOT", "the depot's key"));
    worker.ready().await;
    worker
}

#[track_caller]
fn tickets(api: &Api, status: i32, words: &[&str]) -> Value {
    api.cli(&[&["tickets"], words, &["--json"]].concat()).json(status)
}

async fn in_doubt(api: &Api, id: &str, words: &str) {
    let waiting = api.wait_until(id, State::AwaitingHuman).await;
    let cause = waiting.problem();
    assert!(cause.code == "OUTCOME_UNKNOWN" && cause.message.contains(words), "{id}: {cause:?}");
}

#[tokio::test]
async fn a_rerun_that_does_not_succeed_comes_back_as_a_ticket_with_the_earlier_ones() {
    let (stack, bank) = (Stack::single().await, bank());
    let (_router, api) = stack.router(&[]).await;
    let mut first = worker(&stack, &bank).await;
    api.publish_dir(&shop(&bank));
    let crash = |id: &str| json!({"requests": [{"method": "POST", "url": bank.at(&format!("/{id}/500"))}], "panic": true});
    for id in ["cancelled", "declined", "disabled", "paid"] {
        api.submit(call("pay", id, crash(id))).await;
        in_doubt(&api, id, "answered 500").await;
    }
    let deadline = Duration::from_secs(4).try_into().ok();
    api.submit(v1::InvokeRequest { deadline, ..call("pay", "late", post(bank.at("/late/500"))) }).await;
    api.submit(call("pay", "refused", post(bank.at("/refused/500")))).await;
    for id in ["late", "refused"] {
        in_doubt(&api, id, "").await;
    }
    let rerun = |id: &str| tickets(&api, 0, &["resolve", id, "--rerun", "--note", "The bank has no trace."]);

    bank.respond_with(|received, _| {
        Reply::Status(if received.path.starts_with("/paid") { 200 } else { 402 })
    });
    rerun("paid");
    assert_eq!(api.result("paid").await.state(), State::Succeeded);
    // The bank may be refusing a duplicate, so neither a fallback skill nor a new call may pay.
    rerun("refused");
    in_doubt(&api, "refused", "402").await;
    assert_eq!(bank.received("/refused").len(), 2);
    let resolved = rerun("declined");
    in_doubt(&api, "declined", "402").await;
    let earlier = tickets(&api, 0, &["show", "declined"])["earlier"][0].take();
    assert_eq!(line(&earlier["resolution"], &["by", "note"]), "anonymous | The bank has no trace.");
    let first_ticket = tickets(&api, 0, &["show", resolved["ticket_id"].as_str().unwrap()]);
    for ticket in [resolved, earlier, first_ticket] {
        assert!(ticket["logs"].as_str().unwrap().contains("answered 500"), "{ticket}");
    }

    first.kill();
    for id in ["cancelled", "late", "disabled"] {
        rerun(id);
    }
    assert_eq!(api.cancel("cancelled").await.state(), State::AwaitingHuman);
    in_doubt(&api, "cancelled", "Then the call was cancelled.").await;
    in_doubt(&api, "late", "deadline passed").await;
    api.cli(&["disable", "pay", "--reason", "a test", "--json"]).json(0);
    let _second = worker(&stack, &bank).await;
    in_doubt(&api, "disabled", "SKILL_DISABLED").await;

    tickets(&api, 0, &["resolve", "late", "--fail"]);
    assert_eq!(api.result("late").await.problem().retry(), v1::Retry::Never);
}

#[tokio::test]
async fn each_step_in_doubt_is_resolved_separately_and_no_later_step_is_skipped_by_accident() {
    let (stack, bank) = (Stack::single().await, bank());
    let (_router, api) = stack.router(&[]).await;
    let _worker = worker(&stack, &bank).await;
    api.publish_dir(&shop(&bank));
    let silent = |id: &str| post(bank.at(&format!("/{id}/silent")));
    api.submit(call("split", "split", json!({"charge": silent("a"), "tip": silent("b")}))).await;
    for id in ["order", "by-hand"] {
        api.submit(call("checkout", id, json!({"charge": post(bank.at("/500")), "ship": {}}))).await;
        in_doubt(&api, id, "`charge`").await;
    }
    let shown = tickets(&api, 0, &["show", "order"]);
    assert_eq!(line(&shown, &["steps_in_doubt", "steps_to_come"]), r#"["charge"] | ["ship"]"#);
    assert_problem(
        &tickets(&api, 1, &["resolve", "order", "--output", "{}"]),
        "REQUEST_INVALID",
        "leave out: ship",
    );
    tickets(&api, 0, &["resolve", "order", "--output", "{}", "--step", "charge"]);
    tickets(&api, 0, &["resolve", "by-hand", "--output", "{}", "--whole-call"]);
    let (order, by_hand) = (api.result("order").await, api.result("by-hand").await);
    assert_eq!((order.steps.len(), by_hand.steps.len(), by_hand.state()), (2, 1, State::Succeeded));
    assert_eq!((&*order.interventions[0].action, &*order.interventions[0].step), ("step_output", "charge"));

    in_doubt(&api, "split", "`charge`").await;
    let first = tickets(&api, 0, &["show", "split"]);
    assert_eq!(first["unfinished_steps"], json!(["charge", "tip"]));
    for _ in 0..2 {
        tickets(
            &api,
            0,
            &["resolve", first["ticket_id"].as_str().unwrap(), "--output", "{}", "--step", "charge"],
        );
    }
    in_doubt(
        &api,
        "split",
        "`tip` started, and may or may not have taken effect. It ended with NETWORK_TIMEOUT",
    )
    .await;
}

#[tokio::test]
async fn nothing_is_charged_when_a_later_step_is_disabled_or_not_granted() {
    let (stack, bank) = (Stack::single().await, bank());
    let (_router, api) = stack.router(&[]).await;
    let mut lacking = stack.worker(&bank.grant()).await;
    api.publish_dir(&shop(&bank));
    let checkout = async |id| {
        api.invoke(call("checkout", id, json!({"charge": post(bank.at("/200")), "ship": {}}))).await
    };
    assert_eq!(checkout("ungranted").await.problem().code, "CAPABILITY_DENIED");
    lacking.kill();
    api.cli(&["disable", "deliver", "--reason", "a test", "--json"]).json(0);
    let _worker = worker(&stack, &bank).await;
    let refused = checkout("disabled").await;
    assert!(
        refused.problem().code == "SKILL_DISABLED" && refused.problem().message.contains("Step `ship`"),
        "{refused:?}"
    );
    assert!(bank.received("/").is_empty());
}

#[test]
fn what_a_server_may_have_acted_on_is_in_doubt_and_what_never_reached_one_is_not() {
    let bank = bank();
    // This listener accepts connections, but never answers a TLS handshake.
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mute = format!("https://{}", mute.local_addr().unwrap());
    let pay = format!(
        "effects: irreversible\ndependencies: {{http: ['{}', '{mute}']}}\nlimits: {{http_timeout_seconds: 2}}\nfallback: [{{type: human}}]",
        bank.url
    );
    let skill_dir = SkillDir::with(&[("pay", &pay)]);
    let disguised = json!({"X-HTTP-Method-Override": "POST"});
    for (requests, code) in [
        (json!([{"url": bank.at("/silent")}]), "OUTCOME_UNKNOWN"),
        (json!([{"url": bank.at("/504")}]), "OUTCOME_UNKNOWN"),
        (
            json!([{"url": bank.at("/200"), "headers": disguised}, {"url": bank.at("/404")}]),
            "OUTCOME_UNKNOWN",
        ),
        (json!([{"method": "POST", "url": bank.at("/409")}]), "OUTCOME_UNKNOWN"),
        (json!([{"url": bank.at("/200")}, {"method": "POST", "url": bank.at("/402")}]), "SKILL_FAILED"),
        (json!([{"method": "POST", "url": mute}]), "NETWORK_TIMEOUT"),
    ] {
        let flags = ["--allow-http", &bank.url, "--allow-http", &mute];
        assert_problem(&skill_dir.run(1, "pay", json!({"requests": requests}), &flags), code, "");
    }
}

#[tokio::test]
async fn an_operator_finds_an_agents_ticket_by_its_request_id() {
    let (stack, bank) = (Stack::single().await, bank());
    let caller = |name: &str, role: &str| {
        format!(
            "  {name}: {{tokens: ['sha256:{}'], roles: [{role}]}}\n",
            skillet_skill::Digest::of(name.as_bytes())
        )
    };
    let (file, callers) =
        (stack.folder.path().join("callers.yaml"), caller("ann", "agent") + &caller("bob", "agent"));
    fs::write(&file, format!("callers:\n{callers}{}", caller("ops", "operator"))).unwrap();
    let (_router, api) = stack.router(&["--callers", text(&file)]).await;
    let (ops, ann, bob) = (api.with_token("ops"), api.with_token("ann"), api.with_token("bob"));
    let _worker = worker(&stack, &bank).await;
    ops.publish_dir(&shop(&bank));
    let mut ids = Vec::new();
    for (agent, id) in [(&ann, "only"), (&ann, "shared"), (&bob, "shared")] {
        ids.push(agent.submit(call("pay", id, post(bank.at("/500")))).await.invocation_id);
        in_doubt(agent, id, "").await;
    }
    for _ in 0..2 {
        assert_eq!(tickets(&ops, 0, &["resolve", "only", "--fail"])["invocation_id"], ids[0]);
    }
    for id in &ids[1..] {
        assert_problem(&tickets(&ops, 1, &["resolve", "shared", "--fail"]), "REQUEST_INVALID", id);
        assert_problem(&ops.cli(&["cancel", "shared", "--json"]).json(1), "INVOCATION_NOT_FOUND", id);
    }
    assert_problem(&tickets(&ops, 1, &["show", "unknown"]), "TICKET_NOT_FOUND", "List the tickets");
    assert!(!bob.cli(&["get", "only", "--json"]).stdout.contains(&ids[0]));
}

#[tokio::test]
async fn after_a_restore_a_payment_that_was_made_since_the_backup_goes_to_a_person() {
    let (mut stack, bank) = (Stack::single().await, bank());
    let (router, api) = stack.router(&[]).await;
    api.publish_dir(&shop(&bank));
    api.submit(call("pay", "paid", post(bank.at("/200")))).await;
    api.submit(call("deliver", "harmless", "{}")).await;
    drop(router);
    let copy = |from: &str, to: &str, stack: &Stack| {
        assert!(
            Command::new("cp").args(["-R", from, to]).current_dir(&stack.folder).status().unwrap().success()
        )
    };
    stack.nats[0].kill();
    copy("node0", "backup", &stack);
    stack.restart_nats(0).await;
    {
        let ((_router, api), _worker) = (stack.router(&[]).await, worker(&stack, &bank).await);
        assert_eq!(api.result("paid").await.state(), State::Succeeded);
    }
    stack.nats[0].kill();
    fs::remove_dir_all(stack.folder.path().join("node0")).unwrap();
    copy("backup", "node0", &stack);
    stack.restart_nats(0).await;

    let marked = Output::of(&mut stack.command("restored", &[])).json(0);
    assert_eq!(lines(&marked["tickets"], &["request_id"]), ["paid"]);
    assert_eq!(Output::of(&mut stack.command("restored", &[])).json(0), marked);
    let ((_router, api), _worker) = (stack.router(&[]).await, worker(&stack, &bank).await);
    assert_eq!(api.result("harmless").await.state(), State::Succeeded);
    in_doubt(&api, "paid", "restored from a backup").await;
    stack.wait_until_empty("SKILLET_JOBS").await;
    assert_eq!(bank.received("/").len(), 1);
}

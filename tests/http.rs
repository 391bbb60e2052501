//! What a guest can reach over HTTP, and what it sends.

use std::collections::HashSet;

use crate::support::{guests::SkillDir, *};

fn requests(list: impl IntoIterator<Item = Value>) -> Value {
    json!({"requests": Value::from_iter(list)})
}

#[test]
fn an_origin_needs_both_the_manifest_and_the_operator() {
    let other = Upstream::start(|_, _| Reply::Body("not for guests".into()));
    let elsewhere = other.at("/");
    let server = Upstream::start(move |received, _| match received.path.as_str() {
        "/away" => Reply::Redirect(elsewhere.clone()),
        _ => Reply::Body("hello".into()),
    });
    let by_name = server.url.replace("127.0.0.1", "LocalHost");
    let skill_dir = SkillDir::with(&[
        ("fetch", &server.dependency()),
        ("named", &format!("dependencies: {{http: ['{by_name}/']}}")),
    ]);
    let get = |status, url: String, flags: &[&str]| {
        skill_dir.run(status, "fetch", requests([json!({"url": url})]), flags)
    };
    let both = [server.grant(), other.grant()].concat();

    assert_eq!(get(0, server.at("/"), &both)["output"]["answers"], json!(["hello"]));
    assert_problem(&get(1, server.at("/"), &other.grant()), "CAPABILITY_DENIED", &server.grant().join(" "));
    for url in [other.at("/"), server.at("/away")] {
        assert_problem(
            &get(1, url, &both),
            "CAPABILITY_DENIED",
            &format!("reach {}, but has no `http` grant", other.url),
        );
    }
    get(1, format!("{}@{}", server.url, other.at("/").trim_start_matches("http://")), &both);
    assert_problem(
        &get(1, server.at("/").replace("http:", "https:"), &both),
        "CAPABILITY_DENIED",
        "reach https://",
    );
    assert!(other.received("/").is_empty());
    skill_dir.run(0, "named", requests([json!({"url": by_name})]), &["--allow-http", &by_name]);
}

#[test]
fn only_a_skill_with_effects_writes_and_each_write_has_its_own_key() {
    let server = Upstream::start(|_, _| Reply::Status(200));
    let skill_dir = SkillDir::with(&[
        ("reader", &server.dependency()),
        ("writer", &(server.dependency() + "effects: idempotent")),
    ]);
    let post = |path: &str, amount: u32| json!({"method": "POST", "url": server.at(path), "body": {"amount": amount}});
    let disguised = json!({"url": server.at("/a"), "headers": {"X-HTTP-Method-Override": "DELETE"}});
    for write in [post("/a", 1), json!({"method": "DELETE", "url": server.at("/a")}), disguised] {
        assert_problem(
            &skill_dir.run(1, "reader", requests([write]), &server.grant()),
            "CAPABILITY_DENIED",
            "declare `effects`",
        );
    }
    assert!(server.received("/").is_empty());

    let own = json!({"method": "PUT", "url": server.at("/a"), "headers": {"Idempotency-Key": "mine"}});
    let all =
        [post("/a", 1), post("/a", 1), post("/a", 2), post("/b", 1), own, json!({"url": server.at("/a")})];
    let done = skill_dir.run(0, "writer", requests(all), &server.grant());
    let received = server.received("/");
    let keys: Vec<&str> = received.iter().map(|request| request.header("idempotency-key")).collect();
    assert!(keys[0] == keys[1] && keys[0].starts_with(done["output"]["key"].as_str().unwrap()), "{keys:?}");
    assert_eq!((HashSet::<&&str>::from_iter(&keys[1..4]).len(), &keys[4..]), (3, &["mine", ""][..]));
    assert_eq!((received[2].method.as_str(), received[2].body.as_str()), ("POST", r#"{"amount":2}"#));
}

#[test]
fn a_write_keeps_its_key_in_an_attempt_that_skips_another_and_draws_a_new_id() {
    let server = Upstream::start(|_, earlier| Reply::Status(if earlier == 1 { 503 } else { 200 }));
    let fallbacks = "effects: idempotent\nfallback: [{type: retry, backoff_seconds: 0.01}]";
    let skill_dir = SkillDir::with(&[("writer", &(server.dependency() + fallbacks))]);
    let post = |item: u32| {
        let id = format!("00000000-0000-4000-8000-{item:012}");
        json!({"method": "POST", "url": server.at("/items"), "body": {"item": id}, "stamped": true, "first_attempt_only": item == 1})
    };
    skill_dir.run(0, "writer", requests([post(1), post(2)]), &server.grant());
    let [skipped, failed, repeated] = <[ReceivedRequest; 3]>::try_from(server.received("/")).unwrap();
    assert_ne!(failed.parameter("id"), repeated.parameter("id"));
    assert_eq!(failed.header("idempotency-key"), repeated.header("idempotency-key"));
    assert_ne!(skipped.header("idempotency-key"), repeated.header("idempotency-key"));
}

#[tokio::test]
async fn a_signed_write_is_sent_again_only_if_it_surely_had_no_effect() {
    let server = Upstream::start(|received, earlier| match (received.path.as_str(), earlier) {
        (path, 0) if path.starts_with("/busy") => Reply::Status(429),
        (path, 0) if path.starts_with("/failed") => Reply::Status(500),
        _ => Reply::Status(200),
    });
    let fallbacks = "effects: idempotent\nfallback: [{type: retry, backoff_seconds: 0.01}]";
    let skill_dir = SkillDir::with(&[("writer", &(server.dependency() + fallbacks))]);
    let pay = |path: &str| {
        requests([json!({"method": "POST", "url": server.at(path), "body": {"amount": 5}, "signed": true})])
    };
    skill_dir.run(0, "writer", pay("/busy/local"), &server.grant());
    assert_problem(
        &skill_dir.run(1, "writer", pay("/failed/local"), &server.grant()),
        "OUTCOME_UNKNOWN",
        "Idempotency-Key",
    );

    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&server.grant()).await;
    api.publish_dir(&skill_dir);
    api.invoke(call("writer", "", pay("/busy/fleet"))).await.output();
    assert_eq!(api.invoke(call("writer", "", pay("/failed/fleet"))).await.problem().code, "OUTCOME_UNKNOWN");
    assert_eq!((server.received("/busy").len(), server.received("/failed").len()), (4, 2));
}

#[test]
fn requests_bytes_and_time_have_caps() {
    let server = Upstream::start(|received, _| match received.path.as_str() {
        "/silent" => Reply::Silence,
        path => Reply::Body("x".repeat(path[1..].parse().unwrap())),
    });
    let limits =
        "effects: idempotent\nlimits: {http_requests: 3, http_bytes: 10KiB, http_timeout_seconds: 2}";
    let skill_dir = SkillDir::with(&[
        ("capped", &(server.dependency() + limits)),
        ("hasty", &(server.dependency() + "timeout_seconds: 2")),
    ]);
    let run = |status, skill, paths: &[&str]| {
        skill_dir.run(
            status,
            skill,
            requests(paths.iter().map(|path| json!({"url": server.at(path)}))),
            &server.grant(),
        )
    };

    run(0, "capped", &["/10000", "/200", "/40"]);
    assert_problem(&run(1, "capped", &["/10000", "/241"]), "HTTP_LIMIT", "`limits.http_bytes`");
    assert_problem(&run(1, "capped", &["/7"; 4]), "HTTP_LIMIT", "3 HTTP requests");
    let upload = json!({"method": "POST", "url": server.at("/8"), "body": "x".repeat(11_000)});
    assert_problem(
        &skill_dir.run(1, "capped", requests([upload]), &server.grant()),
        "HTTP_LIMIT",
        "10.0 KiB",
    );
    assert_eq!((server.received("/7").len(), server.received("/8").len()), (3, 0));
    assert_problem(&run(1, "capped", &["/silent"]), "NETWORK_TIMEOUT", "127.0.0.1");
    assert_problem(&run(1, "hasty", &["/silent"]), "TIMEOUT", &format!("waiting for {}", server.url));
}

#[test]
fn callers_text_stays_text_in_a_url_and_a_header() {
    let server = Upstream::start(|_, _| Reply::Status(200));
    let skill_dir = SkillDir::with(&[("fetch", &server.dependency())]);
    let nasty = "{{ 7*7 }}'; drop table x;--&admin=1#/../ +%41";
    let request = json!({"url": server.at("/items"), "segment": nasty, "query": {"q": nasty}, "headers": {"x-note": nasty}});
    skill_dir.run(0, "fetch", requests([request]), &server.grant());
    let received = &server.received("/")[0];
    assert_eq!(
        (received.parameter("q").as_str(), received.parameter("admin").as_str(), received.header("x-note")),
        (nasty, "", nasty)
    );
    assert!(
        received.path.starts_with("/items/%7B%7B%20") && received.path.matches('/').count() == 2,
        "{}",
        received.path
    );

    for request in [
        json!({"url": server.url, "headers": {"x-note": "a\r\nx-admin: 1"}}),
        json!({"url": server.at("/items"), "segment": ".."}),
    ] {
        assert_eq!(
            skill_dir.run(1, "fetch", requests([request]), &server.grant())["problem"]["code"],
            "PARAM_INVALID"
        );
    }
    assert_eq!(server.received("/").len(), 1);
}

#[tokio::test]
async fn calls_share_connections_and_find_the_worker_that_has_their_grant() {
    let (stack, server) = (Stack::single().await, Upstream::start(|_, _| Reply::Status(200)));
    let (_router, api) = stack.router(&[]).await;
    let outer = "execution: {steps: [{name: get, type: skill, config: {skill: fetch}}]}";
    api.publish_dir(&SkillDir::with(&[("fetch", &server.dependency()), ("outer", outer)]));
    let flag = server.grant().join(" ");
    let serving = || {
        line(
            &api.cli(&["show", "outer", "--json"]).json(0)["serving"],
            &["can_serve", "workers", "missing_grants"],
        )
    };
    assert_eq!(serving(), format!(r#"false | 0 | ["{flag}"]"#));

    let _lacking = stack.worker(&[]).await;
    assert_eq!(serving(), format!(r#"false | 1 | ["{flag}"]"#));
    assert!(api.cli(&["show", "fetch"]).stdout.contains(&format!("the nearest lacks {flag}")));
    let refused = api.invoke(call("fetch", "refused", "{}")).await;
    assert!(
        refused.problem().code == "CAPABILITY_DENIED" && refused.problem().fix.ends_with(&flag),
        "{refused:?}"
    );

    let mut able = stack.worker(&server.grant()).await;
    assert_eq!(serving(), "true | 2 | []");
    for _ in 0..20 {
        assert_eq!(
            api.invoke(call("fetch", "", requests([json!({"url": server.url})]))).await.state(),
            State::Succeeded
        );
    }
    let connections: HashSet<_> = server.received("/").iter().map(|request| request.peer).collect();
    assert!(connections.len() <= 5, "{connections:?}");
    able.kill();
    until("the dead worker lapses", async || serving().starts_with("false | 1").then_some(())).await;
}

#[tokio::test]
async fn a_secret_reaches_its_server_and_nothing_that_is_kept() {
    const SECRET: &str = "sk-live/9f+Zq=0123456789";
    let stack = Stack::single().await;
    let server = Upstream::start(|received, _| Reply::Body(received.header("authorization").into()));
    let (router, api) = stack.router(&[]).await;
    let worker = Process::start(
        stack.command("worker", &["--secret", "API_KEY"]).args(server.grant()).env("API_KEY", SECRET),
    );
    let asks = format!(
        "dependencies: {{http: ['{}'], secrets: [API_KEY]}}\nfallback: [{{type: human}}]",
        server.url
    );
    api.publish_dir(&SkillDir::with(&[("asks", &asks), ("does_not_ask", "")]));

    let echoed = api
        .invoke(call(
            "asks",
            "echo",
            json!({"leak": "API_KEY", "requests": [{"url": server.url, "bearer": "API_KEY"}]}),
        ))
        .await;
    assert_eq!(server.received("/")[0].header("authorization"), format!("Bearer {SECRET}"));
    assert_eq!(
        line(&echoed.output(), &["leaked", "answers"]),
        r#"[secret API_KEY] | ["Bearer [secret API_KEY]"]"#
    );
    assert_eq!(echoed.logs, "the key is [secret API_KEY]\n");
    for (id, panic) in [("failure", false), ("crash", true)] {
        api.submit(call("asks", id, json!({"leak": "API_KEY", "panic": panic, "fail": true}))).await;
        assert!(
            api.wait_until(id, State::AwaitingHuman)
                .await
                .problem()
                .message
                .contains("[secret API_KEY] was refused")
        );
        assert!(api.cli(&["tickets", "show", id]).stdout.contains("the key is [secret API_KEY]"));
    }
    assert_eq!(
        api.invoke(call("does_not_ask", "", json!({"leak": "API_KEY"}))).await.problem().code,
        "CAPABILITY_DENIED"
    );

    // Redaction applies only to a skill that holds the secret, so another skill cannot use it to test a guess.
    let guess = api
        .invoke(call(
            "does_not_ask",
            "",
            json!({"files": [["write", "/tmp/a", "c2stbGl2ZS85ZitacT0wMTIzNDU2Nzg5"], ["read", "/tmp/a"]]}),
        ))
        .await;
    assert_eq!(guess.output()["files"][1], "c2stbGl2ZS85ZitacT0wMTIzNDU2Nzg5");

    let files = walkdir::WalkDir::new(&stack.folder)
        .into_iter()
        .flatten()
        .filter_map(|entry| std::fs::read(entry.path()).ok());
    let stored: String = files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
    assert!(stored.contains("[secret API_KEY]"), "this is where NATS keeps its data");
    assert!(![stored, worker.log(), router.log()].concat().contains("9f+Zq"));
}

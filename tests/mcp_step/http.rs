//! What is particular to streamable HTTP.

use std::collections::HashSet;

use super::*;

#[tokio::test]
async fn a_session_and_its_connections_are_reused_until_the_server_forgets_it() {
    let tools = Tools::new("sse").await;
    let Deployed { api, .. } = &tools.deploy().await;
    for _ in 0..12 {
        api.invoke(asks("read", "again")).await.output();
    }
    let ports: HashSet<_> = lines(&tools.calls_to("again").into(), &["port"]).into_iter().collect();
    assert!(ports.len() < 6, "{ports:?}");
    assert_eq!(api.invoke(asks("write", "resume")).await.output(), "resumed");
    assert_eq!((tools.received("initialize").len(), tools.calls_to("resume").len()), (1, 1));

    api.invoke(asks("read", "forget")).await.output();
    api.invoke(asks("write", "after")).await.output();
    assert_eq!((tools.received("initialize").len(), tools.calls_to("after").len()), (2, 1));

    assert_failed(&api.invoke(asks("read", "notifications")).await, "HTTP_LIMIT", "16.0 MiB");
    api.invoke(asks("read", "")).await.output();
}

#[tokio::test]
async fn each_subject_has_a_session_of_its_own() {
    let tools = Tools::new("json").await;
    let Deployed { api, .. } = &tools.deploy().await;
    for subject in [Some("dana"), Some("erik"), None, Some("dana")] {
        api.invoke(v1::InvokeRequest { subject: subject.map(Into::into), ..asks("read", "whose") })
            .await
            .output();
    }
    let sessions =
        Vec::from_iter(tools.calls_to("whose").iter().map(|it| line(&it["headers"], &["mcp-session-id"])));
    assert!(
        sessions[0] == sessions[3] && HashSet::<&String>::from_iter(&sessions).len() == 3,
        "{sessions:?}"
    );
}

#[tokio::test]
async fn the_policy_on_requests_applies() {
    let tools = Tools::new("json modern").await;
    assert_problem(
        &tools.run(1, "read", "307"),
        "UPSTREAM_REJECTED",
        "redirect to /elsewhere was not followed",
    );
    assert_problem(&tools.run(1, "read", "401"), "UPSTREAM_DENIED", "[secret Authorization]");
    let small = SkillDir::with(&[("small", &calls_do("limits: {http_bytes: 64KiB}", ""))]);
    assert_problem(
        &small.run(1, "small", json!({"what": "large"}), &tools.grant()),
        "HTTP_LIMIT",
        "http_bytes",
    );
    let headers = &tools.calls_to("307")[0]["headers"];
    let expected = format!("Bearer {TOKEN} | 2026-07-28 | do | 307");
    assert_eq!(
        line(headers, &["authorization", "mcp-protocol-version", "mcp-name", "mcp-param-what"]),
        expected
    );

    let closed =
        json!({"mcpServers": {"my-tools": {"url": format!("http://127.0.0.1:{}/", free_ports(1)[0])}}});
    tools.folder.write("mcp.json", closed.to_string());
    assert_problem(&tools.run(1, "write", ""), "SKILL_UNAVAILABLE", "connection refused");
}

#[tokio::test]
async fn an_end_users_token_has_a_session_of_its_own_that_ends_with_the_call() {
    let tools = Tools::new("json").await;
    let token = tools.config.with_file_name("token");
    fs::write(&token, "a-users-token").unwrap();
    let step = |name: &str, auth: &str| {
        format!(
            "{{name: {name}, type: mcp, config: {{server: my-tools, tool: do, arguments: {{what: {name}}}, {auth}}}}}"
        )
    };
    let user = "auth: {credential: user}";
    let steps = [step("first", user), step("shared", ""), step("second", user)].join(", ");
    let lines =
        format!("dependencies: {{mcp: [my-tools], credentials: [user]}}\nexecution: {{steps: [{steps}]}}");
    let credential = format!("user=@{}", text(&token));
    let flags = [&tools.grant()[..], &["--subject", "dana", "--credential", &credential]].concat();
    SkillDir::with(&[("three", &lines)]).run(0, "three", json!({}), &flags);

    let seen = |method| {
        let headers = tools.received(method).into_iter().map(|it| it["headers"].clone());
        Vec::from_iter(headers.map(|it| (line(&it, &["authorization"]), line(&it, &["mcp-session-id"]))))
    };
    let calls = seen("tools/call");
    let tokens = Vec::from_iter(calls.iter().map(|(token, _)| &token["Bearer ".len()..]));
    assert_eq!(tokens, ["a-users-token", TOKEN, "a-users-token"]);
    assert_eq!(HashSet::<&String>::from_iter(calls.iter().map(|(_, session)| session)).len(), 3);
    assert_eq!(seen("DELETE"), [0, 2, 1].map(|index| calls[index].clone()));

    let recalling = lines.replace("what: second}, auth: {credential: user}", "what: recall}");
    let recalled = SkillDir::with(&[("three", &recalling)]).run(0, "three", json!({}), &flags).to_string();
    assert!(recalled.contains("Bearer [secret user]") && !recalled.contains("a-users-token"), "{recalled}");

    let refused = tools.folder.run(1, "mine", json!({"what": "401"}), &flags);
    assert_problem(&refused, "CREDENTIAL_REFUSED", "Bearer [secret user token]");
}

#[tokio::test]
async fn a_call_meets_an_injected_outage_and_carries_its_trace_context() {
    let (tools, stack) = (Tools::new("json").await, Stack::single().await);
    let collector = Upstream::start(|_, _| Reply::Status(200));
    let (_router, api) = stack.router(&["--allow-faults"]).await;
    let mut command = stack.command("worker", &[&tools.grant()[..], &["--allow-faults"]].concat());
    command
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf");
    let worker = Process::start(&mut command);
    worker.ready().await;
    api.force_publish(&format!("{}/read", tools.folder.root())).json(0);
    api.invoke(asks("read", "traced")).await.output();
    let call = &tools.calls_to("traced")[0];
    let trace_id = |context: &Value| context.as_str().unwrap().split('-').nth(1).unwrap().to_owned();
    assert_eq!(trace_id(&call["headers"]["traceparent"]), trace_id(&call["params"]["_meta"]["traceparent"]));

    let rule = v1::FaultRule {
        r#type: v1::FaultType::UpstreamError.into(),
        skill: "read".into(),
        ..Default::default()
    };
    let fault = v1::InjectFaultRequest { rule: Some(rule), duration: TIMEOUT.try_into().ok() };
    v1::faults_client::FaultsClient::new(api.connection()).inject_fault(fault).await.unwrap();
    let problem = until("the fault applies", async || api.invoke(asks("read", "")).await.problem).await;
    assert!(problem.message.contains("answered 500"), "{problem:?}");
    api.invoke(asks("read", "unsent")).await.problem();
    assert!(tools.calls_to("unsent").is_empty());

    api.cli(&["faults", "--json", "--end", "all"]).json(0);
    let flags = ["--inject", "drop_reply", "--reads", "--caller", "anonymous", "--for", "10m"];
    let fault = api.cli(&[&["faults", "--json"], &flags[..]].concat()).json(0);
    worker.wait_for_log(&["an injected fault is active", fault["injected"].as_str().unwrap()]).await;
    api.invoke(asks("read", "delivered")).await.problem();
    assert_eq!(tools.calls_to("delivered").len(), 1);
}

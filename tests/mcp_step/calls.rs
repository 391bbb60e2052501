//! What a call sends and returns, over every transport.

use super::*;

#[tokio::test]
async fn numbers_keep_their_digits_over_every_transport_and_revision() {
    let exact = "[19.90,12345678901234567890123,1e+400]";
    for mode in ["stdio", "stdio modern", "json", "json modern", "sse", "sse modern"] {
        let tools = Tools::new(mode).await;
        assert_eq!(tools.run(0, "read", "digits")["output"]["n"].to_string(), exact, "{mode}");
        let arguments = serde_json::from_str(&format!(r#"{{"what": "raw", "n": {exact}}}"#)).unwrap();
        let sent = tools.folder.run(0, "read", arguments, &tools.grant());
        assert!(sent["output"].as_str().unwrap().contains(exact), "{mode}: {sent}");
        assert_eq!(tools.received("subscriptions/listen").is_empty(), !mode.contains("modern"), "{mode}");
    }
}

#[tokio::test]
async fn a_servers_own_requests_are_declined_and_the_call_goes_on() {
    for mode in ["stdio", "sse"] {
        let output = &Tools::new(mode).await.run(0, "read", "ask")["output"];
        let asked = ["sampling/createMessage", "elicitation/create", "roots/list", "ping"];
        assert_eq!(line(output, &asked), "-32601 | -32601 | -32601 | answered", "{mode}");
    }
}

#[tokio::test]
async fn a_large_result_is_returned_whole() {
    for mode in ["stdio", "json", "sse"] {
        let result = Tools::new(mode).await.run(0, "read", "large");
        assert!(result["output"]["text"] == "y".repeat(2_000_000), "{mode}");
    }
}

#[tokio::test]
async fn a_server_gets_only_its_own_environment_and_its_secrets_stay_out_of_results() {
    let tools = Tools::new("stdio").await;
    let mut command =
        skillet(&["run", "--json", &format!("{}/read", tools.folder.root()), "--args", r#"{"what": "env"}"#]);
    command.env("SKILLET_MCP_CONFIG", &tools.config).env("WORKER_SECRET", "not for servers");
    let env = &Output::of(&mut command).json(0)["output"];
    let expected = format!("[secret API_TOKEN] | true | {} | null | null", tools.folder.root());
    assert_eq!(line(env, &["API_TOKEN", "VERBOSE", "STORE", "WORKER_SECRET", "SKILLET_CACHE"]), expected);
    assert!(env["PATH"].is_string());
    assert_problem(
        &tools.run(1, "read", "die"),
        "SKILL_UNAVAILABLE",
        "Dying with [secret API_TOKEN] (exit status 3)",
    );
}

#[tokio::test]
async fn a_server_that_is_not_defined_or_cannot_run_is_named_with_the_remedy() {
    let tools = Tools::new("stdio").await;
    let ungranted = tools.folder.run(1, "read", json!({}), &[]);
    assert_problem(&ungranted, "CAPABILITY_DENIED", "--mcp-config FILE (with the server my-tools)");
    let token = tools.config.with_file_name("token");
    fs::write(&token, "a-users-token").unwrap();
    let credential = format!("user=@{}", text(&token));
    let as_user = tools.folder.run(
        1,
        "mine",
        json!({}),
        &[&tools.grant()[..], &["--subject", "dana", "--credential", &credential]].concat(),
    );
    assert_problem(&as_user, "CAPABILITY_DENIED", "is a local program");
    assert!(tools.received("start").is_empty());

    tools.folder.write("mcp.json", r#"{"mcpServers": {"my-tools": {"command": "no-such-command"}}}"#);
    assert_problem(&tools.run(1, "write", ""), "SKILL_UNAVAILABLE", "cannot run `no-such-command`");
}

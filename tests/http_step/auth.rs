//! Each way of authenticating sends its secret to the server, and to nobody else.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::*;

const KEY: &str = "k3y/+&=0123456789";

/// Repeats the request's credentials, as many servers do in an error.
fn echo(status: u16, received: &ReceivedRequest) -> Reply {
    let login =
        received.header("authorization").strip_prefix("Basic ").map(|it| STANDARD.decode(it).unwrap());
    let parts = login.map(|login| Value::from_iter(String::from_utf8(login).unwrap().split(':')));
    let seen = json!([received.header("authorization"), received.header("x-key"), received.query, parts]);
    Reply::json(status, seen.to_string().replace('/', "\\/"))
}

#[test]
fn each_way_sends_its_secret_and_no_output_problem_or_log_has_it() {
    let server = Upstream::start(|received, _| echo(received.path[1..].parse().unwrap(), received));
    let (login, key_as_user) = (format!("dana:{KEY}"), format!("{KEY}:X"));
    for (auth, secret, header, sent) in [
        ("bearer: KEY", KEY, "authorization", format!("Bearer {KEY}")),
        ("basic: KEY", &login, "authorization", format!("Basic {}", STANDARD.encode(&login))),
        ("basic: KEY", &key_as_user, "authorization", format!("Basic {}", STANDARD.encode(&key_as_user))),
        ("header: {X-Key: KEY}", KEY, "x-key", KEY.into()),
        ("query: {key: KEY}", KEY, "", KEY.into()),
    ] {
        let config = format!("url: 'URL/{{{{ input.status }}}}', auth: {{{auth}}}");
        let folder = SkillDir::with(&[("api", &one_step(&server, "KEY", "", &config))]);
        for (status, exit) in [(200, 0), (401, 1), (500, 1)] {
            let arguments = json!({"status": status}).to_string();
            let mut command =
                skillet(&["invoke", "api", "--json", "--skills", folder.root(), "--args", &arguments]);
            command.args(server.grant()).args(["--secret", "KEY"]).env("KEY", format!("{secret}\n"));
            let output = Output::of(command.env("SKILLET_LOG", "debug"));
            let shown = format!("{}{}", output.json(exit), output.stderr);
            assert!(
                shown.contains("[secret KEY]") && !shown.contains("0123456789") && !shown.contains(&sent),
                "{shown}"
            );
            let received = server.received("/").pop().unwrap();
            assert_eq!(
                if header.is_empty() { received.parameter("key") } else { received.header(header).into() },
                sent
            );
        }
    }
}

/// Issues `token-0`, `token-1` and so on, and serves only tokens from `first_valid` on.
fn oauth_server(first_valid: usize) -> impl Fn(&ReceivedRequest, usize) -> Reply {
    move |received, earlier| {
        if received.path == "/token" {
            return Reply::json(
                200,
                json!({"access_token": format!("token-{earlier}"), "expires_in": "3600"}),
            );
        }
        let number: usize =
            received.header("authorization").trim_start_matches("Bearer token-").parse().unwrap();
        echo(if number < first_valid { 401 } else { 200 }, received)
    }
}

#[tokio::test]
async fn concurrent_calls_share_one_access_token_and_one_renewal() {
    let server = Upstream::start(oauth_server(0));
    let config = "url: 'URL/api', auth: {oauth2: {token_url: 'URL/token', client_id: ID, client_secret: KEY, scopes: [a, b]}}";
    let folder = SkillDir::with(&[("api", &one_step(&server, "ID, KEY", "", config))]);
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let flags = [&server.grant()[..], &["--secret", "ID,KEY"]].concat();
    let worker = Process::start(stack.command("worker", &flags).env("ID", "the-client").env("KEY", KEY));
    worker.ready().await;
    api.publish_dir(&folder);

    for round in 0..2 {
        server.respond_with(oauth_server(round));
        let ids = Vec::from_iter((0..16).map(|n| format!("{round}-{n}")));
        for done in futures::future::join_all(ids.iter().map(|id| api.invoke(call("api", id, "{}")))).await {
            assert!(done.output_json.contains("Bearer [secret access token]"), "{done:?}");
        }
        assert_eq!(server.received("/token").len(), round + 1);
    }
    let asked = &server.received("/token")[0];
    assert_eq!(asked.body, "grant_type=client_credentials&scope=a+b");
    assert_eq!(
        asked.header("authorization"),
        format!("Basic {}", STANDARD.encode("the-client:k3y%2F%2B%26%3D0123456789"))
    );
}

#[test]
fn a_token_that_cannot_be_had_fails_irreversible_work_without_doubt() {
    let server = Upstream::start(|_, _| Reply::Status(200));
    let config = "method: POST, url: 'URL/pay', auth: {oauth2: {token_url: 'URL/token', client_id: KEY, client_secret: KEY, send_in: body}}";
    let folder = SkillDir::with(&[("api", &one_step(&server, "KEY", "effects: irreversible", config))]);
    for (status, code, words) in
        [(401, "UPSTREAM_DENIED", "invalid_client"), (502, "SKILL_UNAVAILABLE", "No access token")]
    {
        server.respond_with(move |_, _| Reply::json(status, json!({"error": "invalid_client"})));
        let mut command = skillet(&["invoke", "api", "--json", "--skills", folder.root(), "--secret", "KEY"]);
        assert_problem(&Output::of(command.args(server.grant()).env("KEY", KEY)).json(1), code, words);
    }
    assert!(
        server.received("/token")[0].body.contains("client_secret=k3y") && server.received("/pay").is_empty()
    );
}

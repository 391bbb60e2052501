//! LLM and embeddings providers that truncate answers, refuse fields, and limit sizes and rates.

use std::time::Duration;

use tempfile::TempDir;

use crate::support::{
    guests::{folder, manifest},
    raw_http::{RawRequest, RawServer, response},
    *,
};

const WRITE: &str = "{name: write, type: llm, config: {prompt: Write.}}";

fn rate(name: &str, field: &str) -> String {
    format!(
        "{{name: {name}, type: llm, config: {{prompt: Rate., output_schema: {{{field}: {{type: string}}}}}}}}"
    )
}

fn choice(choice: Value) -> Vec<u8> {
    response(200, &[], json!({"choices": [choice]}).to_string())
}

fn said(content: &str) -> Vec<u8> {
    choice(json!({"message": {"content": content, "refusal": null}, "finish_reason": "stop"}))
}

fn error(status: u16, headers: &[&str], message: &str) -> Vec<u8> {
    response(status, headers, json!({"error": {"message": message}}).to_string())
}

/// Runs a skill with these steps. A proxy is configured, which requests to loopback must bypass.
fn run(llm: &RawServer, steps: &[&str], rest: &str, flags: &[&str]) -> Output {
    let root = tempfile::tempdir().unwrap();
    let extra = format!("execution: {{steps: [{}]}}\n{rest}", steps.join(", "));
    let skill = folder(root.path(), "asks", manifest("asks", "1.0.0", &extra), b"");
    let proxy = RawServer::start(|_| response(502, &[], ""));
    let mut command = skillet(&["run", "--json", text(&skill), "--llm", &llm.url, "--llm-model", "m"]);
    command.env("HTTP_PROXY", &proxy.url).env_remove("NO_PROXY").env_remove("no_proxy");
    Output::of(command.args(flags).env("SKILLET_LLM_KEY", "hunter2"))
}

#[test]
fn an_answer_that_the_model_did_not_finish_is_no_success() {
    for (reason, message, cause) in [
        ("length", json!({"content": "Dear Ann, we have"}), "limit of tokens"),
        ("content_filter", json!({"content": "Dear"}), "content filter"),
        ("insufficient_system_resource", json!({"content": "Dear"}), "insufficient_system_resource"),
        ("stop", json!({"content": null, "refusal": "I cannot help."}), "I cannot help."),
        ("stop", json!({"content": "<think>The user wants"}), "cut off"),
    ] {
        let llm = RawServer::start(move |_| choice(json!({"message": message, "finish_reason": reason})));
        assert_problem(&run(&llm, &[WRITE], "", &[]).json(1), "LLM_FAILED", cause);
        assert_eq!(llm.requests().len(), 1);
    }
    let llm = RawServer::start(|_| choice(json!({"message": {"content": "{}"}, "finish_reason": "length"})));
    assert_problem(&run(&llm, &[&rate("a", "level")], "", &[]).json(1), "LLM_FAILED", "limit of tokens");
}

#[test]
fn only_the_field_that_a_provider_refuses_is_changed_and_that_is_remembered() {
    type Refuses = fn(&Value) -> bool;
    let fields = |request: &RawRequest| {
        ["temperature", "response_format", "enable_thinking"].map(|name| request.json.get(name).is_some())
    };
    let providers: [(Refuses, &str, [bool; 3], usize); 4] = [
        (|body| body["temperature"] == 0, "'temperature' cannot be 0", [false, true, false], 1),
        (|body| body["response_format"].is_object(), "no such response_format", [true, false, false], 1),
        (|body| body["enable_thinking"] != false, "set enable_thinking to false", [true, true, true], 1),
        (|body| body["temperature"] == 0, "bad request", [false, true, false], 2),
    ];
    for (refuses, why, kept, refusals) in providers {
        let llm =
            RawServer::start(move |it| if refuses(&it.json) { error(400, &[], why) } else { said("{}") });
        run(&llm, &[&rate("a", "x"), &rate("b", "x"), &rate("c", "x")], "", &[]).json(0);
        let requests = llm.requests();
        assert_eq!((requests.len(), fields(requests.last().unwrap())), (3 + refusals, kept), "{why}");
    }

    // The refusal of one schema must not disable `response_format` for other schemas.
    let llm = RawServer::start(|it| match it.json["response_format"].to_string().contains("odd") {
        true => error(400, &[], "Invalid schema for response_format"),
        false => said("{}"),
    });
    run(&llm, &[&rate("a", "x"), &rate("b", "odd"), &rate("c", "x")], "", &[]).json(0);
    assert_eq!(llm.requests().iter().map(|it| fields(it)[1]).collect::<Vec<_>>(), [true, true, false, true]);

    run(&llm, &[WRITE], "", &["--llm-body", r#"{"max_tokens": 9, "temperature": null}"#]).json(0);
    let body = &llm.requests()[0].json;
    assert_eq!((&body["max_tokens"], body.get("temperature")), (&json!(9), None));
    assert_problem(&run(&llm, &[WRITE], "", &["--llm-body", "[]"]).json(1), "COMMAND_FAILED", "--llm-body");
}

#[test]
fn a_providers_reason_reaches_whoever_can_act_on_it_without_the_key() {
    let llm = RawServer::start(|_| error(400, &[], "This model needs stream mode, hunter2"));
    let ran = run(&llm, &[WRITE], "", &[]);
    assert_problem(&ran.json(1), "LLM_FAILED", "needs stream mode, [key]");
    assert!(!ran.stdout.contains("Send less"), "{ran:?}");

    let llm = RawServer::start(|_| error(400, &[], "The maximum context length is 8 tokens"));
    assert_problem(&run(&llm, &[WRITE], "", &[]).json(1), "LLM_FAILED", "Send less text");
    assert_eq!(llm.requests().len(), 1);

    let llm = RawServer::start(|_| error(402, &[], "The account of Acme is empty, hunter2"));
    let ran = run(&llm, &[WRITE], "", &[]);
    assert_problem(&ran.json(1), "LLM_FAILED", "402");
    assert!(ran.stderr.contains("Acme is empty, [key]") && !ran.stdout.contains("Acme"), "{ran:?}");
}

#[test]
fn a_steps_retry_waits_as_long_as_the_provider_asks() {
    let mut replies = vec![said("Done."), error(429, &["retry-after: 1"], "slow down")];
    let llm = RawServer::start(move |_| replies.pop().unwrap());
    let fallbacks = "fallback: [{type: retry, max_attempts: 2, backoff_seconds: 0.01}]";
    assert_eq!(run(&llm, &[WRITE], fallbacks, &[]).json(0)["output"], "Done.");
    let requests = llm.requests();
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(1));
}

fn vectors(request: &RawRequest) -> Vec<u8> {
    let embed = |(index, text): (usize, &Value)| {
        let count = |letter| text.as_str().unwrap().matches(letter).count() + 1;
        json!({"index": index, "embedding": ('a'..='z').map(count).collect::<Vec<_>>()})
    };
    let data: Value = request.json["input"].as_array().unwrap().iter().enumerate().map(embed).collect();
    response(200, &[], json!({"data": data}).to_string())
}

/// Routes a query with no server, over one skill with 25 examples.
fn route(embeddings: &RawServer) -> Value {
    let root = TempDir::new().unwrap();
    let examples: Vec<String> = (0..25).map(|number| format!("probe number {number}")).collect();
    folder(root.path(), "probe", manifest("probe", "1.0.0", &format!("examples: {}", json!(examples))), b"");
    let mut command = skillet(&["route", "probe the platform", "--json", "--skills", text(root.path())]);
    command.args(["--embeddings", &embeddings.url, "--embeddings-model", "m"]);
    let ran = Output::of(command.args(["--cache", text(&root.path().join(".cache"))]));
    serde_json::from_str(&ran.stdout).unwrap()
}

#[test]
fn embeddings_go_in_batches_that_the_provider_takes_and_wait_for_its_rate_limit() {
    let size = |request: &RawRequest| request.json["input"].as_array().unwrap().len();
    for (limit, refusals) in [(10, 1), (1, 3)] {
        let mut limited = false;
        let server = RawServer::start(move |request| {
            if size(request) > limit {
                error(400, &[], "too many inputs")
            } else if request.json.to_string().contains("number 20") && !std::mem::replace(&mut limited, true)
            {
                error(429, &["retry-after-ms: 50"], "slow down")
            } else {
                vectors(request)
            }
        });
        let routed = route(&server);
        assert!(routed["candidates"][0]["signals"]["meaning"].is_number(), "{routed}");
        assert_eq!(server.requests().iter().filter(|request| size(request) > limit).count(), refusals);
    }
}

#[tokio::test]
async fn a_router_sends_nothing_while_a_wait_lasts_and_one_refused_text_affects_no_other() {
    let limited = RawServer::start(|_| error(429, &["retry-after: 600"], "slow down"));
    let embeddings = RawServer::start(|request| match request.json.to_string() {
        body if body.contains("rude") => error(400, &[], "inappropriate content"),
        body if body.contains("flood") => error(429, &["retry-after: 600"], "slow down"),
        _ => vectors(request),
    });
    let stack = Stack::single().await;
    let cache = stack.folder.path().join("cache");
    let flags = ["--llm", &limited.url, "--llm-model", "m", "--cache", text(&cache)];
    let flags = [&flags[..], &["--embeddings", &embeddings.url, "--embeddings-model", "m"]].concat();
    let (_router, api) = stack.router(&flags).await;
    api.try_publish(&manifest("probe", "1.0.0", "examples: [be rude, be kind]"), guests::probe())
        .await
        .unwrap();

    assert!(api.route("a rude request").await.keyword_only_reason.contains("inappropriate content"));
    assert_eq!(api.route("probes the platform").await.keyword_only_reason, "");
    embeddings.requests();
    api.route("flood").await;
    for _ in 0..3 {
        let routed = api.route("probes the platform").await;
        assert!(routed.llm_fallback_reason.contains("asks to wait"), "{routed:?}");
    }
    // The remaining wait in the reason drops below 600 s once the indexer has checked again.
    until("the indexer has tried again", async || {
        let reason = api.route("probe").await.keyword_only_reason;
        (reason.contains("asks to wait") && !reason.contains("asks to wait 600")).then_some(())
    })
    .await;
    assert_eq!((limited.requests().len(), embeddings.requests().len()), (1, 1));
}

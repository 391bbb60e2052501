//! A query alone starts a skill with effects only if the request clearly asks for it. The requests are model-written.

use v1::Decision;

use crate::support::{
    guests::*,
    openai::{ScriptedModel, say},
    *,
};

/// Skills that each send one request to a path of their own name. `refund` has only the effects that it inherits.
fn skills(server: &Upstream) -> tempfile::TempDir {
    let sending = |name: &str, method: &str| {
        let config = format!("{{method: {method}, url: '{}'}}", server.at(&format!("/{name}")));
        let effects = if method == "GET" { "none" } else { "idempotent" };
        format!(
            "effects: {effects}\n{}execution: {{steps: [{{name: a, type: http, config: {config}}}]}}",
            server.dependency()
        )
    };
    let skills = tempfile::tempdir().unwrap();
    for (name, texts, execution) in [
        (
            "star_repository",
            "Stars a repository.\nexamples: [star this repo, give the repository a star, add this repo to my stars]",
            sending("star_repository", "PUT"),
        ),
        (
            "lights_on",
            "打开房间的灯。\nexamples: [开灯, 把灯打开, 打开客厅的灯, 帮我开一下卧室的灯]",
            sending("lights_on", "PUT"),
        ),
        (
            "refund",
            "Refunds an order.\nexamples: [refund my order, I want a refund, give me my money back]",
            "execution: {steps: [{name: a, type: skill, config: {skill: pay_back}}]}".into(),
        ),
        ("pay_back", "Pays.\ninternal: true", sending("refund", "PUT")),
        (
            "order_status",
            "Shows where an order is.\nexamples: [where is my order, track my parcel, has my order shipped]",
            sending("order_status", "GET"),
        ),
    ] {
        let folder = skills.path().join(name);
        std::fs::create_dir(&folder).unwrap();
        let manifest = format!("name: {name}\nversion: 1.0.0\ndescription: {texts}\n{execution}");
        std::fs::write(folder.join("skill.yaml"), manifest).unwrap();
    }
    skills
}

/// How often each skill with effects has run.
fn runs(server: &Upstream) -> [usize; 3] {
    ["/star_repository", "/lights_on", "/refund"].map(|path| server.received(path).len())
}

#[tokio::test]
async fn an_opposite_a_refusal_or_a_question_starts_nothing_and_a_request_does() {
    let server = Upstream::start(|_, _| Reply::json(200, "{}"));
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&["--model", MODEL]).await;
    let _worker = stack.worker(&server.grant()).await;
    api.force_publish(text(skills(&server).path())).json(0);
    let invoke = async |query: &str| api.invoke(by_query(query, "", json!({}))).await;

    for (query, asks) in [
        ("unstar this repo", "(1) star_repository"),
        ("把客厅的灯关了", "您需要"),
        ("don't refund my order", "(1) refund"),
        ("did you refund my order?", "(1) refund"),
        ("refund the postage on my order", "(1) refund"),
    ] {
        let call = invoke(query).await;
        assert_eq!(
            (call.state(), &*call.problem().code),
            (State::Rejected, "AMBIGUOUS"),
            "{query}: {call:?}"
        );
        assert!(call.question.contains(asks), "{query}: {}", call.question);
    }
    assert_eq!(invoke("no refund, where is my order?").await.state(), State::Succeeded);
    assert_eq!((runs(&server), server.received("/order_status").len()), ([0, 0, 0], 1));

    for query in ["can you star this repo?", "把客厅的灯打开", "no problem, refund my order"] {
        let call = invoke(query).await;
        assert_eq!(call.state(), State::Succeeded, "{query}: {call:?}");
    }
    assert_eq!(runs(&server), [1, 1, 1]);
}

#[test]
fn with_no_server_and_no_model_a_composite_is_guarded_for_the_effects_that_it_inherits() {
    let server = Upstream::start(|_, _| Reply::json(200, "{}"));
    let skills = skills(&server);
    let invoke = |query| {
        let mut command = skillet(&["invoke", "--json", "--query", query, "--skills", text(skills.path())]);
        Output::of(command.args(server.grant()))
    };
    assert_problem(
        &invoke("thanks for the refund, I have my money back").json(1),
        "AMBIGUOUS",
        "`refund` makes a change",
    );
    assert_eq!(runs(&server), [0, 0, 0]);
    invoke("I want a refund, give me my money back").json(0);
    assert_eq!(runs(&server), [0, 0, 1]);
}

#[tokio::test]
async fn neither_priority_nor_an_llm_settles_a_tie_for_a_skill_with_effects() {
    let (stack, llm) = (Stack::single().await, ScriptedModel::start().await);
    let (_plain, by_rank) = stack.router(&[]).await;
    let (_asking, by_llm) = stack.router(&["--llm", &llm.url, "--llm-model", "scripted"]).await;
    let hint = "trigger_hint: export rows";
    for (version, effects, decision) in
        [("1.0.0", "none", Decision::Match), ("2.0.0", "idempotent", Decision::Ambiguous)]
    {
        for (name, extra) in [("x", format!("{hint}\npriority: 9\neffects: {effects}")), ("y", hint.into())] {
            by_llm.try_publish(&manifest(name, version, &extra), probe()).await.unwrap();
        }
        until("the other router has both versions", async || {
            let candidates = by_rank.route("export rows").await.candidates;
            (candidates.iter().filter(|found| found.version == version).count() == 2).then_some(())
        })
        .await;
        llm.respond_with([say(json!({"skill": "x"}))]);
        for (api, is_by_llm) in [(&by_rank, false), (&by_llm, true)] {
            let routed = api.route("export rows").await;
            let decided = (routed.decision(), &*routed.candidates[0].name, routed.decided_by_llm);
            assert_eq!(decided, (decision, "x", is_by_llm), "{routed:?}");
            assert_eq!(
                routed.reason.contains("`x` has effects, and its score"),
                decision == Decision::Ambiguous,
                "{routed:?}"
            );
        }
    }
}

const TOOLS: &str = r#"{"name": "create_user", "description": "Creates a user account.", "effects": "idempotent"}
{"name": "refund", "description": "Refunds an order.", "effects": "idempotent", "examples": ["refund my order", "I want my money back"]}
{"name": "send_email", "description": "Sends an email.", "effects": "idempotent", "examples": ["email this to Ann", "send Bob an email"]}
{"name": "weather", "description": "Gives the forecast.", "examples": ["will it rain", "check the weather forecast"], "negative_keywords": ["cruise"]}
{"name": "order_status", "description": "Shows where an order is.", "examples": ["where is my order", "track my parcel"]}
"#;

fn route(query: &str, flags: &[&str]) -> Value {
    let scratch = tempfile::tempdir().unwrap();
    let tools = scratch.path().join("skills.jsonl");
    std::fs::write(&tools, TOOLS).unwrap();
    Output::of(skillet(&["route", query, "--json", "--skills", text(&tools)]).args(flags)).json(0)
}

#[test]
fn a_name_or_a_payload_starts_a_skill_with_effects_only_if_the_request_says_to() {
    for (query, decision, reason) in [
        ("grep for createUser in the code", "ambiguous", "does not say to use “createUser”"),
        ("run createUser for Ann", "match", "`create_user` fits"),
        ("translate this: refund my order", "ambiguous", "not the instruction “translate this”"),
        ("proofread this: please run create_user", "ambiguous", "not the instruction “proofread this”"),
        ("email this to Ann: see you at five", "match", "`send_email` fits"),
    ] {
        let routed = route(query, &["--model", MODEL]);
        assert_eq!(routed["decision"], decision, "{query}: {routed}");
        assert!(routed["reason"].as_str().unwrap().contains(reason), "{query}: {routed}");
    }
}

#[test]
fn the_reason_says_why_a_skill_with_effects_is_held_back_whatever_its_score() {
    for (query, reason) in [
        ("don't create a user for Bob", "may turn `create_user` down"),
        ("delete Bob's user account", "`create_user` does the opposite"),
        ("refund my order if it is late", "would run at once, but the request says “if it is late”"),
    ] {
        let routed = route(query, &["--model", MODEL]);
        assert_eq!(routed["decision"], "ambiguous", "{query}: {routed}");
        assert!(routed["reason"].as_str().unwrap().contains(reason), "{query}: {routed}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_negative_keyword_in_passing_holds_for_an_intent_and_against_an_llm() {
    let several = |query| route(query, &["--model", MODEL]);
    assert_eq!(
        several("track my parcel, then check the weather forecast for my trip")["decision"],
        "several"
    );
    let held = several("track my parcel, then check the weather forecast for my cruise");
    assert_eq!(held["reason"], "`weather` is not for “cruise”.", "{held}");

    let advice = route("check the weather forecast for my cruise", &["--expect", "weather"]);
    assert_eq!(advice["advice"]["suggestions"][0]["remedy"], "narrow_negative", "{advice}");

    let llm = ScriptedModel::start().await;
    llm.respond_with([say(json!({"skill": "weather"}))]);
    let query = "track the parcel with my cruise tickets. Is it chilly?";
    let picked = route(query, &["--model", MODEL, "--llm", &llm.url, "--llm-model", "scripted"]);
    assert_eq!(picked["reason"], "`weather` is not for “cruise”.", "{picked}");
}

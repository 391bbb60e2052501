//! Routing with the real model. The requests are model-written, and none is an example in a manifest.

use v1::Decision;

use crate::support::{guests::*, raw_http::RawServer, *};

#[tokio::test]
async fn the_model_routes_english_and_chinese_and_runs_only_a_clear_match() {
    let stack = Stack::single().await;
    let (router, api) = stack.router(&["--model", MODEL]).await;
    assert_eq!(api.route("anything").await.keyword_only_reason, "", "this test cannot run without the model");
    api.force_publish(bundled()).json(0);

    let mut matches = 0;
    for (query, skill, domain) in [
        ("are there any access tokens left in this repository?", "scan_secrets", "security"),
        ("这个仓库里是不是有泄露的令牌", "scan_secrets", "security"),
        ("strip the customers' contact details out of this text", "text_redact", "security"),
        ("redact this document", "text_redact", "security"),
        ("summarize this article: they struggle to meet demand", "text_summarize", "documents"),
        ("把文本中的个人隐私信息隐藏掉", "text_redact", "security"),
        ("prepare a report on what the review found", "report_draft", "documents"),
        ("写一份巡检报告", "report_draft", "documents"),
        ("which routes throw the most gateway errors?", "log_error_rank", "operations"),
        ("ＮＧＩＮＸ里哪个接口老是５０３", "log_error_rank", "operations"),
        ("tl;dr of this blog post please", "text_summarize", "documents"),
        ("这篇新闻主要讲了什么，简单概括下", "text_summarize", "documents"),
        ("sum up yesterday's stand-up", "meeting_action_items", "meetings"),
        ("昨天开会定了哪些事，都是谁负责", "meeting_action_items", "meetings"),
        ("will I get wet walking around Wuhan on Sunday?", "weather_query", "weather"),
        ("广州现在污染严重吗", "aqi_query", "weather"),
        ("check that the customer table is the same in both databases", "data_diff_reporter", "data"),
    ] {
        let routed = api.route(query).await;
        assert_eq!(
            (&*routed.candidates[0].name, &*routed.domains[0].name),
            (skill, domain),
            "{query}: {routed:?}"
        );
        assert_ne!(routed.decision(), Decision::NoMatch, "{query}: {routed:?}");
        matches += usize::from(routed.decision() == Decision::Match);
    }
    assert!(matches >= 12, "routing asked about all but {matches} of 17 clear requests");
    for query in ["book me a flight to Lisbon", "红烧肉怎么做", "play some jazz"] {
        let refused = api.invoke(by_query(query, "nothing", json!({}))).await;
        assert_eq!(
            (refused.state(), refused.problem().code.as_str()),
            (State::Rejected, "NO_MATCH"),
            "{query}"
        );
    }

    let refused = api.invoke(by_query("scan this for secrets, then draft a report", "both", json!({}))).await;
    let needed: Vec<&str> = refused.intents.iter().map(|intent| intent.skill.as_str()).collect();
    assert_eq!(
        (refused.problem().code.as_str(), needed),
        ("SEVERAL_SKILLS", vec!["scan_secrets", "report_draft"])
    );
    assert_eq!(stack.stream("SKILLET_LEDGER").await.state.messages, 0);

    // This request shares no word with the skill, so only its vectors can find it.
    let recipe = "name: recipe\nversion: 1.0.0\ndomain: food\ndescription: Tells how to cook a dish, such as braised pork.\nexamples: [how do I make red braised pork belly, how to cook dumplings]";
    api.try_publish(recipe, probe()).await.unwrap();
    let _worker = stack.worker(&[]).await;
    let request = by_query("红烧肉怎么做", "pork", json!({"dish": "红烧肉"}));
    let answer = api.invoke(request.clone()).await;
    assert_eq!(
        (answer.skill.as_str(), &answer.output()["arguments"]),
        ("recipe", &json!({"dish": "红烧肉"}))
    );

    // A duplicate skill makes the request ambiguous, but the existing call is not routed again.
    api.try_publish(&recipe.replace("name: recipe", "name: recipes"), probe()).await.unwrap();
    assert_eq!(api.invoke(by_query("红烧肉怎么做", "twins", json!({}))).await.problem().code, "AMBIGUOUS");
    assert_eq!(api.invoke(request).await, v1::Invocation { replayed: true, ..answer });

    // Routing must be the same after `kill -9`, with the model now loaded from a folder.
    let before = api.route("写一份巡检报告").await;
    drop(router);
    let models = std::fs::read_dir(cache().join("models")).unwrap();
    let folder = models
        .flatten()
        .map(|entry| entry.path())
        .find(|path| text(path).contains(&MODEL.replace('/', "--")))
        .unwrap();
    let (_router, api) =
        Stack::serve(stack.command("router", &["--model", text(&folder)]).env("HF_HUB_OFFLINE", "1")).await;
    let after = api.route("写一份巡检报告").await;
    assert_eq!(
        (&after.keyword_only_reason, &after.candidates[0].why),
        (&before.keyword_only_reason, &before.candidates[0].why)
    );
}

#[tokio::test]
async fn without_the_model_it_says_so_and_routes_by_keyword() {
    let hub = RawServer::start(|_| b"HTTP/1.1 200 OK\r\ncontent-length: 999\r\n\r\ncut off".into());
    let stack = Stack::single().await;
    let cache = stack.folder.path().join("cache");
    let mut command = stack.command("router", &["--model", MODEL, "--cache", text(&cache)]);
    let (router, api) = Stack::serve(command.env("HF_ENDPOINT", &hub.url).env_remove("HF_TOKEN")).await;
    assert_eq!(router.logged(&["routing by keyword only", "cannot download config.json"]), 1);

    api.force_publish(bundled()).json(0);
    for (query, skill) in [
        ("scan this for leaked passwords", "scan_secrets"),
        ("给手机号脱敏", "text_redact"),
        ("哪些接口的502最多", "log_error_rank"),
    ] {
        let routed = api.route(query).await;
        assert_eq!(
            (routed.decision(), routed.candidates[0].name.as_str()),
            (Decision::Match, skill),
            "{routed:?}"
        );
        assert!(routed.keyword_only_reason.contains("the model is not available"), "{routed:?}");
    }
    assert_eq!(api.route("get me a flight to Lisbon").await.decision(), Decision::NoMatch);
    assert!(api.cli(&["route", "给手机号脱敏"]).stdout.contains("by keyword only"));
}

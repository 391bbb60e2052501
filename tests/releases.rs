//! Canaries, promotion, rollback and disabling, with their history.

mod changes;

use futures::future::join_all;
use v1::Action;

use crate::support::{guests::*, *};

fn in_session(session: &str, request: v1::InvokeRequest) -> v1::InvokeRequest {
    v1::InvokeRequest { session_id: session.into(), ..request }
}

async fn described(api: &Api, session: &str) -> String {
    let request =
        v1::DescribeRequest { skill: "probe".into(), session_id: session.into(), ..Default::default() };
    api.skills()
        .describe(request)
        .await
        .map_or_else(|status| code(&status), |answer| answer.into_inner().skill.unwrap().version)
}

async fn sessions_on(api: &Api, version: &str) -> Vec<String> {
    let sessions = (0..1000).map(|n| format!("session {n}"));
    let seen = join_all(
        sessions.map(async |session| (described(api, &session).await == version).then_some(session)),
    );
    seen.await.into_iter().flatten().collect()
}

async fn publish_canary(api: &Api, version: &str, extra: &str, percent: Option<f64>) {
    let canary = percent.map(|percent| v1::Audience { percent, callers: Vec::new() });
    api.publish_as(&manifest("probe", version, extra), probe(), v1::PublishOptions { canary, ..ungated() })
        .await
        .unwrap();
}

async fn until_described(api: &Api, session: &str, version: &str) {
    until(&format!("a router serves {version}"), async || {
        (described(api, session).await == version).then_some(())
    })
    .await;
}

fn history(api: &Api) -> Value {
    api.cli(&["history", "--json", "probe"]).json(0)["events"].clone()
}

#[tokio::test]
async fn a_session_meets_one_version_in_routing_schema_and_execution_on_every_router() {
    let stack = Stack::single().await;
    let ((_first, a), (_second, b), _worker) =
        tokio::join!(stack.router(&[]), stack.router(&[]), stack.worker(&[]));
    a.publish_probe("probe", "result_summarizer: old\ntrigger_hint: xylophone").await;
    publish_canary(
        &a,
        "2.0.0",
        "result_summarizer: new\ntrigger_hint: zither\ninput_schema: {n: {type: integer, required: true}}",
        None,
    )
    .await;
    let few = sessions_on(&a, "2.0.0").await;
    assert!((30..=70).contains(&few.len()), "{}", few.len());
    until_described(&b, &few[0], "2.0.0").await;
    assert_eq!(sessions_on(&b, "2.0.0").await, few);

    let outside = sessions_on(&a, "1.0.0").await.remove(0);
    for (session, version, word, other, summary) in
        [(&few[0], "2.0.0", "zither", "xylophone", "new"), (&outside, "1.0.0", "xylophone", "zither", "old")]
    {
        let route = async |query: &str| {
            let request =
                v1::RouteRequest { query: query.into(), session_id: session.clone(), ..Default::default() };
            b.skills()
                .route(request)
                .await
                .unwrap()
                .into_inner()
                .candidates
                .first()
                .map(|first| first.version.clone())
        };
        assert_eq!((route(word).await.as_deref(), route(other).await), (Some(version), None));
        assert_eq!(
            b.invoke(in_session(session, call("probe", session, json!({"n": 1})))).await.summary,
            summary
        );
        assert_eq!(
            a.invoke(in_session(session, by_query(word, word, json!({"n": 1})))).await.summary,
            summary
        );
    }
    assert_eq!(
        a.invoke(in_session(&few[0], call("probe", "bare", "{}"))).await.problem().code,
        "PARAM_MISSING"
    );

    a.cli(&["canary", "--json", "probe", "--percent", "50%"]).json(0);
    let half = sessions_on(&a, "2.0.0").await;
    assert!((440..=560).contains(&half.len()) && few.iter().all(|session| half.contains(session)));
    let audience = |flags: &[&str]| {
        line(
            &a.cli(&[&["canary", "--json", "probe"], flags].concat()).json(0)["versions"][1]["canary"],
            &["percent", "callers"],
        )
    };
    assert_eq!([audience(&["--caller", "qa"]), audience(&[])], [r#"50.0 | ["qa"]"#; 2]);
    assert_eq!([audience(&["--percent", "0"]), audience(&["--caller", ""])], [r#"0.0 | ["qa"]"#, "0.0 | []"]);
    for (caller, version) in [("somebody", "1.0.0"), ("anonymous", "2.0.0")] {
        audience(&["--caller", caller]);
        assert_eq!([described(&a, &few[0]).await, described(&a, "").await], [version; 2]);
    }

    let diff = a.cli(&["diff", "--json", "probe"]).json(0);
    assert!(
        lines(&diff["fields"], &["path", "before", "after"])
            .contains(&"trigger_hint | xylophone | zither".into()),
        "{diff}"
    );
    assert!(
        diff["breaks"][0].as_str().unwrap().contains("`input.n` is now required")
            && diff["files"] == json!([]),
        "{diff}"
    );
}

#[tokio::test]
async fn promote_waits_for_the_soak_and_rollback_goes_back_one_step() {
    let stack = Stack::single().await;
    let ((_first, a), (_second, b)) =
        tokio::join!(stack.router(&["--min-soak", "1h"]), stack.router(&["--min-soak", "1s"]));
    a.publish_probe("probe", "").await;
    let order = |api: &Api, words: &[&str], status| api.cli(&[words, &["--json"]].concat()).json(status);
    assert_problem(&order(&a, &["promote", "probe"], 1), "RELEASE_REFUSED", "no canary");
    assert_problem(&order(&a, &["rollback", "probe"], 1), "RELEASE_REFUSED", "skillet disable probe");
    publish_canary(&a, "1.1.0", "", None).await;
    assert_problem(&order(&a, &["promote", "probe"], 1), "GATE_FAILED", "the minimum is 1h");
    until("it has soaked", async || (b.cli(&["promote", "probe"]).status == 0).then_some(())).await;
    until_described(&a, "", "1.1.0").await;

    publish_canary(&a, "1.2.0", "", None).await;
    order(&a, &["promote", "probe", "--override", "soak", "--reason", "urgent"], 0);
    until_described(&b, "", "1.2.0").await;
    let request = v1::ReleaseRequest {
        skill: "probe".into(),
        action: Action::Rollback.into(),
        request_id: "once".into(),
        ..Default::default()
    };
    join_all([&a, &b, &a, &b].map(async |api| api.registry().release(request.clone()).await.unwrap())).await;
    until_described(&a, "", "1.1.0").await;
    order(&b, &["rollback", "probe@1.1.0", "--reason", "still bad"], 0);
    until_described(&a, "", "1.0.0").await;
    assert_eq!(
        lines(&history(&a), &["action", "version", "by", "reason"])[..4],
        [
            "rollback | 1.1.0 | anonymous | still bad",
            "rollback | 1.2.0 | anonymous | null",
            "promote | 1.2.0 | anonymous | urgent",
            "publish | 1.2.0 | anonymous | a test"
        ]
    );
    assert_problem(&order(&a, &["promote", "probe@1.2.0"], 1), "GATE_FAILED", "it is not the canary");
    order(&a, &["canary", "probe@1.1.0"], 0);
    assert_eq!(order(&a, &["canary", "probe@1.2.0"], 0)["displaced_canary"], "1.1.0");
    let backport = folder(stack.folder.path(), "probe", manifest("probe", "1.0.1", ""), probe());
    let told =
        a.cli(&["publish", text(&backport), "--promote", "--override", "all", "--reason", "a fix"]).stdout;
    assert!(told.contains("skillet promote probe@1.0.1"), "{told}");
    let page = order(&a, &["history", "--limit", "2"], 0);
    assert_eq!((page["events"].as_array().unwrap().len(), &page["more"]), (2, &json!(true)));
}

#[tokio::test]
async fn disable_stops_routing_new_calls_queued_calls_and_later_steps() {
    let stack = Stack::single().await;
    let ((_first, a), (_second, b)) = tokio::join!(stack.router(&[]), stack.router(&[]));
    a.publish_probe("probe", "trigger_hint: xylophone").await;
    a.publish_dir(&SkillDir::with(&[(
        "outer",
        "execution: {steps: [{name: it, type: skill, config: {skill: probe}}]}",
    )]));
    for skill in ["probe", "outer"] {
        a.submit(call(skill, skill, "{}")).await;
    }
    a.cli(&["disable", "--json", "probe", "--reason", "it leaks"]).json(0);
    until("the other router drops it", async || {
        b.route("xylophone").await.candidates.is_empty().then_some(())
    })
    .await;
    for name in ["probe", "probe@1.0.0"] {
        let refusal = b.invoke(call(name, "late", "{}")).await;
        assert!(
            refusal.problem().code == "SKILL_DISABLED" && refusal.problem().message.contains("it leaks"),
            "{refusal:?}"
        );
    }
    let _worker = stack.worker(&[]).await;
    for queued in ["probe", "outer"] {
        assert_eq!(a.result(queued).await.problem().code, "SKILL_DISABLED");
    }
    assert_eq!(
        lines(&b.cli(&["list", "--json"]).json(0)["skills"], &["name", "disabled"]),
        ["outer | false", "probe | true"]
    );

    b.cli(&["enable", "--json", "probe"]).json(0);
    assert_eq!(b.invoke(call("outer", "late", "{}")).await.state(), State::Succeeded);
    assert_eq!(b.route("xylophone").await.candidates[0].name, "probe");
}

#[tokio::test]
async fn a_failing_canary_is_rolled_back_once_and_shows_beside_the_live_version() {
    let stack = Stack::single().await;
    let ((_first, a), (_second, b), _worker) =
        tokio::join!(stack.router(&[]), stack.router(&[]), stack.worker(&[]));
    a.publish_probe("probe", "").await;
    publish_canary(&a, "1.1.0", "valid_result: 'false'", Some(30.0)).await;
    let (inside, outside) = (sessions_on(&a, "1.1.0").await, sessions_on(&a, "1.0.0").await);
    let calls = async |sessions: &[String]| {
        join_all(sessions.iter().map(|session| a.invoke(in_session(session, call("probe", session, "{}")))))
            .await
    };
    calls(&outside[..40]).await;
    calls(&inside[..2]).await;
    let stats = a.cli(&["stats", "--json", "probe"]).json(0);
    let rows =
        stats["versions"].as_array().unwrap().iter().map(|row| {
            format!("{} {}", line(row, &["role"]), line(&row["calls"], &["total", "success_rate"]))
        });
    assert_eq!(rows.collect::<Vec<_>>(), ["live 40 | 1.0", "canary 2 | 0.0"]);

    calls(&inside[2..10]).await;
    until_described(&b, &inside[0], "1.0.0").await;
    let events = history(&b);
    assert_eq!(
        lines(&events, &["action", "by"]),
        ["rollback | skillet", "publish | anonymous", "publish | anonymous"]
    );
    assert!(events[0]["reason"].as_str().unwrap().ends_with("the live version 0 of 40."), "{events}");
}

#[tokio::test]
async fn racing_publishes_and_releases_are_all_in_the_history() {
    let stack = Stack::cluster().await;
    let ((_first, a), (_second, b)) = tokio::join!(stack.router(&[]), stack.router(&[]));
    let (routers, component) = ([&a, &b], command("", ""));
    a.publish_probe("probe", "").await;
    let race = async |n: usize| {
        let (skill, manifest) = (format!("probe@1.{n}.0"), manifest("probe", &format!("1.{n}.0"), ""));
        assert!(routers[n % 2].publish_as(&manifest, &component, ungated()).await.unwrap().created);
        let request = v1::ReleaseRequest { skill, action: Action::Promote.into(), ..Default::default() };
        assert!(routers[(n + 1) % 2].registry().release(request).await.unwrap().into_inner().event.is_some());
    };
    join_all((1..=8).map(race)).await;
    let (events, (_fresh, c)) = (history(&a), stack.router(&[]).await);
    assert_eq!((events.as_array().unwrap().len(), &history(&b), &history(&c)), (17, &events, &events));
    for api in [&a, &b, &c] {
        assert_eq!(described(api, "").await, events[0]["version"]);
    }
}

#[tokio::test]
async fn one_callers_failures_roll_back_no_canary_and_two_callers_do() {
    let entries = ["ann", "bob", "eve"].map(|name| (name, "roles: [agent]"));
    let secured = crate::access::SecuredStack::start(&entries, &[]).await;
    let ([ops, ann, bob, eve], _worker) = (
        ["ops", "ann", "bob", "eve"].map(|name| secured.of(name)),
        secured.stack.worker(&["--breaker-failures", "1000"]).await,
    );
    let send = async |api: &Api, skill: &str, count: usize, action: &str| {
        join_all((0..count).map(|_| api.invoke(call(skill, "", json!({"action": action}))))).await
    };
    for name in ["probe", "marker"] {
        ops.publish_probe(name, "").await;
        ops.publish_as(&manifest(name, "1.1.0", ""), probe(), ungated()).await.unwrap();
        tokio::join!(send(&ann, name, 30, ""), send(&eve, name, 30, ""));
    }
    send(&eve, "probe@1.1.0", 12, "panic").await;
    // Once the router has acted on these later failures of another skill, it has also judged the failures above.
    tokio::join!(send(&ann, "marker@1.1.0", 6, "panic"), send(&bob, "marker@1.1.0", 6, "panic"));
    until("the marker's canary is rolled back", async || {
        (ops.cli(&["history", "--json", "marker"]).json(0)["events"][0]["by"] == "skillet").then_some(())
    })
    .await;
    assert_eq!(lines(&history(&ops), &["action"]), ["publish"; 2]);
}

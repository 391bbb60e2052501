//! `stats`, `invocations`, `export` and `import`.

use std::{fs, future::ready, process::Command};

use futures::StreamExt;

use crate::support::{guests::*, *};

#[tokio::test]
async fn stats_and_invocations_count_and_filter_the_ledger() {
    let stack = Stack::single().await;
    let ((_router, api), _worker) = tokio::join!(stack.router(&[]), stack.worker(&[]));
    let steps = "execution: {steps: [{name: first, type: component, config: {component: skill.wasm}},
        {name: second, type: skill, config: {skill: inner, arguments: '{{ input }}'}}]}";
    api.publish_dir(&SkillDir::with(&[("inner", "internal: true"), ("outer", steps)]));
    for (name, description) in
        [("idle", "Exports the rows of a table to a file."), ("twin", "Exports rows of a table to files.")]
    {
        api.try_publish(&format!("name: {name}\nversion: 1.0.0\ndescription: {description}"), probe())
            .await
            .unwrap();
    }
    let mut accepted = Vec::new();
    for (id, skill, arguments) in [
        ("a", "outer", json!({})),
        ("b", "outer", json!({"fail": true})),
        ("c", "twin", json!({"action": "sleep", "amount": 200})),
        ("d", "outer", json!({})),
        ("e", "outer", json!({"fail": true, "panic": true})),
    ] {
        let at = api.invoke(call(skill, id, arguments)).await.accepted_at.unwrap();
        accepted.push(jiff::Timestamp::new(at.seconds, at.nanos).unwrap().to_string());
    }

    let stats = api.cli(&["stats", "--json"]).json(0);
    assert_eq!(lines(&stats["versions"], &["skill"]), ["inner", "outer", "twin"]);
    let [inner, outer, twin] = [0, 1, 2].map(|index| &stats["versions"][index]);
    for tally in [&inner["calls"], &outer["calls"], &outer["steps"][1]["calls"]] {
        assert_eq!(line(tally, &["total", "failed", "success_rate"]), "4 | 2 | 0.5");
        assert_eq!(lines(&tally["causes"], &["code", "count"]), ["SKILL_CRASHED | 1", "SKILL_FAILED | 1"]);
    }
    assert_eq!(
        (&outer["steps"][0]["path"], outer["steps"][0]["calls"]["succeeded"].as_u64()),
        (&json!("first"), Some(4))
    );
    assert!(twin["calls"]["p50_ms"].as_f64().unwrap() >= 200.0);
    assert_eq!(lines(&stats["unused"], &["skill"]), ["idle"]);
    assert_eq!(lines(&stats["overlaps"], &["skill", "other"]), ["idle | twin"]);
    assert_eq!(
        api.cli(&["stats", "--json", "outer", "--since", &accepted[3]]).json(0)["versions"][0]["calls"]["total"],
        2
    );

    for (flags, ids) in [
        (&[][..], "edcba"),
        (&["--skill", "outer", "--state", "failed"], "eb"),
        (&["--skill", "twin@1.0.0", "--state", "failed,succeeded"], "c"),
        (&["--caller", "anonymous", "--limit", "2"], "ed"),
        (&["--caller", "somebody"], ""),
        (&["--since", &accepted[1], "--until", &accepted[3]], "cb"),
        (&["--since", "1h"], "edcba"),
        (&["--until", "2020-01-01"], ""),
    ] {
        let listed = api.cli(&[&["invocations", "--json"], flags].concat()).json(0);
        assert_eq!(lines(&listed["invocations"], &["request_id"]).concat(), ids, "{flags:?}");
    }
    let (mut request, mut ids) =
        (v1::ListInvocationsRequest { page_size: 2, ..Default::default() }, String::new());
    while ids.is_empty() || !request.page_token.is_empty() {
        let page = api.skills().list_invocations(request.clone()).await.unwrap().into_inner();
        ids.extend(page.invocations.into_iter().map(|call| call.request_id));
        request.page_token = page.next_page_token;
    }
    assert_eq!(ids, "edcba");
    assert_problem(
        &api.cli(&["invocations", "--json", "--skill", "outre"]).json(1),
        "SKILL_NOT_FOUND",
        "`outer`",
    );
    assert_problem(
        &api.cli(&["invocations", "--json", "--since", "yesterday"]).json(2),
        "REQUEST_INVALID",
        "such as 2h",
    );
}

#[tokio::test]
async fn only_a_listing_that_must_look_far_back_starts_a_consumer() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    api.publish_probe("rare", "").await;
    api.publish_probe("common", "").await;
    for (number, skill) in ["rare"].into_iter().chain(["common"; 6]).chain(["rare"]).enumerate() {
        api.submit(call(skill, &number.to_string(), "{}")).await;
    }
    let nats = async_nats::connect(stack.url()).await.unwrap();
    let mut started = nats.subscribe("$JS.API.CONSUMER.CREATE.*").await.unwrap();
    let mut list = async |skill: &str| {
        let marker = "$JS.API.CONSUMER.CREATE.marker";
        let mut consumers_until_now = async || {
            nats.publish(marker, "".into()).await.unwrap();
            (&mut started).take_while(|message| ready(message.subject.as_str() != marker)).count().await
        };
        consumers_until_now().await;
        let listed = api.cli(&["invocations", "--json", "--skill", skill, "--limit", "1"]).json(0);
        let both = api.cli(&["invocations", "--json", "--skill", skill, "--limit", "2"]).json(0);
        assert_eq!(listed["invocations"][0], both["invocations"][0]);
        (lines(&both["invocations"], &["request_id"]).concat(), consumers_until_now().await > 0)
    };
    assert_eq!(list("common").await, ("65".into(), false));
    for number in 8..20 {
        api.submit(call("common", &number.to_string(), "{}")).await;
    }
    assert_eq!(list("rare").await, ("70".into(), true));
}

#[tokio::test]
async fn an_export_restores_everything_on_a_fresh_cluster_and_a_damaged_one_stores_nothing() {
    let (old, new) = tokio::join!(Stack::single(), Stack::single());
    let ((_first, from), (_second, to), _worker) =
        tokio::join!(old.router(&[]), new.router(&[]), new.worker(&[]));
    let large = [&returning(1)[..], &[0, 0x80, 0x80, 0x80, 0x03], &vec![0; 6 << 20]].concat();
    from.try_publish(&manifest("large", "1.0.0", ""), &large).await.unwrap();
    from.publish_probe("probe", "trigger_hint: xylophone").await;
    from.publish_probe("retired", "").await;
    from.publish_as(&manifest("probe", "1.1.0", "change: {why: 更快, impact: none}"), probe(), ungated())
        .await
        .unwrap();
    let path = |name: &str| old.folder.path().join(name).display().to_string();
    fs::write(path("golden.jsonl"), r#"{"query": "xylophone", "expect": ["probe"]}"#).unwrap();
    for words in [
        &["disable", "retired"][..],
        &["golden", "--set", &path("golden.jsonl")],
        &["export", &path("whole.tar")],
    ] {
        from.cli(&[words, &["--json"]].concat()).json(0);
    }

    let whole = fs::read(path("whole.tar")).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for (content, code, words) in [
        (&whole[..whole.len() / 2], "COMMAND_FAILED", "cut off"),
        (&flipped[..], "IMPORT_REFUSED", "files/"),
        (&[0x1f; 2000][..], "COMMAND_FAILED", "compressed"),
    ] {
        fs::write(path("damaged.tar"), content).unwrap();
        assert_problem(&to.cli(&["import", "--json", &path("damaged.tar")]).json(1), code, words);
    }
    assert_eq!(new.stream("SKILLET_REGISTRY").await.state.messages, 0);

    fs::create_dir(path("unpacked")).unwrap();
    for words in [
        ["-xf", "whole.tar", "-C", "unpacked", "--no-same-owner"],
        ["-cf", "repacked.tar", "-C", "unpacked", "."],
    ] {
        assert_eq!(Output::of(Command::new("tar").args(words).current_dir(&old.folder)).status, 0);
    }
    for (file, counts) in [("repacked.tar", "3 | 6 | 6"), ("whole.tar", "3 | 6 | 0")] {
        assert_eq!(
            line(&to.cli(&["import", "--json", &path(file)]).json(0), &["skills", "events", "new_events"]),
            counts
        );
    }
    for words in [&["history"][..], &["list"], &["golden"], &["diff", "probe"]] {
        let words = [words, &["--json"]].concat();
        assert_eq!(from.cli(&words).json(0), to.cli(&words).json(0));
    }
    assert_eq!(to.invoke(call("large", "a", "{}")).await.output(), 1);
    assert_eq!(to.invoke(by_query("xylophone", "b", json!({}))).await.state(), State::Succeeded);

    from.cli(&["promote", "--json", "probe"]).json(0);
    to.cli(&["rollback", "--json", "probe"]).json(0);
    from.cli(&["export", "--json", &path("whole.tar")]).json(0);
    assert_problem(&to.cli(&["import", "--json", &path("whole.tar")]).json(1), "IMPORT_REFUSED", "`probe`");
}

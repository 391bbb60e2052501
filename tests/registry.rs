//! Published versions: how they reach routers and workers, stay immutable, and are cached.

use futures::future::join_all;

use crate::support::{guests::*, *};

#[tokio::test]
async fn a_published_version_reaches_every_process_and_never_changes() {
    let stack = Stack::single().await;
    let ((_first, a), (_second, b)) = tokio::join!(stack.router(&[]), stack.router(&[]));
    let _worker = stack.worker(&[]).await;
    let original = manifest("probe", "1.0.0+build.7", "trigger_hint: xylophone");
    let skill = folder(stack.folder.path(), "probe", &original, probe());
    let publish = |api: &Api, status| api.force_publish(text(&skill)).json(status);

    let created = publish(&a, 0)["skills"][0].clone();
    assert_eq!(
        (&created["name"], &created["created"], &created["live"]),
        (&json!("probe"), &json!(true), &json!(true))
    );
    until("the other router offers it", async || b.route("xylophone").await.candidates.pop()).await;
    assert_eq!(b.invoke(call("probe", "first", "{}")).await.version, "1.0.0+build.7");

    let stored = stack.stream("SKILLET_PACKAGES").await.state.last_sequence;
    let again = publish(&b, 0)["skills"][0].clone();
    assert_eq!(
        (&again["created"], &again["digest"], &again["published_at"]),
        (&json!(false), &created["digest"], &created["published_at"])
    );
    for (manifest, component) in
        [(original.replace("xylophone", "zither"), probe()), (original.clone(), &command("", "")[..])]
    {
        folder(stack.folder.path(), "probe", manifest, component);
        let problem = &publish(&b, 1)["problem"];
        assert_eq!(
            (&problem["code"], problem["fix"].as_str().unwrap().contains("1.0.1")),
            (&json!("VERSION_CONFLICT"), true)
        );
    }
    assert_eq!(stack.stream("SKILLET_PACKAGES").await.state.last_sequence, stored);
    assert_eq!(stack.stream("SKILLET_REGISTRY").await.state.messages, 1);
}

#[tokio::test]
async fn a_call_keeps_the_version_it_was_accepted_with() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    api.publish_probe("probe", "result_summarizer: old\ntrigger_hint: xylophone").await;
    api.submit(call("probe", "early", "{}")).await;
    let newer = "result_summarizer: new\ntrigger_hint: zither\ninput_schema: {needed: {type: string, required: true}}";
    api.try_publish(&manifest("probe", "2.0.0", newer), probe()).await.unwrap();
    let backport = api.try_publish(&manifest("probe", "1.0.1", ""), probe()).await.unwrap();
    assert!(!backport.version.unwrap().live);

    let _worker = stack.worker(&[]).await;
    // The live version would reject these arguments.
    let retry = api.invoke(call("probe", "early", "{}")).await;
    assert_eq!((retry.version.as_str(), retry.summary.as_str(), retry.replayed), ("1.0.0", "old", true));
    assert_eq!(api.invoke(call("probe", "late", "{}")).await.problem().code, "PARAM_MISSING");
    assert_eq!(api.invoke(call("probe", "late", json!({"needed": "x"}))).await.summary, "new");
    assert_eq!(api.invoke(call("probe@1.0.0", "named", "{}")).await.summary, "old");
    assert!(
        api.invoke(call("probe@3.0.0", "none", "{}")).await.problem().fix.contains("2.0.0, 1.0.1, 1.0.0")
    );
    assert_eq!(api.invoke(call("porbe", "none", "{}")).await.problem().fix, "Did you mean `probe`?");

    assert!(api.route("xylophone").await.candidates.is_empty());
    let offered = api.route("zither").await.candidates.remove(0).skill.unwrap();
    assert!(offered.version == "2.0.0" && offered.input_schema_json.contains("needed"), "{offered:?}");
}

#[tokio::test]
async fn racing_publishers_lose_nothing_and_agree() {
    let stack = Stack::cluster().await;
    let ((_first, a), (_second, b)) = tokio::join!(stack.router(&[]), stack.router(&[]));
    a.publish_probe("first", "").await;
    let (routers, component) = ([&a, &b], command("", ""));
    let publish = async |n: usize, manifest: String| routers[n % 2].try_publish(&manifest, &component).await;

    let rivals =
        join_all((0..8).map(|n| publish(n, manifest("contested", "1.0.0", &format!("author: rival {n}")))))
            .await;
    assert_eq!(rivals.iter().flatten().count(), 1);
    assert!(
        rivals
            .iter()
            .filter_map(|answer| answer.as_ref().err())
            .all(|status| code(status) == "VERSION_CONFLICT")
    );

    for answer in join_all((1..=10).map(|n| publish(n, manifest("contested", &format!("1.{n}.0"), "")))).await
    {
        assert!(answer.unwrap().created);
    }
    let (_fresh, api) = stack.router(&[]).await;
    let shown = api.cli(&["show", "contested", "--json"]).json(0);
    assert_eq!((&shown["version"], shown["versions"].as_array().unwrap().len()), (&json!("1.10.0"), 11));
}

#[tokio::test]
async fn a_skill_that_does_not_fit_in_memory_is_loaded_from_disk_for_each_call() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    api.try_publish(&manifest("one", "1.0.0", ""), &returning(1)).await.unwrap();
    for (bound, is_kept) in [("1KB", false), ("10MB", true)] {
        let worker = stack.worker(&["--skill-cache", bound]).await;
        for n in 0..6 {
            assert_eq!(api.invoke(call("one", &format!("{bound}-{n}"), "{}")).await.output(), 1);
        }
        stack.wait_until_empty("SKILLET_JOBS").await;
        // Compiling ahead of the first call can account for one extra load.
        assert_eq!(worker.logged(&["ready to run", "skill=one"]) <= 2, is_kept, "{}", worker.log());
    }
}

#[tokio::test]
async fn workers_compile_ahead_cache_the_code_on_disk_and_repair_the_cache() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let cache = stack.folder.path().join("cache");
    let start = async |from: &str| {
        let worker = stack.worker(&["--cache", text(&cache)]).await;
        worker.wait_for_log(&["ready to run", "skill=large"]).await;
        assert_eq!(worker.logged(&["loaded skill.wasm", from]), 1);
        worker
    };
    // The package is larger than a gRPC or NATS message: it has a custom section of 6 MiB, and a manifest near its
    // limit.
    let component = [&returning(1)[..], &[0, 0x80, 0x80, 0x80, 0x03], &vec![0; 6 << 20]].concat();
    api.try_publish(&manifest("large", "1.0.0", &format!("author: {}", "x".repeat(1_040_000))), &component)
        .await
        .unwrap();
    drop(start("from=compiler").await);
    drop(start("from=disk").await);

    let compiled = std::fs::read_dir(cache.join("compiled")).unwrap().next().unwrap().unwrap().path();
    let mut code = std::fs::read(&compiled).unwrap();
    code[5000] ^= 1;
    std::fs::write(compiled, code).unwrap();
    let _worker = start("from=compiler").await;
    assert_eq!(api.invoke(call("large", "run", "{}")).await.output(), 1);
}

#[tokio::test]
async fn the_router_checks_packages_itself() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let sound = manifest("probe", "1.0.0", "");
    for (manifest, component, cause) in [
        (&*manifest("probe", "1.0", ""), probe(), "skill.yaml:2:1: `version`"),
        (
            &*manifest("probe", "1.0.0", "effects: irreversible\nfallback: [{type: retry}]"),
            probe(),
            "cannot be retried",
        ),
        (&sound, b"\0asm\x01\0\0\0", "core WebAssembly module"),
        (&sound, b"", "skill.wasm: is not in the package"),
        (
            &*manifest("probe", "1.0.0", &(0..500).map(|n| format!("未知{n}: 1\n")).collect::<String>()),
            probe(),
            "unknown key",
        ),
    ] {
        let status = api.try_publish(manifest, component).await.unwrap_err();
        assert!(code(&status) == "PACKAGE_INVALID" && status.message().contains(cause), "{status:?}");
    }
    assert_eq!(api.cli(&["list", "--json"]).json(0), json!({"skills": []}));
}

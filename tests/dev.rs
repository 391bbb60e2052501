//! `skillet dev`.

use std::{os::unix::fs::PermissionsExt, path::Path, process::Command};

use rustix::process::{Signal, kill_process};

use crate::support::{guests::*, *};

fn dev(folder: &Path) -> Command {
    let mut command =
        skillet(&["dev", "--json", "--listen", "127.0.0.1:0", "--drain-timeout", "0", "--skills", "skills"]);
    command.current_dir(folder);
    command
}

async fn nats_address(dev: &Process) -> String {
    dev.ready().await["nats"].as_str().unwrap().trim_start_matches("nats://").into()
}

#[tokio::test]
async fn dev_keeps_its_data_restarts_nats_and_leaves_no_child() {
    let home = tempfile::tempdir().unwrap();
    let write = |summary: &str| {
        folder(
            &home.path().join("skills"),
            "probe",
            manifest("probe", "1.0.0", &format!("result_summarizer: {summary}")),
            probe(),
        )
    };
    write("first build");
    let (mut first, api) = Stack::serve(&mut dev(home.path())).await;
    assert!(nats_address(&first).await.starts_with("127.0.0.1:"));
    let jetstream = std::fs::read_to_string(home.path().join(".skillet/nats.conf")).unwrap();
    assert!(jetstream.contains("sync_interval: always"));
    let result = api.invoke(call("probe", "kept", "{}")).await;
    let refusal = Output::of(&mut dev(home.path())).json(1);
    assert!(
        refusal["problem"]["message"].as_str().unwrap().contains("another `skillet dev` is using .skillet"),
        "{refusal}"
    );

    let killed = first.child("nats-server").unwrap();
    kill_process(killed, Signal::KILL).unwrap();
    let restarted =
        until("nats-server is back", async || first.child("nats-server").filter(|pid| *pid != killed)).await;
    assert_eq!(api.result("kept").await, result);

    api.submit(call("probe", "unfinished", json!({"action": "sleep_on_first_attempt", "amount": 500_000})))
        .await;
    api.wait_until_running("unfinished").await;
    first.signal(Signal::INT);
    assert_eq!(first.exit_code().await, Some(0));
    assert!(rustix::process::test_kill_process(restarted).is_err(), "nats-server was left behind");

    write("second build");
    let (mut second, api) = Stack::serve(&mut dev(home.path())).await;
    assert_eq!(api.invoke(call("probe", "kept", "{}")).await, v1::Invocation { replayed: true, ..result });
    assert_eq!(api.result("unfinished").await.summary, "first build");
    assert_eq!(api.invoke(call("probe", "new", "{}")).await.summary, "second build");

    if cfg!(target_os = "linux") {
        let child = second.child("nats-server").unwrap().as_raw_nonzero();
        second.kill();
        let alive = || std::fs::read(format!("/proc/{child}/cmdline")).is_ok_and(|line| !line.is_empty());
        until("nats-server follows its parent", async || (!alive()).then_some(())).await;
    } else {
        second.signal(Signal::TERM);
        assert_eq!(second.exit_code().await, Some(0));
    }
}

#[tokio::test]
async fn dev_reloads_manifests_sources_and_new_folders_and_keeps_the_last_good_build() {
    let home = tempfile::tempdir().unwrap();
    let skills = home.path().join("skills");
    let write = |name: &str, extra: &str| folder(&skills, name, manifest(name, "1.0.0", extra), probe());
    let skill = write("probe", "result_summarizer: first");
    let (dev, api) = Stack::serve(&mut dev(home.path())).await;
    let summary = async |name: &str| api.invoke(call(name, "", "{}")).await.summary;
    let until_it_says = async |name: &str, wanted: &str| {
        until(wanted, async || (summary(name).await == wanted).then_some(())).await
    };
    write("probe", "result_summarizer: second");
    until_it_says("probe", "second").await;
    write("probe", "result_sumarizer: third");
    dev.wait_for_log(&["Did you mean `result_summarizer`?"]).await;
    assert_eq!(summary("probe").await, "second");

    write("probe", "result_summarizer: '{{ output }}'");
    std::fs::write(skill.join("main.rs"), "fn main() { println!(\"42\") }").unwrap();
    until_it_says("probe", "42").await;
    std::fs::write(skill.join("cases.yaml"), "cases: [{name: answer, expect: {output: 41}}]").unwrap();
    dev.wait_for_log(&["would be stopped by cases", "is 42, not 41"]).await;
    std::fs::write(skill.join("main.rs"), "fn main() { oops }").unwrap();
    dev.wait_for_log(&["rustc failed"]).await;
    write("later", "result_summarizer: new");
    until_it_says("later", "new").await;
    assert_eq!(summary("probe").await, "42");

    let good = std::fs::read(skill.join("skill.yaml")).unwrap();
    std::fs::write(skill.join("skill.yaml"), "nmae: probe").unwrap();
    std::fs::write(skill.join("main.rs"), "fn main() { println!(\"43\") }").unwrap();
    dev.wait_for_log(&["Did you mean `name`?"]).await;
    std::fs::write(skill.join("skill.yaml"), good).unwrap();
    until_it_says("probe", "43").await;
}

#[tokio::test]
async fn dev_builds_what_was_never_built() {
    let home = tempfile::tempdir().unwrap();
    let skill = folder(&home.path().join("skills"), "probe", manifest("probe", "1.0.0", ""), b"");
    std::fs::remove_file(skill.join("skill.wasm")).unwrap();
    std::fs::write(skill.join("main.rs"), "fn main() { println!(\"7\") }").unwrap();
    let (_dev, api) = Stack::serve(&mut dev(home.path())).await;
    assert_eq!(api.invoke(call("probe", "", "{}")).await.output(), 7);
}

#[test]
fn dev_says_what_it_lacks() {
    let home = tempfile::tempdir().unwrap();
    folder(&home.path().join("skills"), "probe", manifest("probe", "1.0.0", ""), probe());
    let problem = Output::of(dev(home.path()).env("PATH", home.path())).json(1);
    assert!(
        problem["problem"]["message"].as_str().unwrap().contains("nats-server is not on PATH"),
        "{problem}"
    );
}

#[tokio::test]
async fn dev_lets_only_its_owner_reach_nats_and_its_files() {
    let home = tempfile::tempdir().unwrap();
    folder(&home.path().join("skills"), "probe", manifest("probe", "1.0.0", "pool: other"), probe());
    let data = home.path().join(".skillet");
    std::fs::create_dir_all(data.join("index")).unwrap();
    for file in ["lock", "nats.conf", "nats.log"] {
        std::fs::write(data.join(file), "").unwrap();
    }
    let (dev, api) = Stack::serve(&mut dev(home.path())).await;
    for entry in std::fs::read_dir(&data).unwrap().flatten() {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
    }
    let address = nats_address(&dev).await;
    let refusal = async_nats::connect(&address).await.unwrap_err();
    assert_eq!(refusal.kind(), async_nats::ConnectErrorKind::AuthorizationViolation);

    let ready = dev.ready().await;
    let token = std::fs::read_to_string(home.path().join(line(&ready, &["nats_token_file"]))).unwrap();
    assert!(!format!("{ready} {}", dev.log()).contains(&token));
    let mut worker = skillet(&["worker", "--json", "--nats", &address, "--pool", "other"]);
    let _worker = Process::start(worker.env("SKILLET_NATS_TOKEN", token));
    assert_eq!(api.invoke(call("probe", "", "{}")).await.state(), State::Succeeded);
}

#[tokio::test]
async fn a_stray_copy_of_a_skill_is_not_reloaded_until_it_is_the_only_one() {
    let home = tempfile::tempdir().unwrap();
    let write = |name: &str| {
        let manifest = manifest("probe", "1.0.0", &format!("result_summarizer: {name}"));
        folder(&home.path().join("skills"), name, manifest, probe())
    };
    let real = write("real");
    let (server, api) = Stack::serve(&mut dev(home.path())).await;
    write("copy");
    server.wait_for_log(&["skills/copy is not reloaded", "skills/real also holds"]).await;
    assert_eq!(api.invoke(call("probe", "", "{}")).await.summary, "real");
    std::fs::remove_dir_all(real).unwrap();
    until("the copy serves", async || {
        (api.invoke(call("probe", "", "{}")).await.summary == "copy").then_some(())
    })
    .await;
}

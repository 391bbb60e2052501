//! The key that routers and workers share: its absence, its rotation, and the one that `dev` keeps.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use super::*;

const NEW_KEY: &str = "the-key-after-the-rotation-0123456789";

#[tokio::test]
async fn a_missing_or_wrong_key_is_named_before_anything_starts() {
    let fleet = Fleet::start(|_, _| Reply::Status(200)).await;
    let (_router, api) = fleet.router(KEY, &[]).await;
    let (_keyless_router, keyless) = fleet.router("", &[]).await;
    let _workers = [fleet.worker("", &[]).await, fleet.worker(NEW_KEY, &["--pool", "other"]).await];
    fleet.publish(
        &api,
        &[("pay", "effects: irreversible"), ("other", "pool: other"), ("asks", "confirm: caller")],
    );

    for (api, skill, state, words) in [
        (&keyless, "pay", State::Rejected, "it holds no key"),
        (&api, "pay", State::Failed, "the worker has no key"),
        (&api, "other", State::Failed, "the worker has only other keys"),
    ] {
        let refused = api.invoke(call_as(FIRST, skill, skill)).await;
        let v1::Problem { message, fix, .. } = refused.problem();
        assert!(
            refused.state() == state && message.contains(words) && fix.contains("--credential-key-file"),
            "{refused:?}"
        );
    }
    assert!(fleet.server.received("/").is_empty());
    let serving = &api.cli(&["show", "other", "--json"]).json(0)["serving"];
    assert_eq!(line(serving, &["can_serve", "missing_grants"]), r#"false | ["--credential-key-file FILE"]"#);

    api.submit(call_as(FIRST, "asks", "asks")).await;
    let unrenewed = keyless.try_invoke(call_as(FRESH, "asks", "asks")).await.unwrap_err();
    assert!(unrenewed.message().contains("goes on with its earlier token"), "{unrenewed:?}");

    let weak = Output::of(&mut fleet.command("worker", "hunter2", &[])).json(1);
    assert_problem(&weak, "COMMAND_FAILED", "line 1 is not a key");
    assert!(!weak.to_string().contains("hunter2"));
}

#[tokio::test]
async fn during_a_rotation_each_call_goes_to_a_worker_that_has_its_key() {
    let fleet = Fleet::start(|_, _| Reply::Status(200)).await;
    let rotated = format!("\u{feff}{NEW_KEY}\r\n{KEY}\r\n");
    let (_old_router, old) = fleet.router(KEY, &[]).await;
    let (_new_router, new) = fleet.router(&rotated, &[]).await;
    let workers =
        [fleet.worker("", &[]).await, fleet.worker(KEY, &[]).await, fleet.worker(&rotated, &[]).await];
    fleet.publish(&old, &[("api", "")]);

    let ids = Vec::from_iter((0..12).map(|number| number.to_string()));
    let calls = ids
        .iter()
        .zip([&old, &new].into_iter().cycle())
        .map(|(id, api)| api.invoke(call_as(FIRST, "api", id)));
    for result in futures::future::join_all(calls).await {
        assert_eq!((result.state(), result.attempts), (State::Succeeded, 1), "{result:?}");
    }
    assert_eq!(workers[0].logged(&["attempt started"]), 0);
    assert_eq!(new.cli(&["show", "api", "--json"]).json(0)["serving"]["able_workers"], 1);
}

#[tokio::test]
async fn dev_keeps_a_private_key_with_which_a_worker_can_join() {
    let server = Upstream::start(|_, _| Reply::Status(200));
    let skills = SkillDir::with(&[("api", &acts_for_a_user(&server, "pool: other"))]);
    let data = tempfile::tempdir().unwrap();
    let dev = || {
        skillet(&[
            "dev",
            "--json",
            "--listen",
            "127.0.0.1:0",
            "--skills",
            skills.root(),
            "--data",
            text(data.path()),
        ])
    };
    let (mut first, api) = Stack::serve(&mut dev()).await;
    api.submit(call_as(FIRST, "api", "kept")).await;
    first.signal(Signal::INT);
    first.exit_code().await;

    let (second, api) = Stack::serve(&mut dev()).await;
    let ready = second.ready().await;
    let [key_file, nats, token_file] =
        ["credential_key_file", "nats", "nats_token_file"].map(|field| line(&ready, &[field]));
    assert_eq!(fs::metadata(&key_file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(second.logged(&["skillet worker", &format!("--credential-key-file {key_file}")]), 1);
    let mut worker = skillet(&[
        "worker",
        "--json",
        "--nats",
        &nats,
        "--pool",
        "other",
        "--credential-key-file",
        &key_file,
    ]);
    let _worker = Process::start(
        worker.args(server.grant()).env("SKILLET_NATS_TOKEN", fs::read_to_string(token_file).unwrap()),
    );
    api.result("kept").await.output();

    skills.write("token", FRESH);
    let flag = format!("user=@{}/token", skills.root());
    api.cli(&[
        "invoke",
        "api",
        "--json",
        "--subject",
        "dana",
        "--args",
        r#"{"path": "cli"}"#,
        "--credential",
        &flag,
    ])
    .json(0);
    assert_eq!(tokens_at(&server, "/"), [FIRST, FRESH]);
}

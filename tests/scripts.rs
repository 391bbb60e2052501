//! Python and TypeScript skills with their usual libraries: HTTP, secrets, files, packages and errors.

use std::fs;

use crate::support::{guests::manifest, *};

const TOKEN: &str = "shop-token-0123456789";

/// Runs the sample in `tests/scripts/{language}`. Each of `senders` is an action that uses one HTTP library.
async fn works_like_a_rust_guest(language: &str, senders: &[&str], failing_line: &str) {
    let shop = Upstream::start(|received, earlier| match &*received.path {
        "/down" => Reply::Status(504),
        _ if earlier == 0 => Reply::Status(503),
        _ => Reply::json(200, json!({"saw": received.header("authorization"), "order": received.body})),
    });
    let stranger = Upstream::start(|_, _| Reply::json(200, "{}"));
    let stack = Stack::single().await;
    let [skill, notes, downloads] =
        ["skill", "notes", "downloads"].map(|name| stack.folder.path().join(name));
    [&skill, &notes].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
    for file in fs::read_dir(repository().join("tests/scripts").join(language)).unwrap().map(Result::unwrap) {
        let content = fs::read_to_string(file.path()).unwrap().replace("https://shop.example", &shop.url);
        fs::write(skill.join(file.file_name()), content).unwrap();
    }
    Output::of(&mut skillet(&["build", "--json", text(&skill)])).json(0);
    let (secret, volume) = (format!("@{}", text(&stack.folder.path().join("token"))), text(&notes));
    fs::write(&secret[1..], TOKEN).unwrap();
    let grants = ["--secret", &format!("SHOP_TOKEN={secret}"), "--volume", &format!("notes={volume}:rw")];
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&[&grants[..], &shop.grant(), &stranger.grant()].concat()).await;
    api.force_publish(text(&skill)).json(0);
    let name = format!("in_{language}");

    for action in senders {
        let path = format!("/{action}");
        let ordered = api.invoke(call(&name, action, json!({"action": action, "url": shop.at(&path)}))).await;
        assert_eq!(ordered.output()["saw"], "Bearer [secret SHOP_TOKEN]");
        let [first, retry] = &shop.received(&path)[..] else { panic!("{action} was not sent twice") };
        assert_eq!(serde_json::from_str::<Value>(&retry.body).unwrap(), json!({"item": "茶"}));
        assert_eq!(retry.header("authorization"), format!("Bearer {TOKEN}"));
        assert!(!first.header("idempotency-key").is_empty());
        assert_eq!(first.header("idempotency-key"), retry.header("idempotency-key"));

        let elsewhere = json!({"action": action, "url": stranger.at("/")});
        let denied = api.invoke(call(&name, &format!("{action} elsewhere"), elsewhere)).await;
        assert_eq!((&*denied.problem().code, stranger.received("/").len()), ("CAPABILITY_DENIED", 0));
    }

    let document = stack.folder.path().join("doc.yaml");
    fs::write(&document, "tea: 茶\n").unwrap();
    let flags = ["--upload", &format!("doc={}", text(&document)), "--download", text(&downloads)];
    let invoke = ["invoke", &name, "--json", "--args", r#"{"action": "files"}"#];
    let filed = api.cli(&[&invoke[..], &flags].concat()).json(0);
    assert_eq!(
        (&filed["output"]["parsed"], &filed["output"]["notes"]),
        (&json!({"tea": "茶"}), &json!(["copy.txt"]))
    );
    assert_eq!(filed["output"]["upper"], filed["files"][0]["id"]);
    assert_eq!(fs::read_to_string(downloads.join("upper.txt")).unwrap(), "TEA: 茶\n");
    assert_eq!(fs::read_to_string(notes.join("copy.txt")).unwrap(), "tea: 茶\n");

    let failed = api.invoke(call(&name, "fail", json!({"action": "fail"}))).await;
    let problem = failed.problem();
    assert!(problem.code == "SKILL_CRASHED" && problem.message.contains(failing_line), "{failed:?}");

    let manifest = fs::read_to_string(skill.join("skill.yaml")).unwrap();
    let irreversible = manifest.replace("1.0.0", "2.0.0").replace("idempotent", "irreversible");
    let without_retry = irreversible.lines().filter(|line| !line.starts_with("fallback"));
    fs::write(skill.join("skill.yaml"), Vec::from_iter(without_retry).join("\n")).unwrap();
    api.force_publish(text(&skill)).json(0);
    api.submit(call(&name, "doubt", json!({"action": senders[0], "url": shop.at("/down")}))).await;
    assert_eq!(api.wait_until("doubt", State::AwaitingHuman).await.problem().code, "OUTCOME_UNKNOWN");
    assert_eq!(shop.received("/down").len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn python_has_http_secrets_files_and_packages() {
    works_like_a_rust_guest("python", &["urllib", "requests", "httpx"], "helper.py, line 2").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn typescript_has_http_secrets_files_and_packages() {
    works_like_a_rust_guest("typescript", &["fetch"], "helper.ts, line 2").await;
}

#[test]
fn a_build_names_an_unlisted_or_native_package_and_a_secret_that_is_read_too_early() {
    let python = |top: &str| format!("{top}\ndef run(arguments, context):\n    return 1\n");
    let native_js = "import bcrypt from 'bcrypt';\nexport const run = () => bcrypt.genSaltSync();";
    let builds: [(&[(&str, &str)], &str); 4] = [
        (&[("main.py", &python("import pip"))], "No module named 'pip'"),
        (
            &[("main.py", &python("import orjson")), ("requirements.txt", "orjson==3.10.18")],
            "orjson needs native code",
        ),
        (
            &[("main.js", native_js), ("package.json", r#"{"dependencies": {"bcrypt": "6.0.0"}}"#)],
            "bcrypt has native code",
        ),
        (&[("main.py", &python("import os\nKEY = os.environ.get('KEY')"))], "inside `run`"),
    ];
    for (files, cause) in builds {
        let folder = tempfile::tempdir().unwrap();
        let manifest = manifest("early", "1.0.0", "dependencies: {secrets: [KEY]}");
        for (name, content) in files.iter().chain(&[("skill.yaml", &*manifest)]) {
            fs::write(folder.path().join(name), content).unwrap();
        }
        let Output { status, stdout, stderr } = Output::of(&mut skillet(&["build", text(folder.path())]));
        assert!(status == 1 && format!("{stdout}{stderr}").contains(cause), "wanted {cause:?}: {stderr}");
    }
}

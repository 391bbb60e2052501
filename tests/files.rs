//! Volumes and the scratch folder, and the bundled skills that read files.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink},
};

use tempfile::TempDir;

use crate::support::{guests::*, *};

/// Creates `shared/`, which holds a note and symbolic links that point outside it, and an unshared file beside it.
fn disk() -> (TempDir, String) {
    let disk = TempDir::new().unwrap();
    let shared = disk.path().join("shared");
    fs::create_dir(&shared).unwrap();
    fs::write(shared.join("note.txt"), "你好").unwrap();
    fs::write(disk.path().join("private.txt"), "not for guests").unwrap();
    for (target, link) in [
        (disk.path().join("private.txt"), "absolute"),
        ("../private.txt".into(), "relative"),
        ("..".into(), "up"),
    ] {
        symlink(target, shared.join(link)).unwrap();
    }
    (disk, text(&shared).into())
}

#[test]
fn a_volume_is_written_only_if_granted_so_and_the_skill_has_effects() {
    let (_disk, shared) = disk();
    let asks = "dependencies: {volumes: [data]}\n";
    let skill_dir = SkillDir::with(&[
        ("reader", asks),
        ("writer", &format!("{asks}effects: idempotent")),
        ("stranger", "effects: idempotent"),
    ]);
    let run = |status, skill, order: &[&str], mode: &str| {
        skill_dir.run(
            status,
            skill,
            json!({"files": [order]}),
            &["--volume", &format!("data={shared}{mode}")],
        )
    };

    assert_eq!(run(0, "reader", &["read", "/data/note.txt"], "")["output"]["files"], json!(["你好"]));
    assert_problem(
        &run(1, "stranger", &["read", "/data/note.txt"], ":rw"),
        "CAPABILITY_DENIED",
        "no `volumes` grant",
    );
    assert_problem(&skill_dir.run(1, "reader", json!({}), &[]), "CAPABILITY_DENIED", "--volume data=PATH");
    for change in [
        &["write", "/data/note.txt", "x"][..],
        &["remove", "/data/note.txt"],
        &["rename", "/data/note.txt", "/tmp/a"],
        &["many", "/data/d", "1"],
    ] {
        assert_problem(&run(1, "reader", change, ":rw"), "CAPABILITY_DENIED", "declare `effects`");
        assert_problem(&run(1, "writer", change, ""), "CAPABILITY_DENIED", "--volume data=PATH:rw");
    }
    assert_problem(
        &run(1, "reader", &["link", "/data/note.txt", "/tmp/a"], ""),
        "CAPABILITY_DENIED",
        "make a link",
    );
    assert_eq!(fs::read_to_string(format!("{shared}/note.txt")).unwrap(), "你好");
    run(0, "writer", &["write", "/data/note.txt", "再见"], ":rw");
    assert_eq!(fs::read_to_string(format!("{shared}/note.txt")).unwrap(), "再见");
}

#[test]
fn no_path_leads_out_of_a_volume() {
    let (disk, shared) = disk();
    let skill_dir = SkillDir::with(&[("writer", "dependencies: {volumes: [data]}\neffects: idempotent")]);
    for path in [
        "/data/../private.txt",
        "/data/absolute",
        "/data/relative",
        "/data/up/private.txt",
        "/tmp/../private.txt",
    ] {
        for operation in ["read", "write"] {
            let refused = skill_dir.run(
                1,
                "writer",
                json!({"files": [[operation, path]]}),
                &["--volume", &format!("data={shared}:rw")],
            );
            assert_problem(&refused, "CAPABILITY_DENIED", "leave its folder");
        }
    }
    assert_eq!(fs::read_to_string(disk.path().join("private.txt")).unwrap(), "not for guests");
}

#[test]
fn a_file_that_is_saved_by_a_rename_keeps_its_access_and_the_links_to_it() {
    let (disk, shared) = disk();
    let skill_dir = SkillDir::with(&[("writer", "dependencies: {volumes: [data]}\neffects: idempotent")]);
    let save = |status, path: &str, content: &str| {
        let orders = json!({"files": [["write", "/data/draft", content], ["rename", "/data/draft", path]]});
        skill_dir.run(status, "writer", orders, &["--volume", &format!("data={shared}:rw")])
    };
    let note = format!("{shared}/note.txt");
    let access =
        || fs::metadata(&note).map(|about| (about.mode() & 0o7777, about.uid(), about.gid())).unwrap();
    // Only root can change a file's owner. For any other user, the test checks that its own ownership is kept.
    let _ = chown(&note, Some(4242), Some(4343));
    let (_, owner, group) = access();
    fs::create_dir(format!("{shared}/links")).unwrap();
    symlink("../note.txt", format!("{shared}/links/first")).unwrap();
    symlink("links/first", format!("{shared}/second")).unwrap();

    for (path, before, after) in [
        ("/data/note.txt", 0o600, 0o600),
        ("/data/links/first", 0o664, 0o664),
        ("/data/second", 0o4750, 0o750),
    ] {
        fs::set_permissions(&note, fs::Permissions::from_mode(before)).unwrap();
        save(0, path, path);
        assert_eq!((fs::read_to_string(&note).unwrap(), access()), (path.into(), (after, owner, group)));
    }
    for link in ["absolute", "relative"] {
        assert_problem(&save(1, &format!("/data/{link}"), "x"), "CAPABILITY_DENIED", "leave its folder");
    }
    for link in ["links/first", "second", "absolute", "relative"] {
        assert!(fs::symlink_metadata(format!("{shared}/{link}")).unwrap().is_symlink(), "{link}");
    }
    assert_eq!(fs::read_to_string(disk.path().join("private.txt")).unwrap(), "not for guests");
}

#[tokio::test]
async fn scratch_is_private_capped_and_removed() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let cache = stack.folder.path().join("cache");
    let _worker = stack.worker(&["--cache", text(&cache), "--max-scratch", "5MiB"]).await;
    api.publish_dir(&SkillDir::with(&[
        ("small", "limits: {scratch: 1MiB}"),
        ("roomy", "limits: {scratch: 1GiB}"),
    ]));
    let run = async |skill, files: Value| api.invoke(call(skill, "", json!({"files": files}))).await;

    for _ in 0..2 {
        let done = run(
            "small",
            json!([
                ["list", "/tmp"],
                ["write", "/tmp/a", "mine"],
                ["read", "/tmp/a"],
                ["fill", "/tmp/b", "1000000"]
            ]),
        )
        .await;
        assert_eq!(done.output()["files"], json!([0, null, "mine", null]));
    }
    for (operation, amount) in [
        ("fill", "1100000"),
        ("append", "1100000"),
        ("grow", "1100000"),
        ("skip", "1100000"),
        ("many", "300"),
    ] {
        let refused = run("small", json!([[operation, "/tmp/a", amount]])).await;
        assert!(
            refused.problem().code == "SCRATCH_LIMIT" && refused.problem().message.contains("1.0 MiB"),
            "{operation}: {refused:?}"
        );
    }
    assert!(run("roomy", json!([["fill", "/tmp/a", "6000000"]])).await.problem().message.contains("5.0 MiB"));
    for (order, limit) in [
        (["hold", "/tmp/a", "65"], "64 open files"),
        (["hold_listings", "/tmp", "33"], "32 open listings"),
        (["many", "/tmp/d", "1001"], "1000 folders"),
    ] {
        let refused = run("roomy", json!([["write", "/tmp/a"], order])).await;
        assert!(refused.problem().message.contains(limit), "{refused:?}");
    }
    run("roomy", json!(vec![["list", "/tmp"]; 100])).await.output();
    until("only the worker's own folder is left", async || {
        (walkdir::WalkDir::new(cache.join("scratch")).into_iter().count() == 2).then_some(())
    })
    .await;
}

#[test]
fn read_file_reads_text_however_it_was_saved_and_lists_what_it_skips() {
    let (_disk, shared) = disk();
    let utf16: Vec<u8> = "\u{feff}一\r\n二".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::create_dir_all(format!("{shared}/sub/.git")).unwrap();
    for (name, content) in [
        ("bom.txt", "\u{feff}一\r\n二".as_bytes()),
        ("gbk.txt", b"key \xcc\xec"),
        ("image.png", b"\x89PNG\0"),
        ("utf16.txt", &utf16),
        ("wide.txt", &[b'x'; 90]),
    ] {
        fs::write(format!("{shared}/sub/{name}"), content).unwrap();
    }
    let read = |status, path: &str| {
        run_bundled(
            status,
            "read_file",
            json!({"path": path, "max_bytes": 100}),
            &["--volume", &format!("files={shared}")],
        )
    };
    for path in ["note.txt", "./note.txt", "/files/note.txt"] {
        assert_eq!(read(0, path)["summary"], "note.txt, 6 bytes. It says: 你好");
    }
    let folder = &read(0, "sub/")["output"];
    assert_eq!(
        lines(&folder["files"], &["path", "text", "warning"]),
        [
            "sub/bom.txt | 一\n二 | null",
            "sub/gbk.txt | key \u{fffd}\u{fffd} | It is not in UTF-8, so some characters are lost.",
            "sub/utf16.txt | 一\n二 | null"
        ]
    );
    assert_eq!(lines(&folder["skipped"], &["path"]), ["sub/.git", "sub/image.png", "sub/wide.txt"]);
    assert_problem(&read(1, "absent.txt"), "FILE_NOT_FOUND", "absent.txt");
    for path in ["../private.txt", "relative"] {
        assert_problem(&read(1, path), "CAPABILITY_DENIED", "leave its folder");
    }
}

#[test]
fn audit_security_report_finds_a_secret_deep_in_a_large_folder() {
    let (_disk, shared) = disk();
    fs::create_dir_all(format!("{shared}/app/[x](y)")).unwrap();
    fs::create_dir(format!("{shared}/empty")).unwrap();
    // This file is larger than the arguments of one call may be.
    fs::write(format!("{shared}/app/data.csv"), "1,2,3\n".repeat(120_000)).unwrap();
    fs::write(format!("{shared}/app/[x](y)/.env"), ["# keys\nkey = AKIA", "Q7ZT4RM2XW9PL3CD\n"].concat())
        .unwrap();
    let audit = |status, arguments| {
        run_bundled(status, "audit_security_report", arguments, &["--volume", &format!("files={shared}")])
    };

    let done = audit(0, json!({}));
    assert_eq!(
        lines(&done["steps"], &["name", "state"]),
        ["read | succeeded", "scan | succeeded", "report | succeeded"]
    );
    assert_eq!(
        lines(&done["output"]["findings"], &["rule", "location"]),
        ["aws_access_key | app/[x](y)/.env:2"]
    );
    let report = done["output"]["markdown"].as_str().unwrap();
    assert!(
        ["Files scanned: 3. Skipped: 3.", r"app/\[x\](y)/.env:2", "## Not scanned"]
            .iter()
            .all(|part| report.contains(part)),
        "{report}"
    );
    assert!(!done.to_string().contains("Q7ZT4"));
    assert!(
        audit(0, json!({"path": "app", "language": "zh"}))["output"]["markdown"]
            .as_str()
            .unwrap()
            .starts_with("# 安全审计：app\n\n## 摘要\n\n已扫描 2 个文件")
    );
    fs::write(format!("{shared}/app/gbk.ini"), b"\xc3\xdc\xc2\xeb=made-up-1").unwrap();
    let partial = audit(0, json!({"path": "app"}))["output"]["markdown"].to_string();
    assert!(partial.contains("only their ASCII text was scanned: app/gbk.ini"), "{partial}");
    assert_problem(&audit(1, json!({"path": "empty"})), "INVALID_RESULT", "output.files > 0");
}

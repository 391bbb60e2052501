//! Folders in the Agent Skills format.

use std::{fs, path::Path};

use crate::support::{guests::*, *};

const GUIDE: &str = "---\nname: pdf-forms\ndescription: Fills in PDF forms. Use when: a form has fields\n---\n\n# Forms\nWrite {{ name }}.\n";
const LOGO: &[u8] = &[0x89, b'P', 0xff, 0];

fn write(folder: &Path, files: &[(&str, &[u8])]) {
    for (path, content) in files {
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), content).unwrap();
    }
}

async fn read(api: &Api, skill: &str, path: &str, offset: u64) -> Result<v1::ReadResourceResponse, String> {
    let request =
        v1::ReadResourceRequest { skill: skill.into(), path: path.into(), offset, ..Default::default() };
    api.skills().read_resource(request).await.map(tonic::Response::into_inner).map_err(|status| code(&status))
}

#[tokio::test]
async fn a_folder_is_published_versioned_routed_and_read_as_it_is() {
    let stack = Stack::single().await;
    let ((_router, api), _worker) = tokio::join!(stack.router(&[]), stack.worker(&[]));
    let skill = stack.folder.path().join("shelf/forms");
    write(
        &skill,
        &[
            ("SKILL.md", GUIDE.as_bytes()),
            ("scripts/fill.py", "print('填')".as_bytes()),
            ("assets/logo.png", LOGO),
            (".env", b"KEY=1"),
        ],
    );
    let advice = api.cli(&["check", text(&skill), "--json"]).json(0)["advice"].to_string();
    assert!(advice.contains("SKILL.md") && !advice.contains("skill.yaml"), "{advice}");
    let publish =
        |status| api.cli(&["publish", text(skill.parent().unwrap()), "--promote", "--json"]).json(status);
    assert_eq!(line(&publish(0)["skills"][0], &["name", "version"]), "pdf-forms | 1.0.0");
    assert_eq!(api.route("fill in this PDF form").await.candidates[0].name, "pdf-forms");

    let invoke = |skill, arguments: Value, status| {
        api.cli(&["invoke", skill, "--args", &arguments.to_string(), "--json"]).json(status)
    };
    let guide = json!({"file": "SKILL.md", "instructions": "# Forms\nWrite {{ name }}.", "resources": ["assets/logo.png", "scripts/fill.py"]});
    assert_eq!(invoke("pdf-forms", json!({}), 0)["output"], guide);
    assert_eq!(invoke("pdf-forms", json!({"file": "./scripts/fill.py"}), 0)["output"]["text"], "print('填')");
    assert_problem(&invoke("pdf-forms", json!({"file": "assets/logo.png"}), 1), "PARAM_INVALID", "not text");
    assert_problem(
        &invoke("pdf-forms", json!({"file": "script/fill.py"}), 1),
        "RESOURCE_NOT_FOUND",
        "`scripts/fill.py`",
    );
    assert_eq!(read(&api, "pdf-forms", "assets/logo.png", 1).await.unwrap().data, LOGO[1..]);
    for path in [".env", "skill.yaml", "../forms/SKILL.md"] {
        assert_eq!(read(&api, "pdf-forms", path, 0).await.unwrap_err(), "RESOURCE_NOT_FOUND");
    }

    write(&skill, &[("scripts/fill.py", b"pass")]);
    assert_problem(&publish(1), "VERSION_CONFLICT", "metadata.version");
    let later = GUIDE
        .replace("\n---", "\nmetadata:\n  version: 1.1\n  change_why: Less.\n  change_impact: None.\n---");
    write(&skill, &[("SKILL.md", later.as_bytes())]);
    publish(0);
    assert_eq!(read(&api, "pdf-forms", "scripts/fill.py", 0).await.unwrap().data, "pass");
    assert_eq!(
        invoke("pdf-forms@1.0.0", json!({"file": "scripts/fill.py"}), 0)["output"]["text"],
        "print('填')"
    );
    assert!(
        api.cli(&["diff", "pdf-forms", "1.0.0", "1.1.0", "--json"]).json(0).to_string().contains("+pass")
    );

    let archive = stack.folder.path().join("all.tar");
    api.cli(&["export", text(&archive), "--json"]).json(0);
    let fresh = Stack::single().await;
    let (_other, copy) = fresh.router(&[]).await;
    copy.cli(&["import", text(&archive), "--json"]).json(0);
    assert_eq!(read(&copy, "pdf-forms", "assets/logo.png", 0).await.unwrap().data, LOGO);

    api.cli(&["disable", "pdf-forms", "--json"]).json(0);
    assert_eq!(read(&api, "pdf-forms", "", 0).await.unwrap_err(), "SKILL_DISABLED");
}

#[tokio::test]
async fn with_a_manifest_beside_it_a_call_runs_the_component() {
    let stack = Stack::single().await;
    let ((_router, api), _worker) = tokio::join!(stack.router(&[]), stack.worker(&[]));
    let skill = folder(stack.folder.path(), "probe", manifest("probe", "1.0.0", ""), probe());
    write(&skill, &[("SKILL.md", GUIDE.as_bytes()), ("notes.md", b"Notes")]);
    api.cli(&["publish", text(&skill), "--json"]).json(0);
    assert_eq!(api.cli(&["invoke", "probe", "--json"]).json(0)["output"]["attempt"], 1);
    let page = read(&api, "probe", "", 0).await.unwrap();
    assert_eq!((page.data, page.resources), (GUIDE.into(), vec!["notes.md".into()]));
    assert_eq!(read(&api, "probe", "skill.wasm", 0).await.unwrap_err(), "RESOURCE_NOT_FOUND");

    fs::write(stack.folder.path().join("private"), "secret").unwrap();
    fs::write(skill.join(".env"), "secret").unwrap();
    for target in ["../private", ".env"] {
        std::os::unix::fs::symlink(target, skill.join("more.md")).unwrap();
        assert_problem(
            &api.cli(&["check", text(&skill), "--json"]).json(1),
            "PACKAGE_INVALID",
            "leads out of",
        );
        fs::remove_file(skill.join("more.md")).unwrap();
    }
}

fn guide(front: &str) -> String {
    format!("---\n{front}\n---\nFollow the steps.\n")
}

/// Runs a command that needs no server.
fn offline(arguments: &[&str]) -> Output {
    Output::of(skillet(arguments).arg("--json"))
}

#[test]
fn files_that_git_ignores_are_not_published() {
    let home = tempfile::tempdir().unwrap();
    let skill = home.path().join("skills/forms");
    let files = ["notes.md", "run.log", "kept.log", "out/a.csv", "local.txt", "mine.txt"]
        .map(|path| (path, &b"x"[..]));
    write(&skill, &files);
    write(&skill, &[("SKILL.md", GUIDE.as_bytes()), (".gitignore", b"local.txt\n!kept.log\n")]);
    write(
        home.path(),
        &[(".gitignore", b"*.log\n[z-a]\n/skills/forms/out/\n"), (".git/info/exclude", b"mine.txt\n")],
    );
    let resources = || offline(&["run", text(&skill)]).json(0)["output"]["resources"].clone();
    assert_eq!(resources(), json!(["kept.log", "notes.md"]));

    std::os::unix::fs::symlink("local.txt", skill.join("more.md")).unwrap();
    assert_problem(&offline(&["check", text(&skill)]).json(1), "PACKAGE_INVALID", "ignored file");
    fs::remove_file(skill.join("more.md")).unwrap();

    // If git ignores the whole skill, its files are still published.
    write(home.path(), &[(".gitignore", b"skills/**\n")]);
    assert_eq!(resources(), json!(["kept.log", "mine.txt", "notes.md", "out/a.csv", "run.log"]));
}

#[test]
fn a_file_that_holds_a_secret_is_refused_without_quoting_it() {
    let skill = tempfile::tempdir().unwrap();
    let token = ["ghp_", "k3Jd8sLq0ZxW7vB2nM5cR9tY1uE4oP6aHgFi"].concat();
    let samples = format!("Set password = \"tr0ub4dor&3\", and a token such as ghp_{}.", "x".repeat(36));
    write(skill.path(), &[("SKILL.md", GUIDE.as_bytes()), ("setup.md", samples.as_bytes())]);
    let check = |status| offline(&["check", text(skill.path())]).json(status);
    check(0);
    for (path, line) in [("a.md", token.as_str()), ("prod.env", "DB_PASSWORD=k3Jd8sLq0ZxW")] {
        write(skill.path(), &[(path, format!("# Settings\n{line}\n").as_bytes())]);
        let refused = check(1);
        assert_problem(&refused, "PACKAGE_INVALID", &format!("{path}:2: holds a secret"));
        assert!(!refused.to_string().contains("k3Jd8sLq0ZxW"), "{refused}");
        write(skill.path(), &[(path, format!("{line} # gitleaks:allow\n").as_bytes())]);
        check(0);
    }
}

#[test]
fn an_agents_folder_is_found_and_serves_the_skills_that_can_be_served() {
    let home = tempfile::tempdir().unwrap();
    let sort = guide("name: Acme:Sort\ndescription: Sorts a spreadsheet.");
    let wipe = guide("description: Wipes the staging cluster.\ndisable-model-invocation: true");
    write(
        home.path(),
        &[
            (".agents/skills/sort/SKILL.md", sort.as_bytes()),
            (".cursor/skills/sort/SKILL.md", sort.as_bytes()),
            (".cursor/skills/wipe/SKILL.md", wipe.as_bytes()),
            (".cursor/skills/draft/SKILL.md", b"No front matter yet."),
        ],
    );
    let root = text(home.path());
    let route =
        |query| Output::of(&mut skillet(&["route", query, "--skills", root, "--model", "none", "--json"]));
    let sorting = route("sort this spreadsheet");
    assert_eq!(lines(&sorting.json(0)["candidates"], &["name"]), ["acme-sort"]);
    assert!(sorting.stderr.contains("draft is left out"), "{}", sorting.stderr);
    assert!(!route("wipe the staging cluster").stdout.contains("\"wipe\""));
    assert_eq!(offline(&["invoke", "wipe", "--skills", root]).json(0)["state"], "succeeded");
    assert_problem(
        &offline(&["invoke", "draft", "--skills", root]).json(1),
        "PACKAGE_INVALID",
        "no front matter",
    );
    assert_eq!(offline(&["check", root]).json(1)["faults"].as_array().unwrap().len(), 1);

    write(home.path(), &[("own/SKILL.md", GUIDE.as_bytes())]);
    assert_eq!(lines(&offline(&["check", root]).json(0)["skills"], &["name"]), ["pdf-forms"]);
}

#[test]
fn a_listing_may_name_tools_as_mcp_does() {
    let home = tempfile::tempdir().unwrap();
    let long = "Issues.".repeat(12);
    let tools = [
        ("Repo.getFile", "Fetch a file"),
        (&format!("{long}a"), "Open a bug"),
        (&format!("{long}b"), "Close a bug"),
    ];
    let listing =
        tools.map(|(name, description)| json!({"name": name, "description": description}).to_string());
    write(home.path(), &[("skills.jsonl", listing.join("\n").as_bytes())]);
    let routed =
        offline(&["route", "fetch a file", "--skills", text(home.path()), "--model", "none"]).json(0);
    assert_eq!(routed["candidates"][0]["name"], "repo-getfile");
}

#[test]
fn a_call_with_no_server_takes_no_request_id_and_no_argument_twice() {
    let home = tempfile::tempdir().unwrap();
    write(home.path(), &[("forms/SKILL.md", GUIDE.as_bytes()), ("a.txt", b"a"), ("b.txt", b"a\nb\ncaf\xe9")]);
    let invoke =
        |flags: &[&str]| offline(&[&["invoke", "pdf-forms", "--skills", text(home.path())], flags].concat());
    assert!(invoke(&["--request-id", "1"]).json(2).to_string().contains("--request-id"));
    let file = |name: &str| format!("file={}", text(&home.path().join(name)));
    let twice = invoke(&["--args", r#"{"file": "b"}"#, "--file", &file("a.txt")]);
    assert_problem(&twice.json(1), "PARAM_INVALID", "more than once");
    assert_problem(&invoke(&["--file", &file("b.txt")]).json(1), "PARAM_INVALID", "at line 3");
}

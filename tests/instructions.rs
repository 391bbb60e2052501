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

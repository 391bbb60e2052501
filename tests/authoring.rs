//! `new`, `build`, `check` and `schema`, and a skill in each language from an empty folder to a worker.

use std::{fs, path::Path, process::Command};

use skillet_skill::{Manifest, Schema, output::conform};

use crate::support::{guests::*, *};

fn in_folder(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = skillet(arguments);
    command.arg("--json").current_dir(folder);
    command
}

#[tokio::test(flavor = "multi_thread")]
async fn each_language_goes_from_an_empty_folder_to_a_worker_and_a_slow_compile_blocks_no_other_skill() {
    let stack = Stack::single().await;
    let (home, cache) = (stack.folder.path(), stack.folder.path().join("cache"));
    let ((_router, api), worker) = (stack.router(&[]).await, stack.worker(&["--cache", text(&cache)]).await);
    let run = |name: &str, arguments: &[&str]| {
        Output::of(
            in_folder(&home.join(name), arguments)
                .env("SKILLET_SERVER", &api.url)
                .env("SKILLET_CACHE", &cache),
        )
        .json(0)
    };
    let skills = [
        (
            "talk",
            "rust",
            json!({"text": "a b", "words_per_minute": 100}),
            json!({"words": 2, "minutes": 0.02}),
        ),
        ("oven", "python", json!({"degrees": 100, "to": "fahrenheit"}), json!({"degrees": 212.0})),
        ("slug", "js", json!({"title": "Hello, Fleet"}), json!({"slug": "hello-fleet"})),
    ];
    for (name, language, ..) in &skills {
        run("", &["new", name, "--lang", language]);
        if *language == "python" {
            let late = "\nusual = run\ndef run(arguments, context):\n    if arguments['degrees'] == 451:\n        import wave\n        wave.open(None, 'x')\n    return usual(arguments, context)\n";
            let source = home.join("oven/main.py");
            fs::write(&source, fs::read_to_string(&source).unwrap() + late).unwrap();
        }
        if *language == "js" {
            let source = home.join("slug/main.js");
            let usual = fs::read_to_string(&source).unwrap().replace("export function run", "function usual");
            let next = "export const run = (args) => args.id ? { slug: typeof args.id, next: args.id + 2n } : usual(args);";
            fs::write(&source, usual + next).unwrap();
        }
        assert_eq!(run(name, &["build"])["skills"][0]["components"][0]["built"], true);
    }

    // No worker has compiled this skill yet, and compiling takes longer than the skill's timeout of one second.
    let manifest = home.join("oven/skill.yaml");
    fs::write(&manifest, fs::read_to_string(&manifest).unwrap() + "timeout_seconds: 1\n").unwrap();
    api.force_publish(text(&home.join("oven"))).json(0);
    api.submit(call("oven", "cold", &skills[1].2)).await;
    api.try_publish(&guests::manifest("quick", "1.0.0", ""), &returning(1)).await.unwrap();
    assert_eq!(api.invoke(call("quick", "meanwhile", "{}")).await.output(), 1);
    assert_eq!(worker.logged(&["ready to run", "skill=oven"]), 0);

    for name in ["talk", "slug"] {
        let gates = &run(name, &["publish"])["skills"][0]["gates"];
        assert_eq!(
            lines(gates, &["name", "note"])[..2],
            ["component | compiled and linked by a worker", "cases | 3 passed"]
        );
    }
    let cold = api.result("cold").await;
    assert_eq!((cold.output(), cold.attempts), (skills[1].3.clone(), 1));
    let late = api.invoke(call("oven", "late", json!({"degrees": 451, "to": "celsius"}))).await;
    assert!(late.problem().message.contains("raised Error at main.py, line 18"), "{late:?}");
    let long = api.invoke(call("slug", "long", json!({"title": "a", "id": 9007199254740993_u64}))).await;
    assert_eq!(long.output(), json!({"slug": "bigint", "next": 9007199254740995_u64}));
    for (name, _, arguments, output) in &skills {
        assert_eq!(api.invoke(call(name, name, arguments)).await.output(), *output);
        assert_eq!(run(name, &["run", ".", "--args", &arguments.to_string()])["output"], *output);
        assert_eq!(run(name, &["check", "--strict"])["skills"][0]["name"], *name);
        assert_eq!(run(name, &["test"])["skills"][0]["tiers"]["happy"]["passed"], 1);
    }
}

#[test]
fn a_missing_toolchain_is_reported_with_its_install_command_and_new_overwrites_nothing() {
    let home = tempfile::tempdir().unwrap();
    for (language, command) in [
        ("rust", "rustup target add wasm32-wasip2"),
        ("python", "pip install componentize-py"),
        ("js", "npm install --global @bytecodealliance/jco"),
        ("ts", "npm install --global @bytecodealliance/jco"),
    ] {
        let new = || Output::of(&mut in_folder(home.path(), &["new", language, "--lang", language]));
        new().json(0);
        assert_problem(&new().json(1), "COMMAND_FAILED", "is there already");
        let built = Output::of(in_folder(home.path(), &["build", language]).env("PATH", home.path()));
        assert_problem(&built.json(1), "COMMAND_FAILED", command);
    }
    assert_problem(
        &Output::of(&mut in_folder(home.path(), &["new", "../Up"])).json(2),
        "REQUEST_INVALID",
        "../Up",
    );
}

#[test]
fn check_gives_the_line_and_column_of_every_error_and_warning() {
    let home = tempfile::tempdir().unwrap();
    let check =
        |flags: &[&str], status| Output::of(in_folder(home.path(), &["check", "a"]).args(flags)).json(status);
    let vague = "name: a
version: 1.0.0
description: Does things.
examples:
  - {input: do it, arguments: {count: many}}
input_schema:
  count: {type: integer, description: How many.}
  名字: {type: string, maxLength: 9}
";
    folder(home.path(), "a", vague, probe());
    let advice = lines(&check(&[], 0)["advice"], &["line", "column", "field"]);
    assert_eq!(
        advice,
        [
            "3 | 1 | description",
            "5 | 20 | examples[0].arguments",
            "7 | 3 | input_schema.count",
            "8 | 3 | input_schema.名字"
        ]
    );
    assert_eq!(lines(&check(&["--strict"], 1)["faults"], &["line", "column", "field"]), advice);

    let flags: String =
        (0..6).map(|n| format!("  flag{n}: {{type: boolean, description: A flag.}}\n")).collect();
    folder(
        home.path(),
        "a",
        manifest("a", "1.0.0", &format!("negative_keywords: x\ninput_schema:\n{flags}")),
        probe(),
    );
    let advice = lines(&check(&[], 0)["advice"], &["field", "message"]);
    assert!(
        advice.len() == 2 && advice[0] == "examples | there are none" && advice[1].contains("6 optional"),
        "{advice:?}"
    );

    let schemas = "input_schema:\n  a: {type: strng}\n  b: {minimum: few, maxLenght: 3}\n";
    folder(home.path(), "a", manifest("a", "1.0.0", schemas), probe());
    let mut found = lines(&check(&[], 1)["faults"], &["line", "column", "field"]);
    found.sort();
    assert_eq!(
        found,
        [
            "6 | 7 | input_schema.a.type",
            "7 | 21 | input_schema.b.maxLenght",
            "7 | 7 | input_schema.b.minimum"
        ]
    );

    let broken =
        "name: a\nversion: 1.0\ndescription: d\nlimits:\n  memroy: 1MiB\nresult_summarizer: '{{ output'\n";
    let skill = folder(home.path(), "a", broken, b"not wasm");
    fs::write(skill.join("cases.yaml"), "cases:\n  - name: x\n    expect: {outptu: 1}\n").unwrap();
    assert_eq!(
        lines(&check(&[], 1)["faults"], &["file", "line", "column"]),
        [
            "a/skill.yaml | 2 | 1",
            "a/skill.yaml | 5 | 3",
            "a/skill.yaml | 6 | 1",
            "a/skill.wasm | null | null",
            "a/cases.yaml | 3 | 14"
        ]
    );
}

#[test]
fn the_shipped_schema_is_current_and_agrees_with_the_reader() {
    let schema = Output::of(&mut skillet(&["schema"])).json(0);
    let shipped = fs::read(repository().join("schemas/skill.schema.json")).unwrap();
    assert!(
        schema == serde_json::from_slice::<Value>(&shipped).unwrap(),
        "run: skillet schema > schemas/skill.schema.json"
    );
    let validator = Schema::new(schema.clone());
    let bundled = walkdir::WalkDir::new(repository().join("skills-wasm")).max_depth(3).into_iter().flatten();
    let manifests: Vec<_> = bundled.filter(|entry| entry.file_name() == "skill.yaml").collect();
    assert!(manifests.len() >= 18);
    for entry in manifests {
        let keys = Manifest::keys(&fs::read(entry.path()).unwrap()).unwrap();
        assert_eq!(conform(&validator, &keys.into()), Ok(()), "{entry:?}");
    }

    // The manifest parser lists the keys that it knows in its error for an unknown key.
    let known = |mut keys: Value, path: &str| {
        [("name", "a"), ("version", "1.0.0"), ("description", "d")]
            .iter()
            .for_each(|(key, value)| keys[key] = json!(value));
        assert!(conform(&validator, &keys).is_err(), "{keys}");
        let faults = Manifest::from_json(keys.as_object().unwrap().clone()).unwrap_err().0;
        let fault = faults
            .iter()
            .find(|fault| fault.field.as_ref().is_some_and(|field| field.ends_with(path)))
            .unwrap();
        let mut listed: Vec<String> = fault
            .fix
            .split_once("one of: ")
            .unwrap()
            .1
            .trim_end_matches('.')
            .split(", ")
            .map(Into::into)
            .collect();
        listed.sort();
        listed
    };
    let sorted = |names: Vec<&str>| {
        names
            .into_iter()
            .map(String::from)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect::<Vec<_>>()
    };
    let properties = |object: &Value| {
        sorted(object["properties"].as_object().unwrap().keys().map(String::as_str).collect())
    };
    let (types, stray) = (&schema["$defs"], "qqqqqqqqqqqq");
    assert_eq!(known(json!({stray: 1}), stray), properties(&schema));
    for (key, name) in [("limits", "Limits"), ("dependencies", "Dependencies"), ("change", "Change")] {
        assert_eq!(known(json!({key: {stray: 1}}), stray), properties(&types[name]));
    }
    assert_eq!(
        known(json!({"execution": {"component": "a.wasm", stray: 1}}), stray),
        properties(&types["Execution"])
    );
    let kind = |variant: &Value| variant["properties"]["type"]["const"].as_str().unwrap().to_owned();
    let (fallback_types, steps) =
        (types["Fallback"]["oneOf"].as_array().unwrap(), types["Step"]["oneOf"].as_array().unwrap());
    for fallback_type in fallback_types {
        assert_eq!(
            known(json!({"fallback": [{"type": kind(fallback_type), stray: 1}]}), stray),
            properties(fallback_type)
        );
    }
    let kinds: Vec<String> = steps.iter().map(kind).collect();
    assert_eq!(
        known(json!({"execution": {"steps": [{"name": "s", "type": stray}]}}), "type"),
        sorted(kinds.iter().map(String::as_str).collect())
    );
    for step in steps {
        let config = schema.pointer(&step["properties"]["config"]["$ref"].as_str().unwrap()[1..]).unwrap();
        let keys = json!({"execution": {"steps": [{"name": "s", "type": kind(step), "config": {stray: 1}}]}});
        // The parser lists `script` only when the step has that key.
        let described: Vec<String> = properties(config).into_iter().filter(|key| key != "script").collect();
        assert_eq!(known(keys, stray), described, "{}", kind(step));
    }
}

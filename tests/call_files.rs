//! Files through the command line and through steps. The clients' tests cover the other interfaces.

use std::{fs, path::Path};

use crate::support::{guests::*, *};

const TAKES_A_FILE: &str = "input_schema: {doc: {type: string, format: file, required: true}}";
const COPY: &str = "input_schema: {doc: {type: string, format: file}, action: {type: string, default: copy_file}, \
                    target: {type: string, default: /in/doc}}";

fn copy(api: &Api, status: i32, file: &Path, flags: &[&str]) -> Value {
    let upload = format!("doc={}", text(file));
    api.cli(&[&["invoke", "copy", "--json", "--upload", &upload], flags].concat()).json(status)
}

fn peak_memory(process: &Process) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() << 10
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_ten_times_as_large_takes_no_more_memory() {
    if !cfg!(target_os = "linux") {
        return not_run("a process's peak memory is read from /proc");
    }
    let stack = Stack::single().await;
    let ((router, api), worker) = (stack.router(&[]).await, stack.worker(&[]).await);
    api.publish_probe("copy", COPY).await;
    let peaks = [16_usize, 160].map(|mebibytes| {
        let [file, downloads] = ["log", "got"].map(|it| stack.folder.path().join(format!("{it}{mebibytes}")));
        let content = b"0123456789abcde".repeat((mebibytes << 20) / 15);
        fs::write(&file, &content).unwrap();
        let copied = copy(&api, 0, &file, &["--download", text(&downloads)]);
        assert!(fs::read(copied["files"][0]["path"].as_str().unwrap()).unwrap() == content);
        [&router, &worker].map(peak_memory)
    });
    assert!((0..2).all(|it| peaks[1][it] < peaks[0][it] + (40 << 20)), "{peaks:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn files_expire_with_their_call_and_a_guest_is_held_to_its_limit() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&["--retention", "3s"]).await;
    let _worker = stack.worker(&["--max-out", "1KiB"]).await;
    api.publish_probe("copy", COPY).await;
    let file = stack.folder.path().join("note.txt");
    fs::write(&file, "x".repeat(2000)).unwrap();
    assert_problem(&copy(&api, 1, &file, &[]), "FILE_LIMIT", "1.0 KiB");
    fs::write(&file, "你好").unwrap();
    let id = copy(&api, 0, &file, &[])["files"][0]["id"].take();

    let only_the_usage_is_left =
        async || (stack.stream("SKILLET_FILES").await.state.messages == 1).then_some(());
    until("the files have expired", only_the_usage_is_left).await;
    assert_eq!(api.invoke(call("copy", "late", json!({"doc": id}))).await.problem().code, "FILE_NOT_FOUND");
}

#[test]
fn steps_pass_a_file_on_and_return_only_those_in_their_output() {
    let server = Upstream::start(|received, _| match &*received.path {
        "/convert" => Reply::Typed(200, "text/csv", received.body.to_uppercase().into()),
        _ => Reply::json(200, "{}"),
    });
    let steps = "
execution:
  steps:
    - {name: converted, type: http, config: {method: POST, url: 'URL/convert', file: '{{ input.doc }}', save_as: ../up.csv}}
    - {name: copied, type: skill, config: {skill: copy, arguments: {doc: '{{ steps.converted.file }}'}}}
    - {name: report, type: render_template, config: {template: report.txt, save_as: 报告.txt}}
    - name: sent
      type: http
      config: {method: POST, url: 'URL/archive', files: {scan: ['{{ steps.copied.copy }}', '{{ steps.report }}']}}
  output: {report: '{{ steps.report }}'}";
    let own = format!(
        "effects: idempotent\n{}\n{TAKES_A_FILE}{}",
        server.dependency(),
        steps.replace("URL", &server.url)
    );
    let skills = SkillDir::with(&[("archive", &own)]);
    folder(skills.0.path(), "copy", manifest("copy", "1.0.0", COPY), probe());
    skills.write("archive/report.txt", "Archived.");
    skills.write("doc.csv", "a,茶\r\n");
    let (upload, downloads) = (format!("doc={}/doc.csv", skills.root()), skills.0.path().join("got"));
    let flags = ["--upload", &upload, "--download", text(&downloads)];

    let ran = skills.run(0, "archive", json!({}), &[&flags[..], &server.grant()].concat());
    assert_eq!(lines(&ran["files"], &["name", "bytes", "media_type"]), ["报告.txt | 9 | text/plain"]);
    assert_eq!(fs::read_to_string(downloads.join("报告.txt")).unwrap(), "Archived.");
    let (converted, archived) = (&server.received("/convert")[0], &server.received("/archive")[0]);
    assert_eq!((converted.header("content-type"), &*converted.body), ("text/csv", "a,茶\r\n"));
    assert!(archived.header("content-type").starts_with("multipart/form-data"));
    for part in ["\r\n\r\nA,茶\r\n\r\n--", "\r\n\r\nArchived.\r\n--", "name=\"scan\""] {
        assert!(archived.body.contains(part), "{}", archived.body);
    }
}

#[test]
fn a_folder_is_the_list_of_all_its_files_that_are_not_hidden() {
    let skills = SkillDir::with(&[]);
    let schema = "input_schema: {docs: {type: array, items: {type: string, format: file}}}";
    folder(skills.0.path(), "list", manifest("list", "1.0.0", schema), probe());
    fs::create_dir_all(skills.0.path().join("docs/march")).unwrap();
    ["a", "march/b", ".DS_Store"].iter().for_each(|name| skills.write(&format!("docs/{name}"), name));
    let upload = ["--upload", &format!("docs={}/docs", skills.root())];
    let listed = skills.run(0, "list", json!({}), &upload);
    assert_eq!(listed["output"]["arguments"]["docs"].as_array().unwrap().len(), 2);
    let read = skills.run(0, "list", json!({"action": "read_file", "target": "/in/docs/1"}), &upload);
    assert_eq!(read["output"], "march/b");
}

#[test]
fn a_download_stays_in_its_folder_and_overwrites_nothing() {
    let steps = "execution: {steps: [{name: it, type: render_template, config: {template: t.txt, save_as: '{{ input.name }}'}}]}";
    let skills = SkillDir::with(&[("render", steps)]);
    skills.write("render/t.txt", "new");
    let downloads = skills.0.path().join("got");
    fs::create_dir(&downloads).unwrap();
    skills.write("got/taken.txt", "old");
    for name in ["../escaped.txt", "..", "a\\b:c", "taken.txt"] {
        let ran = skills.run(0, "render", json!({"name": name}), &["--download", text(&downloads)]);
        let path = Path::new(ran["files"][0]["path"].as_str().unwrap());
        assert_eq!((&ran["files"][0]["name"], path.parent()), (&json!(name), Some(&*downloads)));
        assert_eq!(fs::read_to_string(path).unwrap(), "new");
    }
    assert_eq!(fs::read_to_string(downloads.join("taken.txt")).unwrap(), "old");
}

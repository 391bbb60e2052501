//! Follows `docs/tutorial.md` as a reader would, and checks that each command prints what the page shows.
//!
//! A code block with `title="PATH"` is a file to save. In a `console` block, a line that starts with `$ ` is a
//! command, and the lines after it are its output, in which `…` matches any text. Other blocks are not run.

use std::{env, fs, path::Path, process::Command};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::support::*;

/// The address and the port on the page. The test's servers listen on free ports instead.
const DEFAULT_ADDRESS: &str = "127.0.0.1:7450";
const SHOP_PORT: &str = "8000";

enum Step {
    Save { path: String, content: String },
    Run { command: String, output: String },
}

#[tokio::test]
async fn each_command_prints_what_the_page_shows_and_the_call_is_in_the_console() {
    let ports = free_ports(2);
    let address = format!("127.0.0.1:{}", ports[0]);
    let page = fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let page = page.replace(SHOP_PORT, &ports[1].to_string()).replace(DEFAULT_ADDRESS, &address);
    let home = tempfile::tempdir().unwrap();
    let mut folder = home.path().to_owned();
    let mut servers = Vec::new();

    for step in steps(&page) {
        let (command, shown) = match step {
            Step::Save { path, content } => {
                let path = folder.join(path);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, content).unwrap();
                continue;
            }
            Step::Run { command, output } => (command, output),
        };
        let printed = if let Some(child) = command.strip_prefix("cd ") {
            folder.push(child);
            String::new()
        } else if command.starts_with("skillet dev") || command.contains("http.server") {
            let server = Process::start(&mut shell(&command, &folder, &address));
            let printed = server.wait_for_stdout().await;
            servers.push(server);
            printed
        } else {
            Output::of(&mut shell(&format!("{command} 2>&1"), &folder, &address)).stdout
        };
        assert!(matches(shown.trim(), printed.trim()), "`{command}` printed\n{printed}\nand not\n{shown}");
    }

    let calls_url = format!("http://{address}/console/calls");
    assert!(page.contains(&calls_url));
    let calls = fetch(&calls_url).await;
    let links: Vec<_> = calls.split("href=\"/console/calls/").skip(1).collect();
    assert_eq!(links.len(), 2, "{calls}");
    let timeline = fetch(&format!("{calls_url}/{}", links[0].split('"').next().unwrap())).await;
    for text in ["shipping_quote", "Fallback: retry", "Attempt 2"] {
        assert!(page.contains(&format!("`{text}`")) && timeline.contains(text), "{text} in {timeline}");
    }
}

#[test]
fn only_an_ellipsis_matches_other_text() {
    assert!(matches("ran in …\n…\ndone", "ran in 2 ms\nfirst\nsecond\ndone"));
    for printed in ["ran in 2 ms\nfailed", "it ran in 2 ms\ndone", "ran in 2 ms\ndone twice"] {
        assert!(!matches("ran in …\ndone", printed), "{printed}");
    }
    assert!(!matches("", "a warning"));
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut events = Parser::new(page);
    while let Some(event) = events.next() {
        let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) = event else { continue };
        let Some(Event::Text(content)) = events.next() else { panic!("an empty code block") };
        if let Some((_, title)) = info.split_once("title=") {
            steps.push(Step::Save { path: title.trim_matches('"').into(), content: content.into_string() });
        } else if &*info == "console" {
            for entry in format!("\n{content}").split("\n$ ").skip(1) {
                let (command, output) = entry.split_once('\n').unwrap_or((entry, ""));
                steps.push(Step::Run { command: command.into(), output: output.into() });
            }
        }
    }
    steps
}

/// A shell that runs `line`, with the binary under test first on its `PATH` and the default embedding model.
fn shell(line: &str, folder: &Path, address: &str) -> Command {
    let binary = binary();
    let path = format!("{}:{}", text(binary.parent().unwrap()), env::var("PATH").unwrap());
    let mut command = isolated(Command::new("sh"));
    command.args(["-c", &format!("exec {line}")]).current_dir(folder).env("PATH", path);
    command.env_remove("SKILLET_MODEL").env("PYTHONUNBUFFERED", "1");
    // The skill's dependencies are then compiled once, and not in every run of the test.
    command.env("CARGO_TARGET_DIR", env::var_os("CARGO_TARGET_DIR").unwrap_or(cache().join("cargo").into()));
    command.env("SKILLET_LISTEN", address).env("SKILLET_SERVER", format!("http://{address}"));
    command
}

/// Whether `printed` is `shown`, with any text in place of each `…`.
fn matches(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once('…') else { return shown == printed };
    let Some(printed) = printed.strip_prefix(start) else { return false };
    (0..=printed.len()).filter_map(|skipped| printed.get(skipped..)).any(|end| matches(rest, end))
}

async fn fetch(url: &str) -> String {
    http_client().get(url).send().await.unwrap().error_for_status().unwrap().text().await.unwrap()
}

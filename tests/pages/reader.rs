//! Follows a page of the docs as a reader would, and checks that each command prints what the page shows.
//!
//! A code block with `title="PATH"` is a file to save. In a `console` block, a line that starts with `$ ` is a
//! command, and the lines after it are its output, in which `…` matches any text. Other blocks are not run.

use std::{env, fs, path::Path, process::Command};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::support::*;

/// The router's address on every page. A test's router listens on a free port instead.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7450";
/// The commands that keep running.
const SERVERS: [&str; 3] = ["skillet dev", "http.server", "shop.py"];

enum Step {
    Save { path: String, content: String },
    Run { command: String, output: String },
}

/// Runs the page's commands in `folder`, and returns the servers that they started.
pub async fn follow(page: &str, folder: &Path, address: &str) -> Vec<Process> {
    let mut folder = folder.to_owned();
    let mut servers = Vec::new();

    for step in steps(page) {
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
        } else if SERVERS.iter().any(|server| command.contains(server)) {
            let server = Process::start(&mut shell(&command, &folder, address));
            let printed = server.wait_for_stdout().await;
            servers.push(server);
            printed
        } else {
            Output::of(&mut shell(&format!("{command} 2>&1"), &folder, address)).stdout
        };
        assert!(matches(shown.trim(), printed.trim()), "`{command}` printed\n{printed}\nand not\n{shown}");
    }
    servers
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

#[test]
fn only_an_ellipsis_matches_other_text() {
    assert!(matches("ran in …\n…\ndone", "ran in 2 ms\nfirst\nsecond\ndone"));
    for printed in ["ran in 2 ms\nfailed", "it ran in 2 ms\ndone", "ran in 2 ms\ndone twice"] {
        assert!(!matches("ran in …\ndone", printed), "{printed}");
    }
    assert!(!matches("", "a warning"));
}

//! Runs `skillet` and other programs, as commands or as servers.

use std::{
    fs,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::{Value, cache, repository, until};

/// Returns a command for the binary under test, isolated from the developer's own settings.
pub fn skillet(arguments: &[&str]) -> Command {
    let mut command = isolated(Command::new(binary()));
    command.args(arguments);
    command
}

/// Returns the path of the binary under test. The tests of the clients and of `deploy/` read the same variable.
pub fn binary() -> PathBuf {
    std::env::var_os("SKILLET_BINARY").unwrap_or(env!("CARGO_BIN_EXE_skillet").into()).into()
}

/// Replaces the developer's own settings with the tests' cache, and turns the embedding model off.
pub fn isolated(mut command: Command) -> Command {
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("SKILLET_")) {
        command.env_remove(name);
    }
    command
        .current_dir(repository())
        .env("SKILLET_CACHE", cache())
        .env("HF_HUB_CACHE", cache())
        .env_remove("HF_HOME")
        .env("SKILLET_MODEL", "none");
    command
}

/// The exit status and output of a command that has ended.
#[derive(Debug)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Checks the exit status, and parses the one JSON document on stdout.
    #[track_caller]
    pub fn json(&self, status: i32) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// A server that a test started. It is killed when dropped, and shows its log if the test failed.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.env("SKILLET_LOG", "error,skillet=debug").stdin(Stdio::null());
        let child = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn();
        let child = child.unwrap_or_else(|error| {
            panic!("this test cannot run without {:?}; use `make test`: {error}", command.get_program())
        });
        Self { child, stdout, stderr }
    }

    /// Waits for the document that a `skillet` server with `--json` prints when it is ready, and returns it.
    pub async fn ready(&self) -> Value {
        let said: Value = until("a server is ready", async || {
            serde_json::from_slice(&fs::read(&self.stdout).unwrap()).ok()
        })
        .await;
        assert_eq!(said["state"], "ready", "{said}");
        said
    }

    /// Waits until the process has printed whole lines on stdout, and returns them.
    pub async fn wait_for_stdout(&self) -> String {
        until("a server prints", async || {
            fs::read_to_string(&self.stdout).ok().filter(|text| text.ends_with('\n'))
        })
        .await
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into()
    }

    /// Counts the lines of the log that contain all of `words`.
    pub fn logged(&self, words: &[&str]) -> usize {
        self.log().lines().filter(|line| words.iter().all(|word| line.contains(word))).count()
    }

    pub async fn wait_for_log(&self, words: &[&str]) {
        until(&format!("the log has {words:?}"), async || (self.logged(words) > 0).then_some(())).await;
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Returns the process's one direct child whose name matches.
    pub fn child(&self, name: &str) -> Option<Pid> {
        let listed = Output::of(Command::new("pgrep").args(["-P", &self.id().to_string(), name]));
        Pid::from_raw(listed.stdout.trim().parse().ok()?)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Kills the process with SIGKILL, and waits for it.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.wait();
    }

    pub fn wait(&mut self) {
        self.child.wait().unwrap();
    }

    pub async fn exit_code(&mut self) -> Option<i32> {
        until("a process exits", async || self.child.try_wait().unwrap()).await.code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!(
                "--- end of the log of process {}\n{}",
                self.id(),
                lines[lines.len().saturating_sub(15)..].join("\n")
            );
        }
    }
}

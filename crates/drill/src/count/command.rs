//! Runs a check's command. The command is never a template: keys reach it only on its standard input.

use std::{path::Path, process::Stdio};

use anyhow::{Context, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::Value;
use skillet_skill::text::decode;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
};

const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// A program and its arguments. A scenario gives them as a list, or as one text for `sh -c`.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct CommandLine {
    program: String,
    arguments: Vec<String>,
}

/// Kills a command with everything that it started, such as the rest of a pipeline, unless the command has exited.
struct ProcessGroup(Option<Pid>);

impl TryFrom<Value> for CommandLine {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let word = |word: Value| match word {
            Value::String(text) => Some(text),
            Value::Number(_) | Value::Bool(_) => Some(word.to_string()),
            _ => None,
        };
        let words = match value {
            Value::String(script) => Some(vec!["sh".into(), "-c".into(), script]),
            Value::Array(words) => words.into_iter().map(word).collect(),
            _ => None,
        };
        let words: Vec<String> = words.unwrap_or_default();
        let (program, arguments) =
            words.split_first().ok_or("write a command as a text for the shell, or as a list of words")?;
        Ok(Self { program: program.clone(), arguments: arguments.into() })
    }
}

impl CommandLine {
    /// Returns what the command printed. Its errors go to the drill's own standard error. Dropping the future kills it.
    pub async fn run(&self, folder: &Path, input: &Value) -> anyhow::Result<String> {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        let spawned = command.process_group(0).kill_on_drop(true).spawn();
        let mut child = spawned.with_context(|| format!("cannot start `{}`", self.program))?;
        let mut group = ProcessGroup(child.id().and_then(|id| Pid::from_raw(id as i32)));
        let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).context("it has no pipes")?;
        let write = async move {
            // A command need not read its input.
            let _ = stdin.write_all(format!("{input}\n").as_bytes()).await;
            drop(stdin);
            std::future::pending().await
        };
        let (mut stdout, mut output) = (stdout.take(MAX_OUTPUT_BYTES + 1), Vec::new());
        let length = tokio::select! {
            read = stdout.read_to_end(&mut output) => read?,
            never = write => never,
        };
        ensure!(length as u64 <= MAX_OUTPUT_BYTES, "it printed over 64 MiB; print only the drill's keys");
        let status = child.wait().await?;
        group.0.take();
        ensure!(status.success(), "it ended with {status}");
        decode(&output).map(Into::into).map_err(|why| anyhow!("its output {why}"))
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    async fn run(command: Value, input: &Value) -> Result<String, String> {
        let ran = CommandLine::try_from(command)?.run(Path::new("/"), input).await;
        ran.map_err(|error| format!("{error:#}"))
    }

    #[tokio::test]
    async fn a_command_gets_any_number_of_keys_as_text_and_need_not_read_them() {
        let keys = json!(vec!["$(exit 1) '; exit 1"; 50_000]);
        assert_eq!(run(json!("cat"), &keys).await, Ok(format!("{keys}\n")));
        assert_eq!(run(json!(["echo", "$HOME", 7]), &keys).await, Ok("$HOME 7\n".into()));
    }

    #[tokio::test]
    async fn a_command_that_fails_or_never_stops_printing_gives_no_output() {
        for (command, words) in [
            (json!("echo []; exit 3"), "exit status: 3"),
            (json!("echo []; kill -9 $$"), "signal: 9"),
            (json!(["./no-such-check"]), "cannot start"),
            (json!(["yes"]), "over 64 MiB"),
            (json!([]), "write a command"),
        ] {
            let error = run(command, &json!({})).await.unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}

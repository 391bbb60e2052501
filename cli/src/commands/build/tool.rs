//! Runs compilers and other external tools.

use std::process::Stdio;

use anyhow::{Context, ensure};
use tokio::process::Command;

/// Runs a tool with its messages on this process's stderr, and returns its stdout.
pub async fn output(command: &mut Command, how_to_install: &str) -> anyhow::Result<String> {
    let tool = command.as_std().get_program().to_string_lossy().into_owned();
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
    let output =
        child.with_context(|| format!("cannot run {tool}; {how_to_install}"))?.wait_with_output().await?;
    ensure!(output.status.success(), "{tool} failed; its messages are above");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

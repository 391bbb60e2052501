//! A program in another language that answers each line on its input with a line of JSON.

use std::process::Stdio;

use anyhow::Context;
use serde::de::DeserializeOwned;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout, Command},
};

pub struct Peer {
    requests: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
    _process: Child,
}

impl Peer {
    pub fn start(mut command: Command) -> anyhow::Result<Self> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (requests, answers) = process.stdin.take().zip(process.stdout.take()).context("no pipes")?;
        Ok(Self { requests, answers: BufReader::new(answers).lines(), _process: process })
    }

    pub async fn ask<T: DeserializeOwned>(&mut self, line: &str) -> anyhow::Result<T> {
        self.requests.write_all(format!("{line}\n").as_bytes()).await?;
        Ok(serde_json::from_str(&self.answers.next_line().await?.context("the peer stopped")?)?)
    }
}

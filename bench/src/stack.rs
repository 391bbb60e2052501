//! Skillet as it is deployed: NATS, a router and workers, with a token and with metrics on.

use std::{fs, path::Path, sync::Arc};

use anyhow::{Context, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use serde_json::{Value, json};
use skillet_client::{Client, ConnectOptions, PackageUpload};
use skillet_drill::{Process, free_ports};
use skillet_proto::v1::{self, invoke_request};
use skillet_skill::Digest;
use tokio::process::Command;

use crate::{
    load::{PAYLOAD_BYTES, SharedTarget, Target, arguments, check},
    nats::{Nats, Storage},
    setup::Setup,
};

pub struct Stack {
    pub router: Process,
    pub workers: Vec<Process>,
    pub api: Api,
    pub url: String,
    pub token: String,
    pub nats: Nats,
}

/// The benchmark never retries, since a retry would hide a failure in a latency.
#[derive(Clone)]
pub struct Api(pub Client);

impl Stack {
    /// Starts NATS and a router, and no worker.
    pub async fn start(setup: &Setup, storage: Storage, model: &str) -> anyhow::Result<Self> {
        let nats = Nats::start(setup, storage).await?;
        let server = format!("127.0.0.1:{}", free_ports(1)?[0]);
        let token = fastrand::u128(..).to_string();
        let hash = Digest::of(token.as_bytes());
        let callers =
            json!({"callers": {"bench": {"roles": ["operator"], "tokens": [format!("sha256:{hash}")]}}});
        fs::write(nats.launcher.folder.join("callers.yaml"), callers.to_string())?;
        let flags = ["--listen", &server, "--callers", "callers.yaml", "--model", model];
        let router = launch(&nats, "router", 0, &flags).await?;
        let url = format!("http://{server}");
        let options = ConnectOptions { server, token: Some(token.clone()), ..Default::default() };
        Ok(Self { router, workers: Vec::new(), api: Api(Client::connect(&options).await?), url, token, nats })
    }

    /// Starts a stack with one worker and the skill `echo`.
    pub async fn serving(setup: &Setup, storage: Storage) -> anyhow::Result<Self> {
        let mut stack = Self::start(setup, storage, "none").await?;
        stack.api.publish(echo("echo"), setup.guest("bench")?).await?;
        stack.add_worker(&[]).await?;
        Ok(stack)
    }

    pub async fn add_worker(&mut self, flags: &[&str]) -> anyhow::Result<()> {
        self.workers.push(launch(&self.nats, "worker", self.workers.len(), flags).await?);
        Ok(())
    }

    /// Does what an author would do with a skill's folder.
    pub async fn build_and_publish(&self, setup: &Setup, folder: &Path) -> anyhow::Result<()> {
        for words in [&["build"][..], &["publish", "--override=all", "--reason=benchmark"]] {
            let mut command = Command::new(&setup.skillet);
            command
                .args(words)
                .arg(folder)
                .env("SKILLET_SERVER", &self.url)
                .env("SKILLET_TOKEN", &self.token);
            let ran = command.kill_on_drop(true).output().await?;
            ensure!(
                ran.status.success(),
                "{} failed: {}",
                words[0],
                String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat())
            );
        }
        Ok(())
    }

    pub fn echo(&self) -> SharedTarget {
        self.api.target("echo", PAYLOAD_BYTES)
    }
}

async fn launch(nats: &Nats, role: &str, number: usize, more: &[&str]) -> anyhow::Result<Process> {
    let flags = [role, "--nats", &nats.url, "--cache", "cache", "--metrics", "127.0.0.1:0"];
    let grouped = (nats.storage == Storage::Fsync).then_some(&"--group-commit");
    let flags = flags.iter().chain(grouped).chain(more).map(ToString::to_string).collect();
    Process::launch(&nats.launcher, format!("{role}-{number}"), &nats.launcher.skillet, flags, " is ready ")
        .await
}

/// Returns the manifest of a skill that returns its arguments. Its input and its output are both validated.
pub fn echo(name: &str) -> Value {
    let schema = json!({
        "type": "object",
        "properties": {"n": {"type": "integer"}, "lines": {"type": "array", "items": {"type": "string"}}},
        "required": ["n", "lines"],
    });
    json!({"name": name, "description": "Returns its arguments.", "input_schema": schema, "output_schema": schema})
}

impl Api {
    /// `component` is empty for a skill that is made of steps.
    pub async fn publish(&self, mut manifest: Value, component: Bytes) -> anyhow::Result<()> {
        manifest["version"] = "1.0.0".into();
        let (overrides, reason) = (vec!["all".into()], "a benchmark".into());
        let options = v1::PublishOptions { overrides, reason, ..Default::default() };
        let files = [("skill.yaml".into(), manifest.to_string().into()), ("skill.wasm".into(), component)];
        let files = files.into_iter().filter(|(_, content): &(String, Bytes)| !content.is_empty());
        self.0.send_once(PackageUpload::new(files, options)).await?;
        Ok(())
    }

    pub async fn invoke(&self, skill: &str, id: String, arguments: String) -> anyhow::Result<v1::Invocation> {
        let request = v1::InvokeRequest {
            target: Some(invoke_request::Target::Skill(skill.into())),
            request_id: id,
            arguments_json: arguments,
            ..Default::default()
        };
        let invocation = self.0.send_once(request).await?;
        ensure!(!invocation.replayed, "a request_id was used twice");
        Ok(invocation)
    }

    pub async fn output(&self, skill: &str, id: String, arguments: String) -> anyhow::Result<String> {
        let call = self.invoke(skill, id, arguments).await?;
        ensure!(call.state() == v1::State::Succeeded, "a call is {:?}: {:?}", call.state(), call.problem);
        Ok(call.output_json)
    }

    pub fn target(&self, skill: &str, bytes: usize) -> SharedTarget {
        Arc::new(Echo { api: self.clone(), skill: skill.into(), bytes })
    }
}

struct Echo {
    api: Api,
    skill: String,
    bytes: usize,
}

#[async_trait]
impl Target for Echo {
    async fn call(&self, number: u64) -> anyhow::Result<()> {
        let sent = arguments(number, self.bytes);
        let output = self.api.output(&self.skill, number.to_string(), sent.clone()).await;
        check(output.context("Skillet failed")?.as_bytes(), &sent)
    }
}

//! Restate, with its log synced, and a handler in Node that returns its arguments.

use std::{
    fs,
    future::poll_fn,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use async_trait::async_trait;
use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use serde_json::json;
use skillet_drill::{Process, free_ports};
use tempfile::TempDir;
use tonic::{
    body::Body,
    codegen::Service,
    transport::{Channel, Endpoint},
};

use crate::{
    load::{PAYLOAD_BYTES, SharedTarget, Target, arguments, check},
    nats::launcher,
    setup::{Setup, own_file},
};

/// Restate's default of 24 partitions is far more than a small machine has cores.
const PARTITIONS: u32 = 4;
const START_TIMEOUT: Duration = Duration::from_secs(60);

struct Restate {
    ingress: Channel,
    _processes: [Process; 2],
    _folder: TempDir,
}

pub async fn start(setup: &Setup) -> anyhow::Result<SharedTarget> {
    let modules = setup.restate.as_ref().context("give --restate")?;
    let (mut launcher, folder) = launcher(setup)?;
    let [node, admin, ingress, handler] = free_ports(4)?[..].try_into()?;
    launcher.configure = |command| _ = command.env("RESTATE_LOGGING", "WARN").env("DO_NOT_TRACK", "1");
    let config = format!(
        r#"default-num-partitions = {PARTITIONS}
disable-telemetry = true
listen-mode = "tcp"
bind-address = "127.0.0.1:{node}"
advertised-address = "http://127.0.0.1:{node}"
admin.bind-address = "127.0.0.1:{admin}"
ingress.bind-address = "127.0.0.1:{ingress}"
log-server.rocksdb-disable-wal-fsync = false
"#
    );
    fs::write(folder.path().join("restate.toml"), config)?;
    let flags = vec!["--no-logo".into(), "--config-file".into(), "restate.toml".into()];
    let server = Process::launch(&launcher, "restate".into(), &server(modules), flags, "").await?;
    let flags =
        [own_file("restate.mjs").display().to_string(), modules.display().to_string(), handler.to_string()];
    let node =
        Process::launch(&launcher, "handler".into(), Path::new("node"), flags.into(), "is ready").await?;

    let connect =
        |port| anyhow::Ok(Endpoint::from_shared(format!("http://127.0.0.1:{port}"))?.connect_lazy());
    let admin = connect(admin)?;
    let deployment = json!({"uri": format!("http://127.0.0.1:{handler}")});
    let restate = Restate { ingress: connect(ingress)?, _processes: [server, node], _folder: folder };
    once_ready(async || post(&admin, "/deployments", None, deployment.to_string()).await.map(drop)).await?;
    once_ready(async || restate.call(0).await).await?;
    Ok(Arc::new(restate))
}

/// Returns the server's binary. The npm package's launcher would run it as a grandchild, which could not be stopped.
fn server(modules: &Path) -> PathBuf {
    let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    modules.join(format!("@restatedev/restate-server-linux-{processor}/bin/restate-server"))
}

async fn once_ready<F: Future<Output = anyhow::Result<()>>>(attempt: impl Fn() -> F) -> anyhow::Result<()> {
    let deadline = Instant::now() + START_TIMEOUT;
    let backoff = ConstantBuilder::new().with_delay(Duration::from_millis(100)).without_max_times();
    attempt.retry(backoff).when(|_| Instant::now() < deadline).await.context("Restate did not get ready")
}

/// Posts over the same HTTP/2 client that Skillet is called with, so that the comparison is fair.
async fn post(channel: &Channel, path: &str, key: Option<u64>, json: String) -> anyhow::Result<Bytes> {
    let request = http::Request::post(path).header("content-type", "application/json");
    let request = key.into_iter().fold(request, |request, key| request.header("idempotency-key", key));
    let mut channel = channel.clone();
    poll_fn(|context| channel.poll_ready(context)).await?;
    let response = channel.call(request.body(Body::new(Full::new(Bytes::from(json))))?).await?;
    let (status, body) = (response.status(), response.into_body().collect().await?.to_bytes());
    ensure!(status.is_success(), "Restate answered {status}: {}", String::from_utf8_lossy(&body));
    Ok(body)
}

#[async_trait]
impl Target for Restate {
    async fn call(&self, number: u64) -> anyhow::Result<()> {
        let sent = arguments(number, PAYLOAD_BYTES);
        check(&post(&self.ingress, "/bench/echo", Some(number), sent.clone()).await?, &sent)
    }
}

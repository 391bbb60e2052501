//! Starts NATS, routers and workers for a test.

use std::{fs, net::TcpListener, process::Command};

use async_nats::jetstream::{self, stream::Info};
use tempfile::TempDir;

use super::{Api, Process, skillet, until};

/// One NATS server or a cluster, on which a test starts routers and workers.
pub struct Stack {
    pub nats: Vec<Process>,
    ports: Vec<u16>,
    pub folder: TempDir,
}

impl Stack {
    pub async fn single() -> Self {
        Self::configured(1, "sync_interval: always", "").await
    }

    pub async fn cluster() -> Self {
        Self::configured(3, "sync_interval: always", "").await
    }

    /// Starts `nodes` servers. `jetstream` goes inside each server's `jetstream` block, and `others` at the top
    /// level.
    pub async fn configured(nodes: usize, jetstream: &str, others: &str) -> Self {
        let mut ports = free_ports(2 * nodes);
        let route_ports = ports.split_off(nodes);
        let mut stack = Self { nats: Vec::new(), ports, folder: TempDir::new().unwrap() };
        let routes: Vec<String> =
            route_ports.iter().map(|port| format!("\"nats://127.0.0.1:{port}\"")).collect();
        for (node, route_port) in route_ports.iter().enumerate() {
            let port = stack.ports[node];
            let mut config = format!(
                "server_name: node{node}\nlisten: \"127.0.0.1:{port}\"\njetstream {{ store_dir: node{node}\n{jetstream}\n}}\n{others}\n"
            );
            if nodes > 1 {
                config += &format!(
                    "cluster {{ name: test, listen: \"127.0.0.1:{route_port}\", routes: [{}] }}\n",
                    routes.join(", ")
                );
            }
            fs::write(stack.folder.path().join(format!("node{node}.conf")), config).unwrap();
            stack.nats.push(stack.launch(node).await);
        }
        stack
    }

    async fn launch(&self, node: usize) -> Process {
        let server = Process::start(
            Command::new("nats-server").args(["-c", &format!("node{node}.conf")]).current_dir(&self.folder),
        );
        server.wait_for_log(&["Server is ready"]).await;
        server
    }

    pub async fn restart_nats(&mut self, node: usize) {
        self.nats[node] = self.launch(node).await;
    }

    pub fn address(&self, node: usize) -> String {
        format!("127.0.0.1:{}", self.ports[node])
    }

    pub fn url(&self) -> String {
        (0..self.ports.len())
            .map(|node| format!("nats://{}", self.address(node)))
            .collect::<Vec<_>>()
            .join(",")
    }

    pub fn command(&self, role: &str, flags: &[&str]) -> Command {
        let mut command = skillet(&[role, "--json"]);
        command.args(flags).env("SKILLET_NATS", self.url()).env("SKILLET_LISTEN", "127.0.0.1:0");
        command
    }

    pub async fn router(&self, flags: &[&str]) -> (Process, Api) {
        Self::serve(&mut self.command("router", flags)).await
    }

    /// Starts a command that serves gRPC.
    pub async fn serve(command: &mut Command) -> (Process, Api) {
        let process = Process::start(command);
        let api = Api::connect(process.ready().await["server"].as_str().unwrap()).await;
        (process, api)
    }

    pub async fn worker(&self, flags: &[&str]) -> Process {
        let worker = Process::start(self.command("worker", flags).env("WORKER_SECRET", "not for guests"));
        worker.ready().await;
        worker
    }

    pub async fn jetstream(&self) -> jetstream::Context {
        jetstream::new(
            until("NATS answers", async || {
                async_nats::connect(self.url().split(',').collect::<Vec<_>>()).await.ok()
            })
            .await,
        )
    }

    pub async fn stream(&self, name: &str) -> Info {
        let jetstream = self.jetstream().await;
        until("a stream answers", async || Some(jetstream.get_stream(name).await.ok()?.cached_info().clone()))
            .await
    }

    pub async fn wait_until_empty(&self, stream: &str) {
        until(&format!("{stream} is empty"), async || {
            (self.stream(stream).await.state.messages == 0).then_some(())
        })
        .await;
    }
}

/// Returns free ports below the kernel's ephemeral range, so that no other socket takes one while its server is
/// down.
pub fn free_ports(count: usize) -> Vec<u16> {
    static TAKEN: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    let next = || {
        (10_000
            + (std::process::id() * 211 + TAKEN.fetch_add(1, std::sync::atomic::Ordering::Relaxed)) % 20_000)
            as u16
    };
    std::iter::repeat_with(next)
        .filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .take(count)
        .collect()
}

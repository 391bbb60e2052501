//! Starts NATS nodes on loopback, and asks them about the state of replication.

use std::{fs, path::Path, time::Duration};

use async_nats::{ConnectOptions, ServerAddr, jetstream};
use itertools::Itertools;
use tokio::time::timeout;

use super::process::{Launcher, Process, free_ports};

/// The two streams that every call needs.
pub(crate) const CALL_STREAMS: [&str; 2] = ["SKILLET_LEDGER", "SKILLET_JOBS"];
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

pub struct NatsNodes {
    pub processes: Vec<Process>,
    /// The client port of each node.
    pub ports: Vec<u16>,
}

impl NatsNodes {
    /// Starts `count` nodes, as a cluster if there are several. `sync_interval` is JetStream's setting of that name.
    pub async fn start(launcher: &Launcher, count: usize, sync_interval: &str) -> anyhow::Result<Self> {
        let mut ports = free_ports(2 * count)?;
        let route_ports = ports.split_off(count);
        let routes: Vec<String> = route_ports.iter().copied().map(url).collect();
        let mut processes = Vec::new();
        for (node, (port, route_port)) in ports.iter().zip(route_ports).enumerate() {
            let name = format!("nats-{node}");
            let mut config = format!("server_name: {name}\nlisten: \"127.0.0.1:{port}\"\n");
            config += &format!("jetstream {{ store_dir: {name}, sync_interval: \"{sync_interval}\" }}\n");
            if count > 1 {
                // With `no_advertise`, clients learn of no address that would bypass a drill's proxies.
                config += &format!(
                    "cluster {{ name: drill, listen: \"127.0.0.1:{route_port}\", no_advertise: true, routes: {routes:?} }}\n"
                );
            }
            fs::write(launcher.folder.join(format!("{name}.conf")), config)?;
            let flags = vec!["--config".into(), format!("{name}.conf")];
            let program = Path::new("nats-server");
            processes.push(Process::launch(launcher, name, program, flags, "Server is ready").await?);
        }
        Ok(Self { processes, ports })
    }
}

/// A connection to NATS that bypasses the proxies, so that it still works while they are cut.
pub(super) struct NatsMonitor(jetstream::Context);

impl NatsMonitor {
    pub async fn connect(ports: &[u16]) -> anyhow::Result<Self> {
        let servers: Vec<ServerAddr> = ports.iter().map(|port| url(*port).parse()).try_collect()?;
        // A paused node still accepts connections, and with the defaults it would take minutes to leave one.
        let options = ConnectOptions::new()
            .ping_interval(Duration::from_secs(1))
            .connection_timeout(Duration::from_secs(2))
            .reconnect_delay_callback(|_| Duration::from_millis(100));
        Ok(Self(jetstream::new(options.connect(servers).await?)))
    }

    /// Returns `None` while NATS does not answer or the stream has no leader.
    pub async fn replication(&self, stream: &str) -> Option<jetstream::stream::ClusterInfo> {
        let stream = timeout(REQUEST_TIMEOUT, self.0.get_stream(stream)).await.ok()?.ok()?;
        stream.cached_info().cluster.clone().filter(|cluster| cluster.leader.is_some())
    }
}

pub(super) fn url(port: u16) -> String {
    format!("nats://127.0.0.1:{port}")
}

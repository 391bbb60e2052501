//! A cluster on loopback: three NATS nodes behind relays, two routers and some workers.

mod nuisances;
mod process;
mod relay;
pub(crate) mod skills;
mod witness;

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
pub(crate) use nuisances::Nuisance;
pub use process::Process;
use relay::Relay;
use rustix::process::Signal;
use skillet_proto::Bearer;
use skillet_skill::Digest;
use skillet_store::Store;
use tokio::process::Command;
use tonic::transport::Endpoint;
use witness::Witness;

use crate::fleet::{Fleet, until};

const NODES: usize = 3;
const ROUTERS: usize = 2;
const SLOTS: usize = 32;
/// Low enough for one machine to offer many times what the workers can serve.
const SLOTS_OF_THE_SLOW_SKILL: usize = 8;
const MOST_QUEUED_FOR_A_WORKER: usize = 50;
const TIMEOUT: Duration = Duration::from_secs(90);

/// How a drill starts its processes.
#[derive(Clone)]
pub struct Launcher {
    pub skillet: PathBuf,
    /// Empty, and for the cluster's data and logs.
    pub folder: PathBuf,
    /// Has a child end with this process.
    pub tie: fn(&mut Command),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Nats,
    Router,
    Worker,
}

pub(crate) struct Cluster {
    /// By role.
    processes: [Vec<Process>; 3],
    pub relays: Vec<Relay>,
    pub witness: Witness,
    /// Past the relays, to ask who leads.
    store: Store,
    /// How many versions have been published since the first.
    pub releases: u32,
}

impl Cluster {
    pub async fn start(
        launcher: &Launcher,
        workers: usize,
        patience: Duration,
    ) -> anyhow::Result<(Self, Fleet)> {
        let ports = free_ports(2 * NODES + ROUTERS)?;
        let (clients, routes, routers) = (&ports[..NODES], &ports[NODES..2 * NODES], &ports[2 * NODES..]);
        let mut nats = Vec::new();
        for node in 0..NODES {
            let name = format!("nats-{node}");
            fs::write(
                launcher.folder.join(format!("{name}.conf")),
                nats_config(&name, clients[node], routes[node], routes),
            )?;
            let flags = vec!["--config".into(), format!("{name}.conf")];
            nats.push(
                Process::launch(launcher, name, Path::new("nats-server"), flags, "Server is ready").await?,
            );
        }
        let options = skillet_store::Options {
            servers: urls(clients.iter().copied()),
            expects_outages: true,
            ..Default::default()
        };
        let store = Store::connect(&options, "skillet drill").await?;
        let relays = futures::future::try_join_all(clients.iter().map(|port| Relay::start(*port))).await?;
        let witness = Witness::start(workers).await?;

        let [own, other] = [(); 2].map(|()| uuid::Uuid::new_v4().to_string());
        let entry = |name, role, token: &str| {
            format!("  {name}: {{roles: [{role}], tokens: ['sha256:{}']}}\n", Digest::of(token.as_bytes()))
        };
        let callers =
            format!("callers:\n{}{}", entry("drill", "operator", &own), entry("stranger", "agent", &other));
        fs::write(launcher.folder.join("callers.yaml"), callers)?;
        fs::write(launcher.folder.join(nuisances::DATABASE_FILE), "")?;
        let servers = urls(relays.iter().map(|relay| relay.port));
        let launch = async |role: &str, number: usize, flags: String| {
            let flags = format!("{role} --nats {servers} --cache cache --allow-faults {flags}");
            let flags = flags.split_whitespace().map(Into::into).collect();
            Process::launch(launcher, format!("{role}-{number}"), &launcher.skillet, flags, " is ready ")
                .await
        };
        let mut processes = [nats, Vec::new(), Vec::new()];
        for (number, port) in routers.iter().enumerate() {
            let flags = format!(
                "--listen 127.0.0.1:{port} --callers callers.yaml --model none --max-queued {} --webhook {}/ticket/new/one --webhook-secret whsec_ZHJpbGw=",
                MOST_QUEUED_FOR_A_WORKER * workers,
                witness.urls[0],
            );
            processes[Role::Router as usize].push(launch("router", number, flags).await?);
        }
        for (number, url) in witness.urls.iter().enumerate() {
            let flags = format!(
                "--concurrency {SLOTS} --allow-http {}={url} --database drill=sqlite:{}?mode=ro",
                skills::ORIGIN,
                nuisances::DATABASE_FILE
            );
            processes[Role::Worker as usize].push(launch("worker", number, flags).await?);
        }

        let connect = |port: &u16, token: &str| {
            anyhow::Ok(
                Bearer::new(token)?
                    .on(Endpoint::from_shared(format!("http://127.0.0.1:{port}"))?.connect_lazy()),
            )
        };
        let connections = routers.iter().map(|port| connect(port, &own)).collect::<Result<_, _>>()?;
        let fleet = Fleet::new(connections, Some(connect(&routers[0], &other)?), patience);
        skills::publish(&fleet, SLOTS_OF_THE_SLOW_SKILL).await?;
        Ok((Self { processes, relays, witness, store, releases: 0 }, fleet))
    }

    pub fn process(&mut self, role: Role, number: usize) -> &mut Process {
        &mut self.processes[role as usize][number]
    }

    pub fn workers(&self) -> usize {
        self.processes[Role::Worker as usize].len()
    }

    pub fn signal_workers(&self, signal: Signal) -> anyhow::Result<()> {
        self.processes[Role::Worker as usize].iter().try_for_each(|worker| worker.signal(signal))
    }

    pub fn slow_calls_per_second(&self) -> f64 {
        (self.workers() * SLOTS_OF_THE_SLOW_SKILL) as f64 / witness::SLOW.as_secs_f64()
    }

    /// The node that leads the ledger, or else the queue.
    pub async fn leader(&self, of_the_ledger: bool) -> anyhow::Result<usize> {
        let found = until(TIMEOUT, async || self.store.replication().await.ok())
            .await
            .context("NATS has no leader")?;
        let name = if of_the_ledger { found.ledger_leader } else { found.jobs_leader };
        self.processes[Role::Nats as usize]
            .iter()
            .position(|node| node.name == name)
            .context("an unknown node leads")
    }

    /// So that the next fault does not meet a cluster that is still one node short.
    pub async fn until_whole(&mut self) -> anyhow::Result<()> {
        self.processes.iter_mut().flatten().try_for_each(Process::check_alive)?;
        let whole = async || self.store.replication().await.ok().filter(|found| found.is_whole);
        until(TIMEOUT, whole).await.map(drop).context("the NATS nodes did not catch up with each other")
    }

    /// As an upgrade would. Returns how many there were.
    pub async fn restart_in_turn(&mut self) -> anyhow::Result<usize> {
        for role in [Role::Nats, Role::Router, Role::Worker] {
            for number in 0..self.processes[role as usize].len() {
                let process = self.process(role, number);
                process.signal(if role == Role::Nats { Signal::INT } else { Signal::TERM })?;
                ensure!(process.exit().await, "{} did not stop cleanly when asked to", process.name);
                process.start().await?;
                self.until_whole().await?;
            }
        }
        Ok(self.processes.iter().map(Vec::len).sum())
    }

    /// Of the first router and worker. Empty where the system does not tell.
    pub fn resident_bytes(&self) -> Vec<(String, u64)> {
        let firsts = [Role::Router, Role::Worker].map(|role| &self.processes[role as usize][0]);
        firsts.iter().filter_map(|process| Some((process.name.clone(), process.resident_bytes()?))).collect()
    }

    /// Of every router and worker, without its child processes. Empty where the system does not tell.
    pub fn peak_resident_bytes(&self) -> Vec<(String, u64)> {
        let all = [Role::Router, Role::Worker].into_iter().flat_map(|role| &self.processes[role as usize]);
        all.filter_map(|process| Some((process.name.clone(), process.peak_resident_bytes()?))).collect()
    }

    /// Returns once nothing writes to the folder any more.
    pub async fn stop(self) {
        for mut process in self.processes.into_iter().flatten() {
            let _ = process.signal(Signal::KILL);
            process.exit().await;
        }
    }
}

/// With `no_advertise`, clients learn of no way around the relays.
fn nats_config(name: &str, port: u16, route: u16, routes: &[u16]) -> String {
    format!(
        r#"server_name: {name}
listen: "127.0.0.1:{port}"
jetstream {{ store_dir: {name}, sync_interval: always }}
cluster {{ name: drill, listen: "127.0.0.1:{route}", no_advertise: true, routes: {:?} }}
"#,
        routes.iter().map(|port| urls([*port])).collect::<Vec<_>>()
    )
}

fn urls(ports: impl IntoIterator<Item = u16>) -> String {
    ports.into_iter().map(|port| format!("nats://127.0.0.1:{port}")).collect::<Vec<_>>().join(",")
}

/// From below the range that the kernel hands out, so that no other socket takes one while its process is down.
pub fn free_ports(count: usize) -> anyhow::Result<Vec<u16>> {
    let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
    let ports: Vec<u16> = (fastrand::u16(30_000..32_500)..32_768).filter(is_free).take(count).collect();
    ensure!(ports.len() == count, "too few ports are free from 30000 to 32767");
    Ok(ports)
}

//! The drill's own cluster on loopback: three NATS nodes behind proxies, two routers and some workers.

mod abuse;
mod busy;
mod nats;
mod process;
mod proxy;
pub(crate) mod skills;
mod upstream;
mod user_skills;

use std::{fs, time::Duration};

pub(crate) use abuse::Abuse;
use anyhow::{Context, ensure};
use futures::future::try_join_all;
use itertools::Itertools;
pub(crate) use nats::CALL_STREAMS;
use nats::NatsMonitor;
pub use nats::NatsNodes;
pub use process::{Launcher, Process, free_ports};
use proxy::Proxy;
use rustix::process::Signal;
use skillet_client::{Client, ConnectOptions};
use skillet_skill::Digest;
use tokio::time::sleep;
use upstream::Upstream;
pub use user_skills::UserSkills;
use uuid::Uuid;

use crate::{
    deployment::{Deployment, poll},
    scenario::ClusterSpec,
};

const NATS_NODES: usize = 3;
const ROUTERS: usize = 2;
const WORKER_CONCURRENCY: usize = 32;
/// Low, so that one machine can offer many times the load that the workers can serve.
const SLOW_SKILL_CONCURRENCY: usize = 8;
const MAX_QUEUED_PER_WORKER: usize = 50;
/// Above the highest `load.concurrency`, so that the cluster refuses none of a user's calls.
const MAX_QUEUED_FOR_A_USER: usize = 10_000;
const ELECTION_TIMEOUT: Duration = Duration::from_secs(90);
/// How often the workers are asked whether they are running a call. Many calls take only a few milliseconds.
const BUSY_POLL: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Nats,
    Router,
    Worker,
}

pub(crate) struct Cluster {
    /// The processes of each `Role`.
    processes: [Vec<Process>; 3],
    pub proxies: Vec<Proxy>,
    pub upstream: Upstream,
    monitor: NatsMonitor,
    /// How many versions of the released skill have been published since its first.
    pub releases: u32,
    /// Whether the cluster runs the drill's skills, which call `upstream`, or else a user's.
    pub has_its_own_skills: bool,
    /// The metrics port of each worker that runs a user's skills.
    metrics_ports: Vec<u16>,
}

impl Cluster {
    pub async fn start(
        launcher: &Launcher,
        spec: &ClusterSpec,
        user_skills: Option<&UserSkills>,
        timeout: Duration,
    ) -> anyhow::Result<(Self, Deployment)> {
        let workers = spec.workers;
        let nats = NatsNodes::start(launcher, NATS_NODES, "always").await?;
        let monitor = NatsMonitor::connect(&nats.ports).await?;
        let proxies = try_join_all(nats.ports.iter().map(|port| Proxy::start(*port))).await?;
        let upstream = Upstream::start(workers).await?;

        let [own_token, other_token] = [(); 2].map(|()| Uuid::new_v4().to_string());
        let entry = |name, role, token: &str| {
            format!("  {name}: {{roles: [{role}], tokens: ['sha256:{}']}}\n", Digest::of(token.as_bytes()))
        };
        let callers = [entry("drill", "operator", &own_token), entry("stranger", "agent", &other_token)];
        fs::write(launcher.folder.join("callers.yaml"), format!("callers:\n{}", callers.concat()))?;
        fs::write(launcher.folder.join(abuse::DATABASE_FILE), "")?;
        let servers = proxies.iter().map(|proxy| nats::url(proxy.port)).join(",");
        let cache = std::path::absolute(launcher.folder.join("cache"))?;
        let prepare = |role: &str, number: usize, flags: String| {
            let flags = format!("{role} --nats {servers} --allow-faults {flags}");
            let flags = flags.split_whitespace().map(Into::into).collect();
            let mut process =
                Process::new(launcher, format!("{role}-{number}"), &launcher.skillet, flags, " is ready ");
            process.command.env("SKILLET_CACHE", &cache);
            process
        };
        let mut processes = [nats.processes, Vec::new(), Vec::new()];
        let mut addresses = Vec::new();
        for number in 0..ROUTERS {
            let address = format!("127.0.0.1:{}", free_ports(1)?[0]);
            let flags = format!(
                "--listen {address} --callers callers.yaml --model none --max-queued {} --webhook {}/ticket/new/one --webhook-secret whsec_ZHJpbGw=",
                if user_skills.is_some() { MAX_QUEUED_FOR_A_USER } else { MAX_QUEUED_PER_WORKER * workers },
                upstream.urls[0],
            );
            let mut router = prepare("router", number, flags);
            router.start().await?;
            processes[Role::Router as usize].push(router);
            addresses.push(address);
        }
        let mut metrics_ports = Vec::new();
        let pools = user_skills.map_or_else(|| vec!["default".into()], UserSkills::pools);
        for (number, (pool, url)) in pools.iter().cartesian_product(&upstream.urls).enumerate() {
            let flags = format!("--concurrency {WORKER_CONCURRENCY} --pool {pool}");
            let mut worker = prepare("worker", number, flags);
            if let Some(UserSkills { variables, .. }) = user_skills {
                let port = free_ports(1)?[0];
                metrics_ports.push(port);
                worker.command.args(["--metrics", &format!("127.0.0.1:{port}")]);
                // The paths in a user's grants are relative to the user's folder, and their APIs may need a proxy.
                worker.command.envs(variables.iter().cloned()).current_dir(std::env::current_dir()?);
                worker.command.env(
                    "NO_PROXY",
                    std::env::var("NO_PROXY").or(std::env::var("no_proxy")).unwrap_or_default(),
                );
            } else {
                worker.command.args(["--allow-http", &format!("{}={url}", skills::ORIGIN)]);
                worker
                    .command
                    .args(["--database", &format!("drill=sqlite:{}?mode=ro", abuse::DATABASE_FILE)]);
            }
            worker.start().await?;
            processes[Role::Worker as usize].push(worker);
        }

        let connect = |address: &str, token: &str| {
            let token = Some(token.into());
            Client::lazy(&ConnectOptions { server: address.into(), token, ..Default::default() })
        };
        let routers = addresses.iter().map(|address| connect(address, &own_token)).try_collect()?;
        let deployment = Deployment::new(routers, Some(connect(&addresses[0], &other_token)?), timeout);
        match user_skills {
            Some(skills) => skills.install(&deployment, &spec.settings).await?,
            None => skills::publish_all(&deployment, SLOW_SKILL_CONCURRENCY).await?,
        }
        let has_its_own_skills = user_skills.is_none();
        Ok((
            Self { processes, proxies, upstream, monitor, releases: 0, has_its_own_skills, metrics_ports },
            deployment,
        ))
    }

    /// Waits until a worker with a number from `first` is running a call, and returns that number.
    pub async fn busy_worker(&self, first: usize, random: &mut fastrand::Rng) -> usize {
        loop {
            let number = random.usize(first..self.metrics_ports.len());
            if busy::is_busy(self.metrics_ports[number]).await {
                return number;
            }
            sleep(BUSY_POLL).await;
        }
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

    /// Returns how many calls of the slow skill the workers can serve in a second.
    pub fn slow_calls_per_second(&self) -> f64 {
        (self.workers() * SLOW_SKILL_CONCURRENCY) as f64 / upstream::SLOW_DELAY.as_secs_f64()
    }

    /// Returns the number of the NATS node that leads `stream`.
    pub async fn leader(&self, stream: &str) -> anyhow::Result<usize> {
        let leader = poll(ELECTION_TIMEOUT, async || self.monitor.replication(stream).await?.leader).await;
        let leader = leader.context("NATS has no leader")?;
        let nodes = &self.processes[Role::Nats as usize];
        nodes.iter().position(|node| node.name == leader).context("an unknown node leads")
    }

    /// Waits until NATS has fully recovered, so that the next fault does not hit a cluster that is one node short.
    pub async fn wait_until_healthy(&mut self) -> anyhow::Result<()> {
        self.processes.iter_mut().flatten().try_for_each(Process::check_alive)?;
        let all_caught_up = async || {
            for stream in CALL_STREAMS {
                let replicas = self.monitor.replication(stream).await?.replicas;
                replicas.iter().all(|peer| peer.current && !peer.offline).then_some(())?;
            }
            Some(())
        };
        poll(ELECTION_TIMEOUT, all_caught_up).await.context("the NATS nodes did not catch up with each other")
    }

    /// Restarts every process, one at a time, as an upgrade would. Returns how many there were.
    pub async fn rolling_restart(&mut self) -> anyhow::Result<usize> {
        for role in [Role::Nats, Role::Router, Role::Worker] {
            for number in 0..self.processes[role as usize].len() {
                let process = self.process(role, number);
                process.signal(if role == Role::Nats { Signal::INT } else { Signal::TERM })?;
                ensure!(process.wait_for_exit().await, "{} did not stop cleanly when asked to", process.name);
                process.start().await?;
                self.wait_until_healthy().await?;
            }
        }
        Ok(self.processes.iter().map(Vec::len).sum())
    }

    /// Returns the resident memory of the first router and the first worker, or nothing on a system without `/proc`.
    pub fn resident_bytes(&self) -> Vec<(String, u64)> {
        let firsts = [Role::Router, Role::Worker].map(|role| &self.processes[role as usize][0]);
        firsts.iter().filter_map(|process| Some((process.name.clone(), process.resident_bytes()?))).collect()
    }

    /// Returns the peak resident memory of every router and worker, without their child processes.
    pub fn peak_resident_bytes(&self) -> Vec<(String, u64)> {
        let all = [Role::Router, Role::Worker].into_iter().flat_map(|role| &self.processes[role as usize]);
        all.filter_map(|process| Some((process.name.clone(), process.peak_resident_bytes()?))).collect()
    }

    /// Kills every process, and returns once none can write to the cluster's folder.
    pub async fn stop(self) {
        for mut process in self.processes.into_iter().flatten() {
            let _ = process.signal(Signal::KILL);
            process.wait_for_exit().await;
        }
    }
}

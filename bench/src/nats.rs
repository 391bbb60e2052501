//! NATS on loopback, in a folder that goes with it.

use std::{fs, path::Path, time::Duration};

use anyhow::Context;
use async_nats::jetstream;
use futures::TryStreamExt;
use skillet_drill::{Launcher, Process, free_ports};
use tempfile::TempDir;

use crate::Setup;

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    NoFsync,
    Fsync,
    /// Three nodes, with fsync.
    Cluster,
}

pub struct Nats {
    pub nodes: Vec<Process>,
    pub url: String,
    pub storage: Storage,
    pub launcher: Launcher,
    _folder: TempDir,
}

pub fn launcher(setup: &Setup) -> anyhow::Result<(Launcher, TempDir)> {
    let folder = tempfile::tempdir_in(&setup.scratch)?;
    Ok((Launcher { skillet: setup.skillet.clone(), folder: folder.path().into(), tie: |_| {} }, folder))
}

impl Nats {
    pub async fn start(setup: &Setup, storage: Storage) -> anyhow::Result<Self> {
        let ((launcher, folder), ports) = (launcher(setup)?, free_ports(6)?);
        let (clients, routes) = ports.split_at(3);
        let url = |port: &u16| format!("nats://127.0.0.1:{port}");
        let mut nodes = Vec::new();
        for node in 0..if storage == Storage::Cluster { 3 } else { 1 } {
            let (name, sync) =
                (format!("nats-{node}"), if storage == Storage::NoFsync { "2m" } else { "always" });
            let mut config = format!("server_name: {name}\nlisten: \"127.0.0.1:{}\"\n", clients[node]);
            config += &format!("jetstream {{ store_dir: {name}, sync_interval: \"{sync}\" }}\n");
            if storage == Storage::Cluster {
                let (own, all) = (routes[node], routes.iter().map(url).collect::<Vec<_>>());
                config +=
                    &format!("cluster {{ name: bench, listen: \"127.0.0.1:{own}\", routes: {all:?} }}\n");
            }
            fs::write(folder.path().join(format!("{name}.conf")), config)?;
            let flags = vec!["--config".into(), format!("{name}.conf")];
            nodes.push(
                Process::launch(&launcher, name, Path::new("nats-server"), flags, "Server is ready").await?,
            );
        }
        Ok(Self { nodes, url: url(&clients[0]), storage, launcher, _folder: folder })
    }

    /// How many messages all streams have ever stored.
    pub async fn writes(&self) -> anyhow::Result<u64> {
        let streams = jetstream::new(async_nats::connect(&self.url).await?).streams();
        Ok(streams.try_fold(0, async |sum, stream| Ok(sum + stream.state.last_sequence)).await?)
    }
}

/// Of these processes together, in user and kernel mode.
pub fn processor_time(ids: impl IntoIterator<Item = Option<u32>>) -> anyhow::Result<Duration> {
    const TICK: Duration = Duration::from_millis(10);
    let mut ticks = 0;
    for id in ids {
        let stat = fs::read_to_string(format!("/proc/{}/stat", id.context("a process has ended")?))?;
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        ticks += fields.skip(11).take(2).map(str::parse::<u32>).sum::<Result<u32, _>>()?;
    }
    Ok(TICK * ticks)
}

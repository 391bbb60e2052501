//! NATS on loopback, with its data in a temporary folder.

use std::{fs, time::Duration};

use anyhow::Context;
use async_nats::jetstream;
use futures::TryStreamExt;
use skillet_drill::{Launcher, NatsNodes, Process};
use tempfile::TempDir;

use crate::setup::Setup;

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
    Ok((Launcher { skillet: setup.skillet.clone(), folder: folder.path().into(), configure: |_| {} }, folder))
}

impl Nats {
    pub async fn start(setup: &Setup, storage: Storage) -> anyhow::Result<Self> {
        let (launcher, folder) = launcher(setup)?;
        let count = if storage == Storage::Cluster { 3 } else { 1 };
        let sync_interval = if storage == Storage::NoFsync { "2m" } else { "always" };
        let NatsNodes { processes, ports } = NatsNodes::start(&launcher, count, sync_interval).await?;
        let url = format!("nats://127.0.0.1:{}", ports[0]);
        Ok(Self { nodes: processes, url, storage, launcher, _folder: folder })
    }

    /// Returns how many messages all streams have ever stored.
    pub async fn writes(&self) -> anyhow::Result<u64> {
        let streams = jetstream::new(async_nats::connect(&self.url).await?).streams();
        Ok(streams.try_fold(0, async |sum, stream| Ok(sum + stream.state.last_sequence)).await?)
    }
}

/// Returns the CPU time that these processes have used together, in user and kernel mode.
pub fn cpu_time(ids: impl IntoIterator<Item = Option<u32>>) -> anyhow::Result<Duration> {
    const TICK: Duration = Duration::from_millis(10);
    let mut ticks = 0;
    for id in ids {
        let stat = fs::read_to_string(format!("/proc/{}/stat", id.context("a process has ended")?))?;
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        ticks += fields.skip(11).take(2).map(str::parse::<u32>).sum::<Result<u32, _>>()?;
    }
    Ok(TICK * ticks)
}

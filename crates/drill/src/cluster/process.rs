//! One process of the cluster, which can be started again as it was.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    process::{Child, Command},
    time::{Instant, sleep, timeout},
};

use super::{Launcher, TIMEOUT};

pub struct Process {
    pub name: String,
    command: Command,
    log: PathBuf,
    /// What it says when it is ready.
    greeting: &'static str,
    child: Option<Child>,
}

impl Process {
    pub async fn launch(
        launcher: &Launcher,
        name: String,
        program: &Path,
        flags: Vec<String>,
        greeting: &'static str,
    ) -> anyhow::Result<Self> {
        let mut command = Command::new(program);
        // Settings that are meant for a real deployment must not lead these processes to it.
        let is_a_setting =
            |name: &str| name.starts_with("OTEL_") || (name.starts_with("SKILLET_") && name != "SKILLET_LOG");
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_a_setting(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command.args(flags).env("NO_PROXY", "*").current_dir(&launcher.folder).stdin(Stdio::null());
        // Its own group keeps Ctrl-C from it, so that the drill can still read its calls back.
        (launcher.tie)(command.process_group(0).kill_on_drop(true));
        let mut process =
            Self { log: launcher.folder.join(format!("{name}.log")), name, command, greeting, child: None };
        process.start().await.map(|()| process)
    }

    pub async fn start(&mut self) -> anyhow::Result<()> {
        let log = File::options().create(true).append(true).open(&self.log)?;
        let (earlier, give_up) = (log.metadata()?.len() as usize, Instant::now() + TIMEOUT);
        let child = self.command.stdout(log.try_clone()?).stderr(log).spawn();
        let program = self.command.as_std().get_program().display();
        self.child = Some(
            child.with_context(|| format!("cannot start {program}; a cluster needs nats-server on PATH"))?,
        );
        while !String::from_utf8_lossy(&fs::read(&self.log)?[earlier..]).contains(self.greeting) {
            self.check_alive()?;
            ensure!(Instant::now() < give_up, "{} did not get ready", self.name);
            sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }

    pub fn check_alive(&mut self) -> anyhow::Result<()> {
        let Some(status) = self.child.as_mut().map(Child::try_wait).transpose()?.flatten() else {
            return Ok(());
        };
        let said = String::from_utf8_lossy(&fs::read(&self.log)?).into_owned();
        bail!(
            "{} ended by itself, with {status}. It said: {}",
            self.name,
            said.lines().last().unwrap_or("nothing")
        )
    }

    pub fn signal(&self, signal: Signal) -> anyhow::Result<()> {
        let pid = self.id().and_then(|id| Pid::from_raw(id as i32));
        Ok(kill_process(pid.with_context(|| format!("{} is not running", self.name))?, signal)?)
    }

    /// Waits for its end, and says whether that was a success.
    pub async fn exit(&mut self) -> bool {
        let Some(mut child) = self.child.take() else { return false };
        matches!(timeout(TIMEOUT, child.wait()).await, Ok(Ok(status)) if status.success())
    }

    pub fn id(&self) -> Option<u32> {
        self.child.as_ref()?.id()
    }

    pub fn resident_bytes(&self) -> Option<u64> {
        self.memory("VmRSS:")
    }

    pub fn peak_resident_bytes(&self) -> Option<u64> {
        self.memory("VmHWM:")
    }

    fn memory(&self, field: &str) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id()?)).ok()?;
        let kilobytes =
            status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?;
        Some(kilobytes.parse::<u64>().ok()? * 1024)
    }
}

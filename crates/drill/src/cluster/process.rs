//! The child processes of a drill or a benchmark, each of which can be signalled and started again.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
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

/// How long a process may take to start or to exit.
const TIMEOUT: Duration = Duration::from_secs(90);

/// How child processes are started.
#[derive(Clone)]
pub struct Launcher {
    /// The `skillet` binary.
    pub skillet: PathBuf,
    /// An empty folder for the processes' data and logs.
    pub folder: PathBuf,
    /// Adjusts each command before it runs, for example so that the child dies with this process.
    pub configure: fn(&mut Command),
}

pub struct Process {
    pub name: String,
    pub(super) command: Command,
    log: PathBuf,
    /// The text that the process logs when it is ready.
    ready_message: &'static str,
    child: Option<Child>,
}

impl Process {
    pub async fn launch(
        launcher: &Launcher,
        name: String,
        program: &Path,
        flags: Vec<String>,
        ready_message: &'static str,
    ) -> anyhow::Result<Self> {
        let mut process = Self::new(launcher, name, program, flags, ready_message);
        process.start().await.map(|()| process)
    }

    /// Prepares a process, which [`Self::start`] starts.
    pub(super) fn new(
        launcher: &Launcher,
        name: String,
        program: &Path,
        flags: Vec<String>,
        ready_message: &'static str,
    ) -> Self {
        let mut command = Command::new(program);
        // Inherited settings could point these processes at a real deployment.
        let is_a_setting =
            |name: &str| name.starts_with("OTEL_") || (name.starts_with("SKILLET_") && name != "SKILLET_LOG");
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_a_setting(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command.args(flags).env("NO_PROXY", "*").current_dir(&launcher.folder).stdin(Stdio::null());
        // In a process group of its own the child gets no Ctrl-C, so the drill can still read its calls back.
        (launcher.configure)(command.process_group(0).kill_on_drop(true));
        let log = launcher.folder.join(format!("{name}.log"));
        Self { name, command, log, ready_message, child: None }
    }

    pub async fn start(&mut self) -> anyhow::Result<()> {
        let log = File::options().create(true).append(true).open(&self.log)?;
        let earlier = log.metadata()?.len() as usize;
        let deadline = Instant::now() + TIMEOUT;
        let child = self.command.stdout(log.try_clone()?).stderr(log).spawn();
        let program = self.command.as_std().get_program().display();
        let failure = || format!("cannot start {program}; a cluster needs nats-server on PATH");
        self.child = Some(child.with_context(failure)?);
        while !String::from_utf8_lossy(&fs::read(&self.log)?[earlier..]).contains(self.ready_message) {
            self.check_alive()?;
            ensure!(Instant::now() < deadline, "{} did not get ready", self.name);
            sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }

    pub fn check_alive(&mut self) -> anyhow::Result<()> {
        let Some(child) = &mut self.child else { return Ok(()) };
        let Some(status) = child.try_wait()? else { return Ok(()) };
        let log = String::from_utf8_lossy(&fs::read(&self.log)?).into_owned();
        let last_line = log.lines().last().unwrap_or("nothing");
        bail!("{} ended by itself, with {status}. It said: {last_line}", self.name)
    }

    pub fn signal(&self, signal: Signal) -> anyhow::Result<()> {
        let pid = self.id().and_then(|id| Pid::from_raw(id as i32));
        Ok(kill_process(pid.with_context(|| format!("{} is not running", self.name))?, signal)?)
    }

    /// Returns whether the process exited with success.
    pub async fn wait_for_exit(&mut self) -> bool {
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

/// Returns free ports from below the kernel's ephemeral range, so that no other socket takes one while its process is down.
pub fn free_ports(count: usize) -> anyhow::Result<Vec<u16>> {
    let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
    let ports: Vec<u16> = (fastrand::u16(30_000..32_500)..32_768).filter(is_free).take(count).collect();
    ensure!(ports.len() == count, "too few ports are free from 30000 to 32767");
    Ok(ports)
}

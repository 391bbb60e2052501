//! The `nats-server` that `dev` runs.

use std::{
    fs,
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, bail};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    process::{Child, Command},
    time::{sleep, timeout},
};

use super::private;

/// `sync_interval` is set because by default NATS can take two minutes to fsync a write that it has acknowledged.
const CONFIG: &str =
    "# Written by `skillet dev` at each start.\njetstream { store_dir: \"nats\", sync_interval: always }\n";
/// The file in the data folder that holds NATS's token, which an additional worker needs.
pub const TOKEN_FILE: &str = "nats.token";
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

pub struct NatsServer {
    data: PathBuf,
    address: SocketAddr,
    token: String,
    child: Child,
}

impl NatsServer {
    /// Call this and `supervise` on the main thread: the child dies with the thread that starts it.
    pub async fn start(data: &Path) -> anyhow::Result<Self> {
        // Every local user can reach a loopback port, so NATS needs authentication. A token is used because a NATS
        // account would store its streams in another folder.
        let (token, _) = skillet_router::new_token()?;
        let config = format!("{CONFIG}authorization {{ token: \"{token}\" }}\n");
        private::new_file(&data.join("nats.conf"))?.write_all(config.as_bytes())?;
        private::new_file(&data.join(TOKEN_FILE))?.write_all(token.as_bytes())?;
        private::own_folder(&data.join("nats"))?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        Ok(Self { child: launch(data, address).await?, data: data.into(), address, token })
    }

    pub fn options(&self) -> skillet_store::Options {
        skillet_store::Options {
            servers: format!("nats://{}", self.address),
            credentials: skillet_store::Credentials { token: Some(self.token.clone()), ..Default::default() },
            group_commit: true,
            ..Default::default()
        }
    }

    /// Starts the server again whenever it dies. Returns only when it cannot.
    pub async fn supervise(&mut self) -> anyhow::Error {
        loop {
            let _ = self.child.wait().await;
            tracing::warn!("nats-server died; starting it again");
            sleep(Duration::from_millis(200)).await;
            match launch(&self.data, self.address).await {
                Ok(child) => self.child = child,
                Err(error) => return error,
            }
        }
    }

    pub async fn stop(mut self) {
        if let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process(pid, Signal::INT);
        }
        if timeout(STOP_TIMEOUT, self.child.wait()).await.is_err() {
            let _ = self.child.kill().await;
        }
    }
}

async fn launch(data: &Path, address: SocketAddr) -> anyhow::Result<Child> {
    let log = data.join("nats.log");
    let mut command = Command::new("nats-server");
    let (host, port) = (address.ip().to_string(), address.port().to_string());
    command.current_dir(data).args(["--config", "nats.conf", "--addr", &host, "--port", &port]);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(private::new_file(&log)?);
    // In a process group of its own nats-server gets no Ctrl-C, so the worker can still drain.
    command.process_group(0).kill_on_drop(true);
    die_with_parent(&mut command);
    let mut child = match command.spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => bail!(
            "nats-server is not on PATH. Install 2.12.1 or later, from nats.io or with `brew install nats-server`"
        ),
        spawned => spawned.context("cannot start nats-server")?,
    };
    loop {
        let exited = child.try_wait()?.is_some();
        let logged = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        if exited {
            let last_line = logged.lines().rfind(|line| !line.is_empty()).unwrap_or("nothing");
            bail!("nats-server stopped at once; it must be 2.11.10, 2.12.1 or later. It said: {last_line}");
        }
        if logged.contains("Server is ready") {
            return Ok(child);
        }
        sleep(Duration::from_millis(20)).await;
    }
}

/// Has the kernel kill the child when this process dies, even by `kill -9`.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(super) fn die_with_parent(command: &mut Command) {
    // SAFETY: between fork and exec this makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

#[cfg(not(target_os = "linux"))]
pub(super) fn die_with_parent(_: &mut Command) {}

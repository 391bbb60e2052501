//! Starts and stops a stdio server, and reads what it prints.

use std::{io, process::Stdio, sync::Arc, time::Duration};

use rmcp::model::ServerJsonRpcMessage;
use rustix::process::{Pid, Signal, kill_process_group};
use skillet_egress::offload;
use skillet_skill::text::size;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStderr, ChildStdout, Command},
    sync::{Mutex, mpsc},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    stdio::{Input, Pipes},
    supervisor::SUPERVISOR_ARGUMENT,
};
use crate::{
    inbox::{Inbox, MESSAGE_BYTES},
    server::Program,
};

/// The only variables that a server inherits. The worker's others include its secrets.
const INHERITED: [&str; 10] =
    ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];
const PIPE_BYTES: usize = 64 << 10;
const STDERR_BYTES: usize = 8 << 10;
const QUOTED_STDERR_BYTES: usize = 800;
/// The supervisor needs about a second. Only one that has itself been stopped should meet this, even on a busy machine.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

/// A server's supervisor. Dropping this closes the supervisor's stdout, at which it kills the server.
pub(crate) struct Process {
    supervisor: Child,
    input: Input,
    reader: AbortOnDropHandle<()>,
}

impl Process {
    pub fn start(program: &Program, inbox: Arc<Inbox>) -> io::Result<(Self, Pipes)> {
        // On Linux, this path still means the running binary after an upgrade has replaced the file.
        let own = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut command = Command::new(own);
        command.arg0("skillet").arg(SUPERVISOR_ARGUMENT).arg(&program.command).args(&program.args);
        let inherited = INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(inherited).envs(program.env.iter().cloned());
        if let Some(folder) = &program.cwd {
            command.current_dir(folder);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // In its own process group, the server survives the Ctrl-C that starts a graceful shutdown.
        let mut supervisor = command.process_group(0).spawn()?;
        let outputs = supervisor.stdout.take().zip(supervisor.stderr.take());
        let (stdout, stderr) = outputs.ok_or(io::ErrorKind::BrokenPipe)?;
        let input = Arc::new(Mutex::new(supervisor.stdin.take()));
        let (sender, messages) = mpsc::channel(16);
        let reader = AbortOnDropHandle::new(tokio::spawn(read(stdout, stderr, inbox.clone(), sender)));
        Ok((Self { supervisor, input: input.clone(), reader }, Pipes { input, messages, inbox }))
    }

    /// Returns once the server and everything that it started have ended.
    pub async fn stop(mut self, gracefully: bool) {
        let group = self.supervisor.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        if gracefully && self.input.try_lock().is_ok_and(|mut stdin| stdin.take().is_some()) {
            let _ = timeout(EXIT_TIMEOUT, self.supervisor.wait()).await;
        }
        self.reader.abort();
        let _ = timeout(EXIT_TIMEOUT, self.supervisor.wait()).await;
        // This matters only if something has killed or stopped the supervisor itself.
        if let Some(group) = group {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

/// The SDK's channel closes only after the inbox knows why the connection ended.
async fn read(
    stdout: ChildStdout,
    stderr: ChildStderr,
    inbox: Arc<Inbox>,
    messages: mpsc::Sender<ServerJsonRpcMessage>,
) {
    let ((), last_words) = tokio::select! {
        both = async { tokio::join!(read_messages(stdout, &inbox, &messages), read_errors(stderr, &inbox)) } => both,
        _ = inbox.broken.wait() => return,
    };
    inbox.end(inbox.server.redactor.quoting(inbox.server.unavailable("has exited"), &last_words));
}

async fn read_messages(stdout: ChildStdout, inbox: &Inbox, messages: &mpsc::Sender<ServerJsonRpcMessage>) {
    let mut stdout = BufReader::with_capacity(PIPE_BYTES, stdout);
    loop {
        let mut line = Vec::new();
        match (&mut stdout).take(MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await {
            Ok(0) | Err(_) => return,
            Ok(MESSAGE_BYTES) => {
                let what = format!("sent a line of over {}, and was stopped", size(MESSAGE_BYTES as u64));
                return inbox.end(inbox.server.unavailable(&what));
            }
            Ok(_) => {}
        }
        let text = offload(line.len(), || String::from_utf8(line).unwrap_or_else(repair)).await;
        if let Some(message) = inbox.receive(text).await.and_then(|text| serde_json::from_str(&text).ok()) {
            let _ = messages.send(message).await;
        }
    }
}

fn repair(invalid: std::string::FromUtf8Error) -> String {
    String::from_utf8_lossy(invalid.as_bytes()).into()
}

/// Returns the end of stderr, redacted.
async fn read_errors(mut stderr: ChildStderr, inbox: &Inbox) -> String {
    let mut chunk = vec![0; PIPE_BYTES];
    let mut kept = Vec::new();
    while let Ok(count @ 1..) = stderr.read(&mut chunk).await {
        inbox.charge(count);
        kept.extend_from_slice(&chunk[..count]);
        kept.drain(..kept.len().saturating_sub(STDERR_BYTES));
    }
    let redactor = &inbox.server.redactor;
    let whole = if kept.len() < STDERR_BYTES { &kept } else { redactor.around_gap(b"", &kept).1 };
    let text = redactor.text(&String::from_utf8_lossy(whole));
    match text.floor_char_boundary(text.len().saturating_sub(QUOTED_STDERR_BYTES)) {
        0 => text,
        start => format!("…{}", &text[start..]),
    }
}

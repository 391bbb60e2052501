//! The parent's handle on one child process, and the messages that it exchanges. Dropping the handle kills the child.

use std::{io, os::unix::process::ExitStatusExt, process::Stdio};

use bytes::BufMut;
use rustix::process::Signal;
use serde::de::DeserializeOwned;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
    task::spawn_blocking,
};

use crate::{
    Job, JobError,
    child::{CHILD_ARGUMENT, Header},
};

/// Larger JSON is written and read off the async threads, where it would stall other calls.
pub(crate) const INLINE_BYTES: usize = 64 * 1024;

pub(crate) struct Process {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Process {
    pub fn spawn() -> io::Result<Self> {
        // On Linux, this path still means the running binary after an upgrade has replaced the file.
        let program =
            if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut command = Command::new(program);
        command.arg0("skillet").arg(CHILD_ARGUMENT);
        // By default the allocator reserves a gigabyte at once, which would count against the limit.
        command.env("MIMALLOC_ARENA_RESERVE", "0").env("MIMALLOC_ALLOW_THP", "0");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // In its own process group, the child survives the Ctrl-C that starts a graceful shutdown.
        let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
        let (requests, replies) =
            child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { child, requests, replies: BufReader::new(replies) })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    pub async fn exchange(&mut self, request: &[u8]) -> Result<Vec<u8>, JobError> {
        if let Ok(reply) = self.send_and_receive(request).await {
            return Ok(reply);
        }
        // A pipe fails only when the child is exiting, so this does not wait long.
        let status = self.child.wait().await?;
        Err(match status.signal().and_then(Signal::from_named_raw) {
            Some(Signal::XCPU) => JobError::TooSlow,
            // Rust aborts when memory or stack runs out, and C code gets a segmentation fault.
            Some(Signal::ABORT | Signal::SEGV | Signal::BUS) => JobError::TooLarge,
            _ => io::Error::other(format!("its process ended with {status}")).into(),
        })
    }

    async fn send_and_receive(&mut self, request: &[u8]) -> io::Result<Vec<u8>> {
        self.requests.write_all(request).await?;
        let mut line = String::new();
        self.replies.read_line(&mut line).await?;
        let mut reply = vec![0; line.trim_end().parse().map_err(io::Error::other)?];
        self.replies.read_exact(&mut reply).await?;
        Ok(reply)
    }
}

pub(crate) async fn encode<J: Job>(job: J) -> io::Result<Vec<u8>> {
    let limits = job.limits();
    let mut small = Vec::new().limit(INLINE_BYTES).writer();
    let body = match serde_json::to_writer(&mut small, &job) {
        Ok(()) => small.into_inner().into_inner(),
        Err(_) => spawn_blocking(move || serde_json::to_vec(&job)).await??,
    };
    let header = Header { job: J::NAME, bytes: body.len(), limits: limits.for_input(body.len()) };
    Ok([&serde_json::to_vec(&header)?[..], b"\n", &body].concat())
}

pub(crate) async fn decode<T: DeserializeOwned + Send + 'static>(body: Vec<u8>) -> io::Result<T> {
    if body.len() <= INLINE_BYTES {
        return Ok(serde_json::from_slice(&body)?);
    }
    Ok(spawn_blocking(move || serde_json::from_slice(&body)).await??)
}

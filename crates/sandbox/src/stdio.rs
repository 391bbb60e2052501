//! A guest's stdout and stderr, held within bounds.

use std::{
    collections::VecDeque,
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use parking_lot::Mutex;
use skillet_skill::{Redactor, limits};
use tokio::io::AsyncWrite;
use wasmtime_wasi::{
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamError, StreamResult},
};

const WRITE_BYTES: usize = 64 * 1024;
const HALF_LOG: usize = limits::LOG_BYTES / 2;

/// What one run wrote.
#[derive(Default)]
pub(crate) struct Captured {
    /// The stdout of a `wasi:cli` program, which is its result.
    pub output: Vec<u8>,
    /// Everything written to stdout, whether it is the result or a log.
    stdout_bytes: usize,
    log_head: Vec<u8>,
    log_tail: VecDeque<u8>,
    log_dropped: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Role {
    Result,
    StdoutLog,
    StderrLog,
}

#[derive(Clone)]
pub(crate) struct Sink(pub Arc<Mutex<Captured>>, pub Role);

impl Captured {
    pub fn stdout_overflowed(&self) -> bool {
        self.stdout_bytes > limits::OUTPUT_BYTES
    }

    /// The log's start and end, since a crash explains itself last.
    pub fn logs(&mut self, redactor: &Redactor) -> String {
        let (head, tail) = (&self.log_head[..], &*self.log_tail.make_contiguous());
        let bytes = if self.log_dropped > 0 {
            let (head, tail) = redactor.around_gap(head, tail);
            [head, format!("\n[{} bytes of log left out]\n", self.log_dropped).as_bytes(), tail].concat()
        } else {
            [head, tail].concat()
        };
        redactor
            .text(&String::from_utf8_lossy(&bytes))
            .replace(|c: char| c.is_control() && c != '\n' && c != '\t', " ")
    }

    fn log(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(HALF_LOG - self.log_head.len()));
        self.log_head.extend_from_slice(head);
        let (skipped, tail) = rest.split_at(rest.len().saturating_sub(HALF_LOG));
        self.log_tail.extend(tail);
        let excess = self.log_tail.len().saturating_sub(HALF_LOG);
        self.log_tail.drain(..excess);
        self.log_dropped += skipped.len() + excess;
    }
}

impl Sink {
    /// A full log keeps accepting; too much stdout ends the run.
    fn accept(&self, bytes: &[u8]) -> io::Result<()> {
        let mut captured = self.0.lock();
        if !matches!(self.1, Role::StderrLog) {
            captured.stdout_bytes += bytes.len();
            if captured.stdout_overflowed() {
                return Err(io::Error::other("too much output"));
            }
        }
        match self.1 {
            Role::Result => captured.output.extend_from_slice(bytes),
            Role::StdoutLog | Role::StderrLog => captured.log(bytes),
        }
        Ok(())
    }
}

impl IsTerminal for Sink {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Sink {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl OutputStream for Sink {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.accept(&bytes).map_err(|error| StreamError::Trap(error.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_BYTES)
    }

    /// The default would allocate whatever length the guest names.
    fn write_zeroes(&mut self, length: usize) -> StreamResult<()> {
        if length > WRITE_BYTES {
            return Err(StreamError::trap("wrote more than check-write allowed"));
        }
        self.write(vec![0; length].into())
    }
}

#[async_trait::async_trait]
impl Pollable for Sink {
    async fn ready(&mut self) {}
}

impl AsyncWrite for Sink {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.accept(bytes).map(|()| bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

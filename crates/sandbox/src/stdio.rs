//! Captures a guest's stdout and stderr, within size limits.

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;
use skillet_skill::{Redactor, limits};
use tokio::io::AsyncWrite;
use wasmtime_wasi::{
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamError, StreamResult},
};

const MAX_WRITE_BYTES: usize = 64 * 1024;
const HALF_LOG_BYTES: usize = limits::LOG_BYTES / 2;

/// What one run wrote.
#[derive(Default)]
pub(crate) struct Captured {
    /// The stdout of a `wasi:cli` program, which is its result.
    pub output: Vec<u8>,
    /// The number of bytes written to stdout, whether as the result or as a log.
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
pub(crate) struct OutputSink(pub Arc<Mutex<Captured>>, pub Role);

impl Captured {
    pub fn stdout_overflowed(&self) -> bool {
        self.stdout_bytes > limits::OUTPUT_BYTES
    }

    /// Returns the redacted log. A long log keeps its start and its end, since a crash prints its cause last.
    pub fn logs(&mut self, redactor: &Redactor) -> String {
        let (head, tail) = (&self.log_head[..], &*self.log_tail.make_contiguous());
        let bytes = if self.log_dropped > 0 {
            let (head, tail) = redactor.around_gap(head, tail);
            [head, format!("\n[{} bytes of log left out]\n", self.log_dropped).as_bytes(), tail].concat()
        } else {
            [head, tail].concat()
        };
        let text = redactor.text(&String::from_utf8_lossy(&bytes));
        text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', " ")
    }

    fn log(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(HALF_LOG_BYTES - self.log_head.len()));
        self.log_head.extend_from_slice(head);
        let (skipped, tail) = rest.split_at(rest.len().saturating_sub(HALF_LOG_BYTES));
        self.log_tail.extend(tail);
        let excess = self.log_tail.len().saturating_sub(HALF_LOG_BYTES);
        self.log_tail.drain(..excess);
        self.log_dropped += skipped.len() + excess;
    }
}

impl IsTerminal for OutputSink {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for OutputSink {
    /// Only WASI 0.3 writes to this stream, and the sandbox does not link that version.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl OutputStream for OutputSink {
    /// A full log still accepts writes, but too much stdout ends the run.
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut captured = self.0.lock();
        if !matches!(self.1, Role::StderrLog) {
            captured.stdout_bytes += bytes.len();
            if captured.stdout_overflowed() {
                return Err(StreamError::trap("too much output"));
            }
        }
        match self.1 {
            Role::Result => captured.output.extend_from_slice(&bytes),
            Role::StdoutLog | Role::StderrLog => captured.log(&bytes),
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }

    /// The default implementation would allocate whatever length the guest names.
    fn write_zeroes(&mut self, length: usize) -> StreamResult<()> {
        if length > MAX_WRITE_BYTES {
            return Err(StreamError::trap("wrote more than check-write allowed"));
        }
        self.write(vec![0; length].into())
    }
}

#[async_trait::async_trait]
impl Pollable for OutputSink {
    async fn ready(&mut self) {}
}

//! The messages between parent and child. A request is a line of [`Header`], then the job. A reply is a line
//! with the length of the output, then the output.

use std::io::{self, Write};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::task::spawn_blocking;

use crate::{Job, Limits};

/// Larger JSON is written and read off the async threads, where it would stall other calls.
const INLINE_BYTES: usize = 64 * 1024;

#[derive(Deserialize, Serialize)]
pub(crate) struct Header<'a> {
    pub job: &'a str,
    pub bytes: usize,
    pub limits: Limits,
}

pub(crate) async fn encode<J: Job>(job: J) -> io::Result<Vec<u8>> {
    let limits = job.limits();
    let mut small = Capped(Vec::new());
    let body = match serde_json::to_writer(&mut small, &job) {
        Ok(()) => small.0,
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

/// A buffer that fails at the first write past [`INLINE_BYTES`].
struct Capped(Vec<u8>);

impl Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > INLINE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! The boundary around host code whose cost depends on someone's input: schemas, templates and SQLite.
//!
//! A thread cannot be stopped or given a memory limit, and its stack overflow ends the whole process. So a
//! [`Job`] runs in a child process of a [`Pool`], with limits that the kernel enforces. Dropping the future of
//! [`Pool::run`] kills the child. The binary calls [`Jobs::serve_if_child`] first thing in `main`. Without that
//! call, as in unit tests, jobs run on a thread and have no limits.

mod child;
mod container;
mod frame;
mod pool;
mod process;
pub mod skills;

use std::time::Duration;

pub use child::Jobs;
pub use container::die_before_container_fills;
pub use pool::{Pool, Slot};
use serde::{Serialize, de::DeserializeOwned};

/// Work that is sent to a child process as JSON. It may block.
pub trait Job: Serialize + DeserializeOwned + Send + 'static {
    /// Unique among the jobs of the binary.
    const NAME: &'static str;
    type Output: Serialize + DeserializeOwned + Send + 'static;

    fn limits(&self) -> Limits;
    fn run(self) -> Self::Output;
}

/// What a job with a small input may use. A large input adds to both, so that linear work always fits.
#[derive(Clone, Copy, Debug, serde::Deserialize, Serialize)]
pub struct Limits {
    /// Processor time, so that a busy machine fails no job. The kernel counts it in whole seconds.
    pub cpu: Duration,
    pub memory_bytes: u64,
}

/// Why a job gave no output. Each message completes a sentence such as "The template …".
#[derive(Debug, thiserror::Error)]
pub enum Stopped {
    #[error("needs more processor time than it may use")]
    TooSlow,
    #[error("needs more memory or deeper nesting than it may use")]
    TooLarge,
    /// The job is not at fault, and may succeed if it is run again.
    #[error("could not be run: {0}")]
    Unavailable(#[from] std::io::Error),
}

impl Limits {
    /// Parsed JSON takes up to about this many times the room of its text.
    const MEMORY_PER_INPUT_BYTE: u64 = 200;
    const MAX_MEMORY_FOR_INPUT: u64 = 2 << 30;
    const CPU_PER_INPUT_BYTE: Duration = Duration::from_micros(2);

    fn for_input(self, bytes: usize) -> Self {
        let memory = (bytes as u64 * Self::MEMORY_PER_INPUT_BYTE).min(Self::MAX_MEMORY_FOR_INPUT);
        Self {
            cpu: self.cpu.saturating_add(Self::CPU_PER_INPUT_BYTE * u32::try_from(bytes).unwrap_or(u32::MAX)),
            memory_bytes: self.memory_bytes.saturating_add(memory),
        }
    }
}

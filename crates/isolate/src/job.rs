//! A job, its limits, and the ways in which it can fail.

use std::time::Duration;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// Work that is sent to a child process as JSON. It may block.
pub trait Job: Serialize + DeserializeOwned + Send + 'static {
    /// A name that is unique among the jobs of the binary.
    const NAME: &'static str;
    type Output: Serialize + DeserializeOwned + Send + 'static;

    fn limits(&self) -> Limits;
    fn run(self) -> Self::Output;
}

/// What a job with a small input may use. A large input raises both limits, so that linear work always fits.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Limits {
    /// The limit is on processor time, so that a busy machine fails no job. The kernel counts it in whole seconds.
    pub cpu: Duration,
    pub memory_bytes: u64,
}

/// Why a job gave no output. Each message completes a sentence such as "The template …".
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error("needs more processor time than it may use")]
    TooSlow,
    #[error("needs more memory or deeper nesting than it may use")]
    TooLarge,
    /// The job is not at fault, and may succeed if it is run again.
    #[error("could not be run: {0}")]
    Unavailable(#[from] std::io::Error),
}

impl Limits {
    /// Parsed JSON takes up to about this many times the memory of its text.
    const MEMORY_PER_INPUT_BYTE: u64 = 200;
    const MAX_MEMORY_FOR_INPUT: u64 = 2 << 30;
    const CPU_PER_INPUT_BYTE: Duration = Duration::from_micros(2);

    pub(crate) fn for_input(self, bytes: usize) -> Self {
        let memory = (bytes as u64 * Self::MEMORY_PER_INPUT_BYTE).min(Self::MAX_MEMORY_FOR_INPUT);
        Self {
            cpu: self.cpu.saturating_add(Self::CPU_PER_INPUT_BYTE * u32::try_from(bytes).unwrap_or(u32::MAX)),
            memory_bytes: self.memory_bytes.saturating_add(memory),
        }
    }
}

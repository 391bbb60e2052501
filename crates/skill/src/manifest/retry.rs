//! When and how often a skill or a step is tried again. `fallback.rs` matches failures against the filters.

use std::time::Duration;

use crate::Code;

#[derive(Debug)]
pub struct RetryPolicy {
    /// The number of attempts, including the first.
    pub max_attempts: u32,
    pub backoff: Duration,
    pub max_backoff: Duration,
    pub on_error: ErrorFilter,
}

/// The failures that a fallback applies to.
#[derive(Debug)]
pub enum ErrorFilter {
    Transient,
    /// Every failure except invalid or missing input, which only the caller can correct.
    AllButCallerErrors,
    Listed(Vec<Trigger>),
}

#[derive(Debug)]
pub enum Trigger {
    Code(Code),
    /// The main name of a step type.
    Step(&'static str),
}

impl RetryPolicy {
    /// The exponential backoff after `failures` failed attempts. `jitter`, from 0 to 1, takes up to half of it off.
    pub fn pause(&self, failures: u32, jitter: f64) -> Duration {
        let doubled = self.backoff.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(self.max_backoff).mul_f64(1.0 - jitter / 2.0)
    }
}

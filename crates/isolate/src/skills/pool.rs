//! The pool and the limits that these jobs share.

use std::{sync::LazyLock, thread::available_parallelism, time::Duration};

use skillet_skill::{Code, Manifest, Problem, Retry};

use crate::{Limits, Pool};

/// A caller waits for these checks, and an ordinary one takes under a millisecond.
pub(super) const SCHEMA_LIMITS: Limits = Limits { cpu: Duration::from_secs(1), memory_bytes: 128 << 20 };
pub(super) const TEMPLATE_LIMITS: Limits = Limits { cpu: Duration::from_secs(10), memory_bytes: 128 << 20 };

/// Four owners can each keep every core busy before another owner has to wait.
pub(super) static POOL: LazyLock<Pool> = LazyLock::new(|| {
    let share = available_parallelism().map_or(2, usize::from).clamp(2, 8);
    Pool::new(4 * share, share)
});

/// Either the caller or the skill's author could have made the work costly, so each pair has a share of its own.
pub fn owner(caller: &str, skill: &Manifest) -> String {
    format!("{}/{caller}", skill.name)
}

pub(super) fn unavailable(error: &std::io::Error) -> Problem {
    let message = format!("The process that checks schemas and renders templates failed: {error}.");
    Problem::new(Code::UNAVAILABLE, message, "Try again shortly.", Retry::SameId)
}

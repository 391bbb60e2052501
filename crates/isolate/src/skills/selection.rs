//! Selects from a call's stored output by a path.

use std::time::Duration;

use skillet_skill::{Code, Problem, Retry, select::Selection};

use super::jobs::{POOL, Select, unavailable};
use crate::JobError;

/// This is longer than one selection from the largest output takes, so a queue of honest selections never stalls.
const STALL_TIMEOUT: Duration = Duration::from_secs(10);

/// `whole` reads the output. It is awaited only once a child is free, so that waiting requests hold no output.
pub async fn select(
    caller: &str,
    whole: impl Future<Output = Result<String, Problem>>,
    path: &str,
    offset: u64,
    budget: usize,
) -> Result<Selection, Problem> {
    // No skill has an empty name, so a caller's selections do not use up the share of any of its calls.
    let slot = POOL.slot_unless_stalled(&format!("/{caller}"), STALL_TIMEOUT).await.ok_or_else(|| {
        let message = "This caller's earlier selections are still running.";
        Problem::new(Code::OVERLOADED, message, "Send it again shortly.", Retry::SameId)
    })?;
    let job = Select { whole: whole.await?, path: path.into(), offset, budget };
    slot.run(job).await.map_err(|error| match error {
        JobError::Unavailable(error) => unavailable(&error),
        _ => {
            let fix = "Name the list to look in, and use fewer `..` and nested filters.";
            Problem::new(Code::REQUEST_INVALID, format!("This path {error}."), fix, Retry::SameId)
        }
    })?
}

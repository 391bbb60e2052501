//! The life of an invocation, as pure functions from a record and an event to a decision; and one
//! attempt at it, through its steps and its fallback ladder.
//!
//! Nothing here reads a clock or does I/O, except through [`Host`] and [`Journal`]. Whoever acts on a
//! decision stores the new record by compare-and-set on the revision it read, and decides again if that fails.

mod attempt;
mod doubt;
mod id;
mod outcome;
mod people;
mod progress;
mod record;
mod remaining;
#[cfg(test)]
mod simulation;
mod size;
mod summary;
#[cfg(test)]
mod tests;
mod transition;

pub use attempt::{Attempt, Attempted, Host, Interrupted, Journal, Task, Work};
pub use id::{InvocationId, Target, TicketId};
pub use outcome::{Degraded, Ending, Outcome, Shortened, StoredOutput, Usage};
pub use people::{Cancellation, Confirmation, Decision, Notice, Resolution, Ticket};
pub use progress::{Fallback, Kept, Progress, Rung, StepRecord, StepState};
pub use record::{Call, Claim, Delivery, FORMAT, Phase, Pin, Record};
pub use remaining::{StepToCome, step_at};
pub use size::{RECORD_BYTES, SUMMARY_HEADER_BYTES};
pub use summary::{CallSummary, StepSummary};
pub use transition::{MAX_CRASHES, Sweep, Verdict};

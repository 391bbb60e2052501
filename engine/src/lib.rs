//! The life of an invocation, as pure functions from a record and an event to a decision; and one
//! attempt at it, through its steps and its fallback ladder.
//!
//! Nothing here reads a clock or does I/O, except through [`Host`] and [`Journal`]. Whoever acts on a
//! decision stores the new record by compare-and-set on the revision it read, and decides again if that fails.

mod attempt;
mod id;
mod outcome;
mod outline;
mod people;
mod progress;
mod record;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod transition;

pub use attempt::{Attempt, Attempted, Host, Interrupted, Journal, Task, Work};
pub use id::{InvocationId, Target, TicketId};
pub use outcome::{Degraded, Ending, Outcome, Shortened, StoredOutput, Usage};
pub use outline::{Outline, Piece};
pub use people::{Confirmation, Decision, Notice, Resolution, Ticket};
pub use progress::{Fallback, Kept, Progress, Rung, StepRecord, StepState, skill_behind};
pub use record::{Call, Claim, Delivery, FORMAT, Phase, Pin, Record};
pub use transition::{MAX_CRASHES, Sweep, Verdict};

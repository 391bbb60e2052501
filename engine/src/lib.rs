//! The life of an invocation, as pure functions from a record and an event to a decision.
//!
//! Nothing here reads a clock or does I/O. Whoever acts on a decision stores the new record by
//! compare-and-set on the revision it read, and decides again if that fails.

mod id;
mod outcome;
mod record;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod transition;

pub use id::{InvocationId, Target};
pub use outcome::{Ending, Outcome, Shortened, StoredOutput, Usage};
pub use record::{Call, Claim, Delivery, FORMAT, Phase, Pin, Record};
pub use transition::{MAX_CRASHES, Sweep, Verdict};

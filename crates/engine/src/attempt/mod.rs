//! One attempt at a call. Each attempt starts from the first step, and skips the steps that the journal shows as done.
//!
//! This module owns control flow only: series, parallel groups, choices, calls of other skills, fallback chains and
//! the markers of irreversible work. Every other step goes to the [`Host`], which alone knows that step's config.

mod confirm;
mod fallback;
mod host;
mod interpreter;
mod last_step;
mod once;
mod preflight;
mod retry;
mod spans;
mod steps;
mod stop;
#[cfg(test)]
mod tests;
mod verify;
mod work;

pub use host::{Host, Interrupted, Journal, OutputsByStep, ReadError, Task, Work};
pub use interpreter::{Attempt, AttemptOutcome, AttemptReport};

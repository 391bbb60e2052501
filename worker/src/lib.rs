//! A worker: pulls the jobs of one pool, runs each in the sandbox and stores its one result.

mod attempt;
mod job;
mod programs;
mod pull;
mod successes;

pub use attempt::{Attempt, Attempted};
pub use pull::{Options, Worker};

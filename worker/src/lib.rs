//! A worker: pulls the jobs of one pool, runs each call through its steps and fallbacks, and stores its one result.
//!
//! - `jobs` takes a job from the queue to its acknowledgement, and serves the fast path.
//! - `executors` has one executor for each step type.
//! - `limits` keeps one skill or caller from using up the worker.
//! - `cases` runs a skill's test cases against fixtures.
//! - `store` is the store as all of these use it.

mod cases;
mod executors;
mod jobs;
mod limits;
mod store;
#[cfg(test)]
mod tests;
mod worker;

pub use cases::CaseRunner;
pub use executors::Capabilities;
pub use limits::BreakerOptions;
pub use worker::{Options, Worker};

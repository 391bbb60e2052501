//! A worker: pulls the jobs of one pool, runs each through its steps and fallbacks, and stores its one result.

mod breaker;
mod drill;
mod host;
mod job;
mod journal;
mod lease;
mod local;
mod offers;
mod presence;
mod programs;
mod pull;
mod ready;
mod rehearsal;
mod shares;
mod slots;
mod successes;
mod threads;
mod tools;
mod trials;
mod write_log;

pub use breaker::BreakerOptions;
pub use local::{Local, LocalRun};
pub use pull::{Options, Worker};
pub use tools::Tools;

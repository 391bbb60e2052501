//! Runs a skill's component under wasmtime, in a fresh store, within its limits and with no access
//! to the host.

mod compile;
mod deny;
mod diagnose;
mod disk;
mod engine;
mod failure;
mod guest;
mod memory;
mod program;
mod run;
mod stdio;

pub use compile::{COMPILE_COMMAND, compile_child};
pub use engine::{Options, Sandbox};
pub use failure::Failure;
pub use program::{LoadError, Program};
pub use run::{Input, Run};

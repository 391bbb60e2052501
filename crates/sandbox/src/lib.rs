//! Runs a skill's component under wasmtime, in a fresh store, within its limits, and with only what
//! both its manifest and the operator grant.

mod compile;
mod denial;
mod diagnose;
mod disk;
mod engine;
mod failure;
mod files;
mod grants;
mod guest;
mod http;
mod memory;
mod program;
mod random;
mod run;
mod sockets;
mod stage;
mod stdio;

pub use compile::{COMPILE_COMMAND, compile_child};
pub use engine::{Options, Sandbox};
pub use grants::{Grants, Volume};
pub use http::WriteLog;
pub use program::{LoadError, Program, is_slow_to_compile};
pub use run::{Input, Outage, Run};
pub use stage::{Played, Stage};

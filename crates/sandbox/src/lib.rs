//! Runs a skill's component under wasmtime, in a fresh store, within its limits, and with only what both its manifest
//! and the operator grant. The policy for HTTP requests belongs to `skillet-egress`.

mod compile;
mod denial;
mod diagnose;
mod disk_cache;
mod engine;
mod files;
mod guest;
mod http;
mod linker;
mod program;
mod run;
mod sandbox;
mod script_host;
mod stdio;

pub use compile::{COMPILE_COMMAND, LoadError, compile_child, is_slow_to_compile};
pub use files::Scratch;
pub use program::Program;
pub use run::Run;
pub use sandbox::{Options, Sandbox};
pub use skillet_egress::{Grants, InjectedOutage, Mocks, RunContext, Volume, WriteLog};

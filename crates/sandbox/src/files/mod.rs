//! A guest's files: volume NAME at `/NAME`, a scratch folder at `/tmp`, its call's files at `/in` and `/out`, and nothing
//! else.
//!
//! wasmtime-wasi is the security boundary: it keeps each path inside its folder, also through `..` and links, and
//! refuses writes to a read-only folder. This module adds the limits, and records what was refused and why.

mod guard;
mod host_calls;
mod replace;
mod scratch;
mod state;

pub(crate) use host_calls::add_to_linker;
pub use scratch::Scratch;
pub(crate) use scratch::Workspace;
pub(crate) use state::Files;

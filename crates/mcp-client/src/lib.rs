//! Calls the tools of the MCP servers that an operator defines, over stdio and streamable HTTP.
//!
//! The SDK does the handshake, numbers the requests, and keeps an HTTP session's headers and streams. This crate adds
//! what a worker needs around it: whose session is whose, what was sent, limits, and the end of every process.
//!
//! - `config` reads the `mcpServers` file into [`Server`]s.
//! - `client` makes one call, on a `session` from the `pool`.
//! - `connection` sends one request, as an `exchange`, through a `transport`.
//! - `inbox` sees each incoming message before the SDK does.
//! - `tools` and `reply` read the answers to `tools/list` and `tools/call`.

mod client;
mod config;
mod connection;
mod exchange;
mod handshake;
mod inbox;
mod pool;
mod reply;
mod server;
mod session;
mod tools;
mod transport;

pub use client::{Call, Client};
pub use config::Config;
pub use reply::tool_error;
pub use server::Server;
pub use session::close_all;
pub use transport::supervise_if_child;

//! The APIs that a router serves on its one port. They only translate, so the services see no wire types.

mod connection;
mod grpc;
mod guard;
mod http;
pub mod messages;
mod server;
mod skills;

pub use http::AllowedHosts;
pub use server::{Mount, ServerOptions, serve};

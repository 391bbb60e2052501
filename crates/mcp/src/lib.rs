//! An MCP server that offers skills as tools. It has no access rules of its own: its backend decides who may see
//! and call what.

mod backend;
mod cancellation;
mod consent;
mod remote;
mod results;
mod schema;
mod server;
mod tools;
mod transport;

pub use backend::{Backend, PAGE_BYTES, Requester};
pub use server::Server;
pub use transport::PATH;

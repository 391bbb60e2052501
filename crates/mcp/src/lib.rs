//! An MCP server that offers skills as tools. It has no access rules of its own: its backend decides who may see
//! and call what.

mod backend;
mod consent;
mod context;
mod files;
mod found;
mod numbers;
mod results;
mod server;
mod tools;
mod transport;

pub use backend::{Backend, PAGE_BYTES, Sender};
pub use server::{ReadCredentials, Server};
pub use transport::PATH;

//! An MCP server over the `Skills` API. Who may see and call what is for the API to say.

mod backend;
mod cancellation;
mod consent;
mod results;
mod schema;
mod server;
mod tools;
mod transport;

pub use backend::{Asker, Backend, PAGE_BYTES};
pub use server::Server;
pub use transport::PATH;

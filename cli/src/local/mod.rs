//! Running skills with no server: the router's call service and a worker in this process, joined by a store in memory.

mod folder;
mod mcp;

pub use folder::{CALLER, Folder, Linked, call_id, link};
pub use mcp::McpBackend;

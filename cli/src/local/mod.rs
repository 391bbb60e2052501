//! Running skills with no server: the router's call service and a worker in this process, joined by a store in memory.

mod folder;
mod mcp;
mod platform;

pub use folder::{Folder, link, load};
pub use mcp::McpBackend;
pub use platform::Platform;

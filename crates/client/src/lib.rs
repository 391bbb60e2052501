//! The Rust client of the `skillet.v1` API, used by the CLI, the MCP server, the console, drills and the benchmark.
//!
//! A [`Client`] reaches a router over the network, or a router's services in the same process. Every request message
//! implements [`Rpc`]. [`Client::send`] retries it through a short outage and reports a failure as a `Problem`;
//! [`Client::send_once`] makes exactly one attempt and returns the gRPC status.

mod call_files;
mod calls;
mod client;
mod files;
mod options;
mod paging;
mod retry;
mod rpc;
mod status;
mod tickets;

pub use call_files::{FileSource, FileUpload};
pub use client::Client;
pub use files::{JointUpload, PackageUpload};
pub use options::ConnectOptions;
pub use paging::Paged;
pub use rpc::Rpc;
pub use status::problem_in;
pub use tickets::failed_resolution;

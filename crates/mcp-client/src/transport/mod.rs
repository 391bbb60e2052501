//! The two ways to reach a server. Both pass what they receive through the connection's inbox.

mod events;
mod http;
mod process;
mod refusal;
mod stdio;
mod supervisor;

pub(crate) use self::http::HttpClient;
pub(crate) use process::Process;
pub use supervisor::supervise_if_child;

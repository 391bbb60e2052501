//! The policy for every HTTP request that a skill sends: grants, DNS pinning, proxies, limits, idempotency keys,
//! the write log, access tokens, redaction and mocks. This crate knows nothing of WebAssembly.
//!
//! A process has one [`Egress`]. Each run opens a [`Session`] from it, and sends its requests through that session.
//! If the run fails, the session's [`Activity`] says whether a server may have acted.

mod activity;
mod client;
mod context;
pub mod denial;
mod dns;
mod egress;
mod error;
mod grants;
mod idempotency;
mod mocks;
mod oauth;
mod offload;
mod outage;
mod request_log;
mod session;
mod sole_key;
mod span;
mod write_log;

pub use activity::{Activity, UpstreamFailure};
pub use context::RunContext;
pub use egress::Egress;
pub use error::Error;
pub use grants::{Grants, Volume};
pub use mocks::{MockLog, Mocks};
pub use offload::offload;
pub use outage::{InjectedOutage, OutageKind};
pub use request_log::{RequestLog, request_result};
pub use session::{ByteStream, Connector, SaveTo, Segment, Session, Terms, Timeouts};
pub use write_log::WriteLog;

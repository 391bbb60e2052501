//! A router: serves the gRPC API, accepts calls, and sweeps up after processes that died.
//! It keeps only caches, so any number can run side by side.

mod access;
mod api;
mod calls;
mod registry;
mod reports;
mod router;
mod routing;

pub use access::tls::Tls;
pub use access::{ANONYMOUS, Access, new_token, with_token};
pub use api::grpc;
pub use calls::restore::mark_restored;
pub use calls::webhook::Webhook;
pub use registry::catalogue::{internal_skill, unknown_skill};
pub use registry::gates::{Checked, Gate};
pub use registry::publish::{Rollout, Submission};
pub use router::{Options, Router};

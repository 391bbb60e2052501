//! A router: serves the gRPC API, accepts calls, and sweeps up after processes that died.
//! It keeps only caches, so any number can run side by side.

mod accept;
mod access;
mod admission;
mod archive;
mod arrivals;
mod calls;
mod catalogue;
mod change;
mod composition;
mod decisions;
mod diff;
mod faults;
mod fleet;
mod followed;
mod gates;
mod golden;
pub mod grpc;
mod index;
mod learning;
mod listing;
mod offering;
mod publish;
mod ranking;
mod release;
mod resources;
mod review;
mod router;
mod safeguards;
mod stats;
mod sweeper;
mod tickets;
mod tls;
mod turnstile;
mod watch;
mod webhook;

pub use access::{ANONYMOUS, Access, new_token, with_token};
pub use archive::INDEX as EXPORT_INDEX;
pub use catalogue::{internal_skill, unknown_skill};
pub use gates::{Checked, Gate};
pub use publish::{Rollout, Submission};
pub use router::{Options, Router};
pub use tls::Tls;
pub use webhook::Webhook;

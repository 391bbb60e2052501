//! A router: serves the gRPC API, accepts calls, and sweeps up after processes that died.
//! It keeps only caches, so any number can run side by side.

mod accept;
mod admission;
mod archive;
mod arrivals;
mod calls;
mod catalogue;
mod decisions;
mod diff;
mod gates;
mod golden;
pub mod grpc;
mod index;
mod learning;
mod listing;
mod publish;
mod release;
mod router;
mod stats;
mod sweeper;
mod tickets;
mod watch;
mod webhook;

pub use archive::INDEX as EXPORT_INDEX;
pub use catalogue::{internal_skill, unknown_skill};
pub use gates::{Checked, Gate};
pub use publish::{Rollout, Submission};
pub use router::{ANONYMOUS, Options, Router};
pub use webhook::Webhook;

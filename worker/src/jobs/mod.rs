//! The life of a job in a worker: `pull` fetches it, `admission` decides whether it runs here and now, `claim` takes
//! the call, `runner` runs one attempt, and `handler` stores the outcome and replies to the queue.

mod admission;
mod claim;
mod claimed;
mod fast_path;
mod handler;
mod lease;
mod membership;
mod packages;
mod pull;
mod runner;
mod tokens;

pub(crate) use admission::AdmissionControl;
pub(crate) use fast_path::FastPath;
pub(crate) use handler::JobHandler;
pub(crate) use membership::Membership;
pub(crate) use packages::{LoadFailure, PackageCache, Wait};
pub(crate) use pull::Puller;
pub(crate) use runner::AttemptRunner;

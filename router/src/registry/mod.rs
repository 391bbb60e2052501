//! Publishes and releases skills, and resolves their names.
//!
//! The [`Catalogue`] is the read side, and the [`Registry`] the write side. Every change to a skill goes through
//! `change.rs`, which runs the `gates`. The rules that need no I/O are in `skillet-registry`.

mod browse;
mod canary_watch;
mod candidate;
mod case_runs;
mod catalogue;
mod change;
mod diff;
mod export;
mod gates;
mod golden;
mod import;
mod publish;
mod release;
mod resolve;
mod service;
#[cfg(test)]
mod tests;
mod together;
mod upload;

pub use browse::ResourcePage;
pub(crate) use browse::{Description, ListedSkill};
pub use candidate::Submission;
pub(crate) use catalogue::Catalogue;
pub(crate) use change::ChangeOptions;
pub(crate) use diff::Diff;
pub(crate) use export::Files;
pub(crate) use import::Import;
pub(crate) use publish::{PublishOptions, Published};
pub(crate) use release::{AskedAudience, Intent, ReleaseRequest, Released};
pub use resolve::LinkedSkill;
pub use service::Registry;
pub(crate) use upload::{PackageUpload, unless_stalled};

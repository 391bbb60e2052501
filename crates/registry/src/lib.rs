//! The rules of publishing and releasing skills.
//!
//! The registry is an append-only log of [`Event`]s. One skill's events add up to its [`History`], and all histories
//! to a [`Snapshot`]. Nothing here reads a clock or does I/O, except through a [`Source`]: `skillet-store` keeps the
//! log, and the router appends to it.

mod audience;
mod canary;
mod composition;
mod event;
mod gate;
mod history;
mod problems;
mod publish;
mod release;
pub mod safeguards;
mod snapshot;
mod source;
#[cfg(test)]
mod testing;
mod together;
mod transition;

pub use audience::{Audience, Requester};
pub use canary::CanaryMonitor;
pub use composition::Preview;
pub use event::{Actor, Change, Commit, Event, FORMAT, NOTE_CHARS, Override, Release, parse_reason};
pub use gate::{Gate, GateResult, Overrides};
pub use history::{Canary, History, PublishedVersion, VersionRole};
pub use problems::{CanSee, HIDDEN_SKILL, internal_skill, invalid, mask_hidden, unknown_skill};
pub use publish::{Rollout, is_published};
pub use release::{Action, ReleaseCommand};
pub use snapshot::Snapshot;
pub use source::{ReadError, Source};
pub use together::check_not_half_released;
pub use transition::{ChangeOutcome, Transition};

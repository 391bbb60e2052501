//! Finds the skill for a request, records each decision, and learns from the decisions that callers confirm.
//!
//! The ranking itself is in `skillet-routing`. This module adds who may see what, and what is stored.

mod decisions;
mod learning;
mod service;

pub(crate) use learning::{ExampleSource, SkillExample};
pub use service::candidate_limit;
pub(crate) use service::{RouteRequest, Routing};

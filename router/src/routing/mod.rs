//! Finds the skill for a request.

pub(crate) mod decisions;
pub(crate) mod index;
pub(crate) mod learning;
pub(crate) mod ranking;

//! Conversions between Skillet's own types and the `skillet.v1` messages that more than one API needs.

pub mod invocation;
pub mod invoke;
mod people;
pub(crate) mod releases;
pub mod routing;
pub(crate) mod times;
pub mod wire;

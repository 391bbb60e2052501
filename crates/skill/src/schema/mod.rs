//! JSON Schemas: validating a value, and finding the subschemas that apply to each of its parts.

mod compiled;
pub(crate) mod dialect;
mod explain;
pub(crate) mod keywords;
pub(crate) mod options;
mod pattern;
mod resolver;
mod shape;
#[cfg(test)]
mod tests;
mod union;
mod violation;

pub use compiled::Schema;
pub(crate) use pattern::pattern_error;
pub use pattern::usable_pattern;
pub(crate) use resolver::{Resolver, Rules};
pub(crate) use shape::Shape;
pub(crate) use violation::Violation;

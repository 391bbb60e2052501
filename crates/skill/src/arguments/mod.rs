//! Parses the text that a model wrote, repairs it, and validates it against the skill's `input_schema`.
//!
//! A repair never changes what was asked: where a value has two readings, the call is refused.

#[cfg(test)]
mod ambiguity_tests;
mod coerce;
mod lenient;
mod literal;
mod names;
mod policy;
#[cfg(test)]
mod properties;
mod raw;
mod refusal;
mod repair;
#[cfg(test)]
mod tests;

pub(crate) use names::is_misspelling;
pub(crate) use raw::check_constant_arguments;
pub use raw::{Arguments, RawArguments};
pub use repair::Repair;

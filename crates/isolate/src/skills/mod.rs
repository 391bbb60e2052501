//! The jobs that apply a manifest's schemas and templates to what callers and guests send.
//!
//! The parameter `owner` says whose share of the pool a job uses, as in [`crate::Pool::run`].

mod cheap;
mod jobs;
mod packages;
mod selection;
mod templates;
mod values;
mod wire;

pub use jobs::{jobs, owner};
pub use packages::{breaking_changes, check_against, check_manifest_against, check_package};
pub use selection::select;
pub use templates::{differences, fill, holds, holds_for_request, render};
pub use values::{
    check_output, invalid_values, parse_step_output, validate_arguments, validate_step_arguments,
    validate_value,
};

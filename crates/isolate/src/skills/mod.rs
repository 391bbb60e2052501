//! The jobs that apply a manifest's schemas and templates to what callers and guests send.
//!
//! The parameter `owner` says whose share of the pool a job uses, as in [`crate::Pool::run`].

mod arguments;
mod cheap;
mod manifests;
mod outputs;
mod packages;
mod pool;
mod templates;

pub use arguments::{invalid_values, validate_arguments, validate_step_arguments};
pub use outputs::{check_output, validate_value};
pub use packages::{breaking_changes, check_against, check_package};
pub use pool::owner;
pub use templates::{differences, fill, holds, render};

use crate::Jobs;

/// The jobs of this module, to which the binary adds its others.
pub fn jobs() -> Jobs {
    Jobs::default()
        .with::<arguments::ValidateArguments>()
        .with::<arguments::InvalidValues>()
        .with::<arguments::ValidateStepArguments>()
        .with::<outputs::CheckOutput>()
        .with::<outputs::ValidateValue>()
        .with::<packages::CheckManifest>()
        .with::<packages::CheckPackage>()
        .with::<packages::CheckAgainst>()
        .with::<packages::BreakingChanges>()
        .with::<templates::Evaluate>()
        .with::<templates::Differences>()
}

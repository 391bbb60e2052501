//! The work that a manifest defines: its schemas and templates, applied to what callers and guests send.
//!
//! An `owner` is whose share of the pool the work takes, as in [`Pool::run`].

mod arguments;
mod light;
mod manifests;
mod outputs;
mod packages;
mod templates;

use std::{sync::LazyLock, thread::available_parallelism, time::Duration};

pub use arguments::{faults_in_values, fit, hand_over};
pub use outputs::{check_output, conform};
pub use packages::{breaks, check_against, check_package};
use skillet_skill::{Code, Manifest, Problem, Retry};
pub use templates::{differences, fill, holds, render};

use crate::{Jobs, Limits, Pool};

/// A caller waits for these checks, and an ordinary one takes under a millisecond.
const SCHEMA_LIMITS: Limits = Limits { cpu: Duration::from_secs(1), memory_bytes: 128 << 20 };
const TEMPLATE_LIMITS: Limits = Limits { cpu: Duration::from_secs(10), memory_bytes: 128 << 20 };

/// Several owners can each keep the cores busy before any other has to wait.
static POOL: LazyLock<Pool> = LazyLock::new(|| {
    let share = available_parallelism().map_or(2, usize::from).clamp(2, 8);
    Pool::new(4 * share, share)
});

/// Either the caller or the skill's author could have made the work costly, so each pair has a share of its own.
pub fn owner(caller: &str, skill: &Manifest) -> String {
    format!("{}/{caller}", skill.name)
}

/// The jobs of this module, to which the binary adds its others.
pub fn jobs() -> Jobs {
    Jobs::default()
        .with::<arguments::Fit>()
        .with::<arguments::FaultsInValues>()
        .with::<arguments::HandOver>()
        .with::<outputs::CheckOutput>()
        .with::<outputs::Conform>()
        .with::<packages::CheckManifest>()
        .with::<packages::CheckPackage>()
        .with::<packages::CheckAgainst>()
        .with::<packages::Breaks>()
        .with::<templates::Evaluate>()
        .with::<templates::Differences>()
}

fn unavailable(error: &std::io::Error) -> Problem {
    let message = format!("The process that checks schemas and renders templates failed: {error}.");
    Problem::new(Code::UNAVAILABLE, message, "Try again shortly.", Retry::SameId)
}

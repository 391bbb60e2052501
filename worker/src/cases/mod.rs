//! Runs a skill's test cases, for `skillet test` and for the package check before a publish.

mod confirmation;
mod files;
mod fixtures;
mod mcp;
mod package_check;
mod runner;

pub(crate) use fixtures::Fixtures;
pub(crate) use package_check::serve_package_checks;
pub use runner::CaseRunner;

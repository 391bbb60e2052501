//! Tools for the authors of skills: starter files, finding and checking skill folders, generated test cases and
//! test reports. Nothing here runs a component.

pub mod check;
pub mod folders;
pub mod hostile;
mod junit;
mod library;
pub mod starter;
mod suite;

pub use junit::junit;
pub use library::Library;
pub use suite::{CaseResult, Comparison, Metrics, Status, Suite};

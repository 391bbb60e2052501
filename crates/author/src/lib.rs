//! Tools for the authors of skills: starter files, generated test cases and test reports. Nothing here runs a
//! component.

pub mod hostile;
mod junit;
pub mod starter;
mod suite;

pub use junit::junit;
pub use suite::{CaseResult, Comparison, Metrics, Status, Suite};
pub use suite::{CaseResult as Tested, Metrics as Figures}; // OLD

//! For those who write skills: what to start from, a schema for editors, and what a test run comes to.
//! Nothing here runs a component.

pub mod hostile;
mod junit;
pub mod schema;
pub mod starter;
mod suite;

pub use junit::junit;
pub use suite::{Comparison, Figures, Status, Suite, Tested};

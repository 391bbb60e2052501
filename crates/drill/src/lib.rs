//! Fault drills: keep calls going, cause faults one by one, heal, read every call back, and check.
//!
//! A drill is a client. It knows of a deployment only what the API tells, and on a cluster of its own
//! also what reached its own HTTP server.

mod check;
mod cluster;
mod fleet;
mod history;
mod load;
mod report;
mod run;
mod scenario;
mod strike;

pub use check::{Invariant, Violation, check};
pub use cluster::{Launcher, Process, free_ports};
pub use history::History;
pub use report::{Bystanders, Counts, FaultReport, Memory, Overload, Report};
pub use run::{on_a_deployment, on_its_own_cluster};
pub use scenario::{Fallback, Scenario};

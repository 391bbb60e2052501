//! Fault drills (chaos tests): keep calls going, inject faults one at a time, let the system recover, read every call
//! back, and check the history against Skillet's guarantees.
//!
//! A drill is a client, and knows a deployment only through the public API. On a cluster of its own, it also sees
//! which requests reached its mock upstream server, and asks NATS which node leads.

mod check;
mod cluster;
mod count;
mod deployment;
mod duration;
mod faults;
mod history;
mod load;
mod read_back;
mod report;
mod run;
mod scenario;
mod smoke_test;

pub use check::{Invariant, Violation, check};
pub use cluster::{Launcher, NatsNodes, Process, UserSkills, free_ports};
pub use history::History;
pub use report::{Bystanders, Counts, DrillReport, EffectsReport, FaultReport, Memory, Overload};
pub use run::{on_a_deployment, on_its_own_cluster};
pub use scenario::{Fallback, Scenario};

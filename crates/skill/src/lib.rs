//! What a skill is: its manifest and package, the arguments it takes, the results and problems it
//! gives. Nothing here touches the network or runs a component.

pub mod arguments;
pub mod cases;
mod digest;
mod failure;
#[cfg(test)]
mod fuzz;
mod grant;
pub mod instructions;
pub mod json;
mod lease;
pub mod limits;
pub mod manifest;
mod name;
pub mod output;
mod package;
mod plan;
mod problem;
mod redact;
mod retry_after;
mod schema;
mod shorten;
mod state;
pub mod template;
pub mod text;

pub use digest::Digest;
pub use failure::{Failure, FailureKind};
pub use grant::{Grant, Origin, SecretName};
pub use json::JsonText;
pub use lease::Lease;
pub use manifest::{Confirm, Effects, Fault, Faults, Manifest, RunLimits};
pub use name::{InvalidName, Name, SkillRef};
pub use package::{FileRef, MANIFEST_FILE, Package, PackageRef, template_text};
pub use plan::Plan;
pub use problem::{Code, Problem, Retry};
pub use redact::Redactor;
pub use retry_after::retry_after;
pub use schema::Schema;
pub use shorten::{Cut, shorten};
pub use state::State;

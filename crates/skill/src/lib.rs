//! What a skill is: its manifest and package, the arguments that it takes, and the results and problems that it gives.
//! Nothing here touches the network or runs a component.

pub mod arguments;
pub mod cases;
mod diagnostic;
mod digest;
mod effects;
mod embedded;
mod failure;
mod file_names;
mod files;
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
mod recovery;
mod redact;
mod schema;
pub mod select;
mod shorten;
mod state;
pub mod subject;
mod summary;
pub mod template;
pub mod text;
mod user_token;
mod yaml;

pub use diagnostic::{Diagnostic, Diagnostics};
pub use digest::Digest;
pub use effects::{Confirm, Effects};
pub use failure::{Failure, FailureKind, retry_after};
pub use file_names::MANIFEST_FILE;
pub use grant::{Grant, Origin, SecretName};
pub use json::JsonText;
pub use lease::Lease;
pub use manifest::{Manifest, RunLimits};
pub use name::{InvalidName, Name, SkillRef};
pub use package::{FileRef, Package, PackageRef};
pub use plan::Plan;
pub use problem::{Code, Problem, Retry};
pub use redact::Redactor;
pub use schema::{Schema, usable_pattern};
pub use shorten::{Cut, shorten};
pub use state::State;
pub use text::template_text;
pub use user_token::{UserToken, UserTokens};

//! What a skill is: its manifest and package, the arguments it takes, the results and problems it
//! gives. Nothing here touches the network or runs a component.

pub mod arguments;
mod digest;
pub mod json;
pub mod limits;
pub mod manifest;
mod name;
pub mod output;
mod package;
mod problem;
mod schema;
mod shorten;
mod template;
pub mod text;

pub use digest::Digest;
pub use json::JsonText;
pub use manifest::{Effects, Fault, Faults, Manifest, RunLimits};
pub use name::{InvalidName, Name, SkillRef};
pub use package::{FileRef, MANIFEST_FILE, Package, PackageRef};
pub use problem::{Code, Problem, Retry};
pub use schema::Schema;
pub use shorten::Cut;

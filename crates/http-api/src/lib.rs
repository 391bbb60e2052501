//! The bodies and headers of the HTTP API, with their conversions from and to `skillet.v1` messages.
//!
//! The command line prints the same bodies for `--json`, and the OpenAPI document is generated from these types and
//! their comments. The fields are public: add to them, and never change them.

mod call;
mod file;
pub mod headers;
mod problem;
pub mod requests;
mod routing;
mod skill;
mod values;

pub use call::{
    Confirmation, Cut, Fallback, Intervention, Invocation, InvocationList, OnceKey, Selection, Step,
};
pub use file::File;
pub use problem::{Problem, ProblemDetails};
pub use routing::{Advice, Routing};
pub use skill::{SkillDetails, SkillList, Version};

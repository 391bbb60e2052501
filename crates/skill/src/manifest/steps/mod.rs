//! The key `execution`, and the step types.
//!
//! To add a step type, write a file here with a struct that implements `StepConfig`, as `llm.rs` does, and give it a line
//! in `step_types!` in `step.rs`. Reading, checking and the JSON Schema follow. The worker then needs an executor for it.

mod auth;
mod component;
mod config;
mod http;
mod llm;
mod mcp;
mod query;
mod read;
mod recovery;
mod step;
mod template;

pub use auth::{Auth, ClientCredentials};
pub use component::ComponentStep;
pub(super) use config::{StepCheck, arguments};
pub use http::{Encoding, HttpStep};
pub use llm::LlmStep;
pub use mcp::McpStep;
pub use query::QueryStep;
pub(super) use read::read_execution;
pub(super) use recovery::{error_filter, retry_policy};
pub use step::{Action, Branch, Execution, SkillCall, Step, StepType, Verify};
pub use template::TemplateStep;

//! The key `execution`, and the step types.
//!
//! To add a step type, write a file here with a struct that implements `StepConfig`, as `llm.rs` does, and give it a line
//! in `step_types!` in `step.rs`. Reading, checking and the JSON Schema follow. The worker then needs an executor for it.

mod component;
mod config;
mod llm;
mod query;
mod read;
mod step;
mod template;

pub use component::ComponentStep;
pub(super) use config::StepCheck;
pub use llm::LlmStep;
pub use query::QueryStep;
pub(super) use read::{arguments, read_execution};
pub use step::{Action, Branch, Execution, Step, StepType};
pub use template::TemplateStep;

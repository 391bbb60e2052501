//! One executor for each type of step that is not control flow.
//!
//! To add a step type, define its config in `skillet_skill::manifest`, implement [`executor::StepExecutor`] in a new
//! file here, and add its line to [`prepare`]. `llm.rs` is a short example.

mod component;
mod executor;
mod guest_files;
mod host;
mod http;
mod instructions;
mod llm;
mod mcp;
#[cfg(test)]
mod mock;
mod query;
mod template;

pub use host::Capabilities;
pub(crate) use host::{
    AttemptContext, CallFiles, Guards, LoadedPackage, LoadedPlan, MemoryJournal, Meter, MeteredAttempt,
    TokenSource,
};
use skillet_engine::Task;
use skillet_skill::{
    Failure,
    manifest::{Action, Execution},
};

/// Hands work to the executor of its type.
async fn prepare(step: host::StepContext<'_>) -> Result<Task<'_>, Failure> {
    use component::Component;
    use executor::prepare;

    let work = step.work;
    let Some(action) = work.step.map(|step| &step.action) else {
        return match &work.skill.execution {
            Execution::Component { path, .. } => prepare(Component { path, params: None }, step).await,
            Execution::Instructions => prepare(instructions::Instructions, step).await,
            Execution::Steps { .. } => unreachable!("the engine runs control flow"),
        };
    };
    match action {
        #[cfg(test)]
        _ if work.step_name() == "mock" => prepare(mock::Mock, step).await,
        Action::Component(config) => {
            prepare(Component { path: &config.path, params: Some(&config.params) }, step).await
        }
        Action::DatabaseQuery(config) => prepare(query::DatabaseQuery(config), step).await,
        Action::Http(config) => prepare(http::Http(config), step).await,
        Action::Llm(config) => prepare(llm::Llm(config), step).await,
        Action::Mcp(config) => prepare(mcp::Mcp(config), step).await,
        Action::RenderTemplate(config) => prepare(template::Template(config), step).await,
        Action::Skill { .. } | Action::Parallel { .. } | Action::Choice { .. } => {
            unreachable!("the engine runs control flow")
        }
    }
}

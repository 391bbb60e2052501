//! The `render_template` step: renders a file of the package, in a child process.

use skillet_isolate::skills as isolated;
use skillet_skill::{Code, Failure, manifest::TemplateStep};
use tokio::time::timeout;

use super::{executor::StepExecutor, host::StepContext};

pub(super) struct Template<'a>(pub &'a TemplateStep);

impl StepExecutor for Template<'_> {
    type Filled = ();

    async fn fill(&self, _: &StepContext<'_>) -> Result<(), Failure> {
        Ok(())
    }

    async fn execute(&self, (): (), step: &StepContext<'_>) -> Result<Vec<u8>, Failure> {
        let path = &self.0.path;
        let source = step.package().templates[path].clone();
        let limit = step.timeout()?;
        match timeout(limit, isolated::render(&step.attempt.owner(), step.work.scope, path, source)).await {
            Ok(rendered) => Ok(rendered?.as_str().into()),
            Err(_) => {
                let message = format!("The template `{path}` did not finish within {limit:.1?}.");
                Err(Failure::transient(Code::TIMEOUT, message))
            }
        }
    }
}

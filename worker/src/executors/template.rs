//! The `render_template` step: renders a file of the package, in a child process.

use skillet_isolate::skills as isolated;
use skillet_skill::{Code, Failure, FileLabel, JsonText, manifest::TemplateStep};
use tokio::time::timeout;

use super::{
    executor::StepExecutor,
    host::{StepContext, disk_failure, label_of},
};

pub(super) struct Template<'a>(pub &'a TemplateStep);

impl StepExecutor for Template<'_> {
    /// Set if the text is saved as a file.
    type Filled = Option<FileLabel>;

    async fn fill(&self, step: &StepContext<'_>) -> Result<Self::Filled, Failure> {
        let Some(name) = &self.0.save_as else { return Ok(None) };
        label_of(&step.fill(name).await?, "").map(Some)
    }

    async fn execute(&self, label: Self::Filled, step: &StepContext<'_>) -> Result<Vec<u8>, Failure> {
        let path = &self.0.path;
        let source = step.package().templates[path].clone();
        let limit = step.timeout()?;
        let Ok(rendered) =
            timeout(limit, isolated::render(&step.attempt.owner(), step.work.scope, path, source)).await
        else {
            let message = format!("The template `{path}` did not finish within {limit:.1?}.");
            return Err(Failure::transient(Code::TIMEOUT, message));
        };
        let rendered = rendered?;
        let Some(label) = label else { return Ok(rendered.as_str().into()) };
        let draft = step.attempt.new_path().await?;
        tokio::fs::write(&draft, rendered.to_value().as_str().unwrap_or_default())
            .await
            .map_err(disk_failure)?;
        Ok(JsonText::new(&step.attempt.save_file(label, &draft, false).await?.id).as_str().into())
    }
}

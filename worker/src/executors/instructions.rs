//! A skill that only has instructions: a call returns the text of `SKILL.md`, or of a file beside it.

use skillet_skill::{Failure, FailureKind, instructions};

use super::{executor::StepExecutor, host::StepContext};

pub(super) struct Instructions;

impl StepExecutor for Instructions {
    type Filled = ();

    async fn fill(&self, _: &StepContext<'_>) -> Result<(), Failure> {
        Ok(())
    }

    async fn execute(&self, (): (), step: &StepContext<'_>) -> Result<Vec<u8>, Failure> {
        let output = instructions::output(&step.package().resources, &step.work.arguments.to_value());
        let output = output.map_err(|problem| Failure::new(FailureKind::InvalidInput, problem))?;
        Ok(output.to_string().into_bytes())
    }
}

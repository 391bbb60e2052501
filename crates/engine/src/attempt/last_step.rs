//! Runs a call's last step without journalling its output, where that output is the call's result anyway.
//!
//! Most skills that wrap a tool have just one such step. Journalling it would store a large output twice.

use serde_json::Value;
use skillet_skill::{Effects, Failure, limits, manifest::Step, output};

use super::{
    interpreter::{Interpreter, Position, SkillRun, StepRun},
    stop::Stop,
};

impl Interpreter<'_> {
    /// Whether the last step of a skill with no `output` template needs no journal. If the worker dies before the
    /// result is stored, the step runs again, so it must have no effects. A ticket shows and replaces the outputs of
    /// steps, so no person may be due to see the call.
    pub async fn needs_no_journal(&self, run: SkillRun<'_>, last: &Step) -> bool {
        run.at.path.is_empty()
            && last.effects == Some(Effects::None)
            && last.skill().is_none()
            && last.retry.is_none()
            && run.skill.fallback.human.is_none()
            && !self.progress.lock().await.is_done(&run.at.child(&last.name).path)
    }

    pub async fn run_unjournalled(&self, run: StepRun<'_>) -> Result<Vec<u8>, Stop> {
        let StepRun { step, at, .. } = run;
        let number = self.save(|progress| progress.start(&at.path, step.kind(), None, self.now())).await?;
        let run = StepRun { at: &Position { run: number, ..at.clone() }, ..run };
        let work = async {
            let returned = self.execute(run.frame.run, Some(run)).await?;
            // The check of the skill's output parses a large output in any case, and refuses the same faults.
            let parsed = match returned.len() <= limits::INLINE_OUTPUT_BYTES {
                true => output::parse(&returned),
                false => output::check_size(returned.len()).map(|()| Value::Null),
            };
            let value = parsed.map_err(|problem| Failure::permanent(problem).doubted(true))?;
            self.budget.lock().spend(returned.len(), &value)?;
            Ok(returned)
        };
        let result = self.traced(&run.span(), work).await;
        self.progress.lock().await.record_result(&at.path, &result, self.now());
        result.map_err(|stop| stop.in_step(step))
    }
}

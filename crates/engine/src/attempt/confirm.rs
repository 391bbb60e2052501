//! Stops an attempt before a called skill whose `confirm.when` asks for a person.

use skillet_skill::{
    Code, Demand, Failure, JsonText, Manifest, Problem, Retry, SkillRef, limits, text::size,
};

use super::{
    interpreter::{Interpreter, Position},
    stop::Stop,
};
use crate::StepCall;

impl Interpreter<'_> {
    /// Returns once the skill may run with these arguments, which have been repaired.
    pub async fn require_confirmation(
        &self,
        skill: &Manifest,
        arguments: &JsonText,
        at: &Position,
    ) -> Result<(), Stop> {
        let (conditions, host) = (self.attempt.conditions, self.attempt.host);
        if !conditions.cover(&skill.name) {
            return Ok(());
        }
        let called = SkillRef { name: skill.name.clone(), version: Some(skill.version.clone()) };
        let step = StepCall { path: at.path.clone(), skill: called, arguments: arguments.clone() };
        if self.progress.lock().await.is_confirmed(&step) {
            return Ok(());
        }
        let holds = |scope, when: String| async move { host.holds(&scope, &when).await };
        let demand =
            conditions.raise(Demand::default(), &skill.name, self.attempt.globals, arguments, holds).await?;
        match arguments.as_str().len() {
            _ if demand.is_none() => Ok(()),
            ..=limits::CONFIRMED_ARGUMENT_BYTES => Err(Stop::NeedsConfirmation((demand, step).into())),
            _ => Err(too_large_to_show(skill).into()),
        }
    }
}

fn too_large_to_show(skill: &Manifest) -> Failure {
    let message = format!(
        "`{}` needs confirmation, but a step's arguments can be shown for that only up to {}.",
        skill.name,
        size(limits::CONFIRMED_ARGUMENT_BYTES as u64)
    );
    Failure::permanent(Problem::new(
        Code::REQUEST_TOO_LARGE,
        message,
        "Ask for less in one call.",
        Retry::NewId,
    ))
}

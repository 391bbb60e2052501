//! The settings of a test case, and the confirmation that its call would need before it starts.

use skillet_isolate::skills as isolated;
use skillet_skill::{
    Code, Confirmations, Demand, Failure, JsonText, Plan, Problem, Retry, Settings, State, cases::Case,
    template::Scope,
};

/// The case's own values, and `defaults` for the rest. A deployment's values are never used, so that a case gives the
/// same result everywhere.
///
/// A called skill's settings may be left out, since a release of that skill can add one. Its condition then asks for
/// confirmation, which would mislead only a case that is about confirmation.
pub(super) fn settings(plan: &Plan, case: &Case, defaults: &Settings) -> Result<Settings, Problem> {
    let mut values = defaults.clone();
    values.extend(case.given().settings);
    let is_about_confirmation = case.expect.confirm.is_some() || stops_when_asked(case);
    let skills = plan.members().take(if is_about_confirmation { usize::MAX } else { 1 });
    let Some(name) = skills.flat_map(|skill| &skill.settings).find(|name| !values.contains_key(*name)) else {
        return Ok(values);
    };
    let message = format!("`given.settings` has no value for {name}.");
    Err(Problem::new(Code::SETTING_MISSING, message, "Add one to cases.yaml.", Retry::Never))
}

/// Any other case confirms whatever is asked, and goes on.
pub(super) fn stops_when_asked(case: &Case) -> bool {
    case.expect.state == Some(State::NeedsConfirmation)
}

pub(super) async fn demand_at_start(
    plan: &Plan,
    globals: &Scope,
    arguments: &JsonText,
) -> Result<Demand, Failure> {
    let Confirmations { always, conditions } = Confirmations::of(plan);
    let skill = &plan.root.name;
    let holds = |scope, when: String| async move { isolated::holds(skill.as_str(), &scope, &when).await };
    conditions.raise(always, skill, globals, arguments, holds).await
}

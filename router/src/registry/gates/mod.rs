//! The gates: named checks that a version must pass to be published or released, unless an operator overrides them.
//!
//! To add a gate, write a file beside this one that implements [`Check`], and add it to [`CHECKS`]. `change_note.rs` is
//! the shortest example. The gate's name then works with `--override`, and its result shows in every API.

mod callers;
mod change_note;
mod check;
mod compatibility;
mod composition;
mod dropped_fields;
mod package;
mod routing;
mod soak;
mod source;

use check::Check;
pub(super) use check::{PublishContext, ReleaseContext};
use futures::future::try_join_all;
use skillet_registry::{Event, Gate, GateResult, Overrides};
use skillet_skill::Problem;

use crate::access::SkillScope;

/// Every check with the gates that it reports on, in the order in which results are shown.
const CHECKS: &[(&dyn Check, &[Gate])] = &[
    (&package::ComponentAndCases, &[package::COMPONENT, package::CASES]),
    (&routing::DuplicateAndRouting, &[routing::DUPLICATE, routing::ROUTING]),
    (&compatibility::Compatibility, &[compatibility::COMPATIBILITY]),
    (&change_note::ChangeNote, &[change_note::CHANGE]),
    (&source::SameSource, &[source::SOURCE]),
    (&soak::Soak, &[soak::SOAK]),
    (&composition::Composition, &[composition::COMPOSITION]),
    (&callers::Callers, &[callers::CALLERS]),
];

pub(super) fn all() -> Vec<Gate> {
    CHECKS.iter().flat_map(|(_, gates)| *gates).copied().collect()
}

/// Runs the checks of a new package, side by side.
pub(super) async fn on_publish(context: &PublishContext<'_>) -> Result<Vec<GateResult>, Problem> {
    let running: Vec<_> = CHECKS.iter().map(|(check, _)| check.on_publish(context)).collect();
    Ok(try_join_all(running).await?.concat())
}

/// Runs the checks of an event that is about to be stored, and merges what they find into `results`.
pub(super) async fn on_release(
    context: &ReleaseContext<'_>,
    overrides: &Overrides,
    results: &mut Vec<GateResult>,
) -> Result<(), Problem> {
    for (check, _) in CHECKS {
        if check.always_runs() || !overrides.covers(Gate::ALL) {
            check.on_release(context).await?.into_iter().for_each(|result| result.merge_into(results));
        }
    }
    Ok(())
}

/// Returns the event as a caller with `scope` may read it. Recorded findings were worded for the operator who overrode
/// them, and those of some gates can name or quote any skill.
pub(super) fn redact(event: &Event, scope: &SkillScope) -> Event {
    let mut event = event.clone();
    for overridden in event.overrides_mut().iter_mut().filter(|_| !scope.is_all()) {
        if all().iter().any(|gate| gate.name == overridden.gate && gate.reveals_other_skills) {
            overridden.findings = vec!["only a caller with every skill may read these".into()];
        }
    }
    event
}

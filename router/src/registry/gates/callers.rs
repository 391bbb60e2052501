//! The `callers` gate: the test cases of the skills that call this one must still pass with the new version.
//!
//! A case runs the real skills that its skill calls, and mocks only the outside world, so it sees what a release does
//! to a caller. Each caller is linked twice, with and without the release, and only a difference counts against it.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use skillet_registry::{Gate, GateResult, HIDDEN_SKILL, Preview, PublishedVersion, VersionRole, mask_hidden};
use skillet_skill::{Code, FileRef, Name, Problem};
use skillet_store::{PackageCheckOutcome, Pins};
use tokio::time::timeout;

use super::{
    check::{Check, ReleaseContext},
    dropped_fields,
};

pub(super) const CALLERS: Gate = Gate::new(
    "callers",
    "Keep what its callers rely on; or adapt them, raise their versions, and publish them with it and --promote.",
)
.revealing_other_skills();

const CONCURRENT_CALLERS: usize = 4;
const TIME_LIMIT: Duration = Duration::from_secs(600);

pub(super) struct Callers;

/// What the release does to one skill.
#[derive(Default)]
struct Impact {
    /// Each says how the skill would break.
    breaks: BTreeSet<String>,
    /// Why its cases could not be run.
    not_run: Option<String>,
    passed: u32,
}

#[async_trait]
impl Check for Callers {
    /// This runs at the release, so that a caller which goes live during a publish is checked too. A rollback is an
    /// emergency measure, and waits for no case.
    async fn on_release(&self, context: &ReleaseContext<'_>) -> Result<Vec<GateResult>, Problem> {
        let transition = context.transition;
        let released = transition.released().filter(|_| !transition.enables_the_skill());
        let Some(new) = released.filter(|it| !transition.before.was_overridden(&it.pin.version, CALLERS))
        else {
            return Ok(Vec::new());
        };
        let mut skills = match transition.replaced() {
            Some(_) => context.preview.callers_of(&new.pin.name).await?,
            None => Vec::new(),
        };
        // A caller that is published along with this skill is checked by its own gates.
        let is_disabled =
            |it: &PublishedVersion| context.preview.history(&it.pin.name).is_disabled(&it.pin.version);
        skills.retain(|it| !is_disabled(it) && context.case_runs.candidate(&it.pin).is_none());
        skills.extend(context.case_runs.candidate(&new.pin).map(|_| new.clone()));

        let assessments: Vec<_> = skills.iter().map(|skill| assess(context, skill, new)).collect();
        let assessed = stream::iter(assessments).buffered(CONCURRENT_CALLERS).try_collect::<Vec<_>>();
        let Ok(impacts) = timeout(TIME_LIMIT, assessed).await else {
            return Ok(vec![
                CALLERS.result([format!("their cases took over {TIME_LIMIT:?} in all, and were stopped")]),
            ]);
        };
        Ok(Vec::from_iter(report(context, &new.pin.name, skills.iter().zip(impacts?))))
    }
}

/// Checks `skill`, which calls `new` or is `new`, with the other skills' live versions and then with their canaries.
async fn assess(
    context: &ReleaseContext<'_>,
    skill: &PublishedVersion,
    new: &Arc<PublishedVersion>,
) -> Result<Impact, Problem> {
    let ReleaseContext { registry, transition, preview, case_runs, .. } = context;
    let today = Preview::new(&*registry.catalogue, [], None);
    let cases = preview.history(&skill.pin.name).release_of(&skill.pin.version).and_then(|(_, it)| it.cases);
    let mut impact = Impact::default();
    let mut checked = None;
    for role in [VersionRole::Live, VersionRole::Canary] {
        // The `composition` gate reports a skill that would not link.
        let Some((plan, pins)) = unless_broken(preview.link(skill, new, role).await)? else { continue };
        if checked.replace(pins.clone()).is_some_and(|earlier| earlier == pins) {
            continue;
        }
        let before = match (case_runs.candidate(&skill.pin), transition.replaced()) {
            // The `cases` gate has run the candidate's own cases with these.
            (Some(candidate), _) => Some((candidate.plan.clone(), candidate.skills.clone())),
            (None, Some(old)) => unless_broken(today.link(skill, old, role).await)?,
            (None, None) => None,
        };
        let Some((old_plan, old_pins)) = before.filter(|(_, old_pins)| !is_the_same(old_pins, &pins)) else {
            continue;
        };
        let mut breaks = Vec::from_iter(dropped_fields::find(&plan, &old_plan).await?);
        if let Some(cases) = cases {
            breaks.extend(newly_failing(context, skill, cases, [&pins, &old_pins], &mut impact).await?);
        }
        let called: Vec<Name> = pins.keys().map(|reference| reference.name.clone()).collect();
        let can_see =
            |skill: &Name| *skill == new.pin.name || registry.catalogue.allows(context.scope, skill);
        let with =
            if role == VersionRole::Canary { "with the canaries of the skills that it calls, " } else { "" };
        for text in breaks.iter().map(|text| mask_hidden(text, &called, &can_see)) {
            if !impact.breaks.contains(&text) {
                impact.breaks.insert(format!("{with}{text}"));
            }
        }
    }
    Ok(impact)
}

/// Describes the cases that fail with the new pins, and not with the old ones.
async fn newly_failing(
    context: &ReleaseContext<'_>,
    skill: &PublishedVersion,
    cases: FileRef,
    [pins, old_pins]: [&Pins; 2],
    impact: &mut Impact,
) -> Result<Vec<String>, Problem> {
    let mut run =
        async |pins| match context.case_runs.run(&skill.pin, cases, pins, context.before_slow_work).await? {
            PackageCheckOutcome::Checked(report) => Ok::<_, Problem>(Some(report)),
            PackageCheckOutcome::NotChecked(why) => {
                impact.not_run = Some(why);
                Ok(None)
            }
        };
    let Some(after) = run(pins).await? else { return Ok(Vec::new()) };
    let mut failing = Vec::new();
    if !after.failed_cases.is_empty()
        && let Some(before) = run(old_pins).await?
    {
        let new = after.failed_numbers.iter().zip(after.failed_cases);
        failing.extend(new.filter(|(number, _)| !before.failed_numbers.contains(number)).map(|(_, it)| it));
    }
    impact.passed = impact.passed.max(after.passed);
    Ok(failing)
}

/// Words the impacts for the publisher. `None` if there is nothing to say that the publisher may know.
fn report<'a>(
    context: &ReleaseContext<'_>,
    released: &Name,
    impacts: impl Iterator<Item = (&'a Arc<PublishedVersion>, Impact)>,
) -> Option<GateResult> {
    let mut findings = Vec::new();
    let (mut callers, mut passed) = (0, 0);
    for (skill, impact) in impacts {
        let (name, reference) = (&skill.pin.name, skill.reference());
        if name != released && !context.registry.catalogue.allows(context.scope, name) {
            findings.extend(impact.not_run.map(|_| format!("no worker ran the cases of {HIDDEN_SKILL}")));
            findings.extend(impact.breaks.first().map(|_| format!("it would break {HIDDEN_SKILL}")));
            continue;
        }
        findings.extend(impact.not_run.map(|why| format!("no worker ran the cases of {reference}: {why}")));
        findings.extend(impact.breaks.iter().map(|how| format!("it would break {reference}: {how}")));
        if name != released {
            callers += 1;
            passed += impact.passed;
        }
    }
    // Findings about hidden skills read alike, and the number of repeats would reveal something of those skills.
    let result = CALLERS.result(findings.into_iter().unique());
    let note = format!("{passed} case(s) of {callers} caller(s) passed");
    (result.has_failed() || callers > 0).then(|| result.with_note(note))
}

/// Pins can differ in what they say is inherited, and still run the same files.
fn is_the_same(one: &Pins, other: &Pins) -> bool {
    one.keys().eq(other.keys())
        && one.values().zip(other.values()).all(|(one, other)| one.package == other.package)
}

fn unless_broken<T>(result: Result<T, Problem>) -> Result<Option<T>, Problem> {
    match result {
        Err(outage) if [Code::UNAVAILABLE, Code::OVERLOADED].contains(&outage.code) => Err(outage),
        other => Ok(other.ok()),
    }
}

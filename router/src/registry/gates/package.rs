//! The `component` and `cases` gates: a worker must be able to compile the package, and its test cases must pass.

use async_trait::async_trait;
use skillet_registry::{Gate, GateResult, mask_hidden};
use skillet_skill::{FileRef, Name, Problem};
use skillet_store::PackageCheckOutcome;

use super::check::{Check, PublishContext};

pub(super) const COMPONENT: Gate =
    Gate::new("component", "Build it with `skillet build`, and try it with `skillet check`.");
pub(super) const CASES: Gate = Gate::new("cases", "Run `skillet test` to see more.");
const HAS_NONE: &str = "it has none";

pub(super) struct ComponentAndCases;

#[async_trait]
impl Check for ComponentAndCases {
    async fn on_publish(&self, context: &PublishContext<'_>) -> Result<Vec<GateResult>, Problem> {
        let &PublishContext { registry, candidate, scope, case_runs, .. } = context;
        let cases = candidate.cases.as_deref().map(FileRef::of);
        if candidate.package.manifest.components().is_empty() && cases.is_none() {
            return Ok([COMPONENT, CASES].map(|gate| gate.result([]).with_note(HAS_NONE)).into());
        }
        let outcome = case_runs.check(&candidate.pin, cases, &candidate.skills).await?;

        let not_run = |why: &str| CASES.result(cases.map(|_| format!("they were not run: {why}")));
        // The called skills may call others that the publisher cannot see, and a failure can name any of them.
        let called: Vec<Name> = candidate.skills.keys().map(|reference| reference.name.clone()).collect();
        let mask =
            |finding: &String| mask_hidden(finding, &called, &|it| registry.catalogue.allows(scope, it));
        Ok(match outcome {
            PackageCheckOutcome::NotChecked(why) => {
                let finding = format!("no worker checked it: {why}. Start one, and publish again");
                vec![COMPONENT.result([finding]), not_run(&why)]
            }
            PackageCheckOutcome::Checked(report) if !report.components.is_empty() => {
                vec![COMPONENT.result(report.components.iter().map(mask)), not_run("a component cannot run")]
            }
            PackageCheckOutcome::Checked(report) => {
                let note = match report.skipped {
                    _ if cases.is_none() => HAS_NONE.into(),
                    0 => format!("{} passed", report.passed),
                    skipped => format!("{} passed, and {skipped} marked `real` were not run", report.passed),
                };
                vec![
                    COMPONENT.result([]).with_note("compiled and linked by a worker"),
                    CASES.result(report.failed_cases.iter().map(mask)).with_note(note),
                ]
            }
        })
    }
}

//! The `soak` gate: a version must have been the canary for `--min-soak` before it replaces the live one.

use std::time::Duration;

use async_trait::async_trait;
use jiff::SignedDuration;
use skillet_registry::{Gate, GateResult, Transition};
use skillet_skill::Problem;

use super::check::{Check, ReleaseContext};

pub(super) const SOAK: Gate = Gate::new("soak", "Let it run as the canary for that long.");

pub(super) struct Soak;

#[async_trait]
impl Check for Soak {
    async fn on_release(&self, context: &ReleaseContext<'_>) -> Result<Vec<GateResult>, Problem> {
        let Some(version) = context.transition.promoted() else { return Ok(Vec::new()) };
        let Transition { before, event, .. } = context.transition;
        let minimum = context.registry.min_soak;
        let canary = before.canary.as_ref().filter(|canary| canary.version == *version);
        let soaked =
            canary.and_then(|it| event.at.duration_since(it.since).try_into().ok()).unwrap_or(Duration::ZERO);
        // A version that rollbacks would return to has been live, and needs no second soak.
        if soaked >= minimum || before.previously_live.contains(version) {
            return Ok(vec![SOAK.result([])]);
        }
        let [soaked, minimum] =
            [soaked, minimum].map(|time| SignedDuration::from_secs(time.as_secs() as i64));
        Ok(vec![SOAK.result([match canary {
            Some(_) => format!("it has been the canary for {soaked:#}, and the minimum is {minimum:#}"),
            None => format!("it is not the canary, and must first be that for {minimum:#}"),
        }])])
    }

    fn always_runs(&self) -> bool {
        true
    }
}

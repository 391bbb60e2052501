//! The trait that every gate implements, and what a gate is given to look at.

use async_trait::async_trait;
use semver::Version;
use skillet_registry::{GateResult, History, Preview, Transition};
use skillet_skill::Problem;

use crate::{
    access::SkillScope,
    registry::{Catalogue, Registry, candidate::Candidate, case_runs::CaseRuns},
};

/// The code behind one gate, or behind two gates that share expensive work.
///
/// A gate fails by returning findings. An error means that the check could not run, and no override lifts it.
#[async_trait]
pub(super) trait Check: Sync {
    /// Runs once for each new package, and may be slow.
    async fn on_publish(&self, _: &PublishContext<'_>) -> Result<Vec<GateResult>, Problem> {
        Ok(Vec::new())
    }

    /// Runs just before any event of a skill is stored, including a publish, and again if another change is stored
    /// first. Checks that depend on the time or on other skills belong here.
    async fn on_release(&self, _: &ReleaseContext<'_>) -> Result<Vec<GateResult>, Problem> {
        Ok(Vec::new())
    }

    /// Whether [`Self::on_release`] runs even under `--override all`, so that the event records what it found.
    fn always_runs(&self) -> bool {
        false
    }
}

pub(in crate::registry) struct PublishContext<'a> {
    pub registry: &'a Registry,
    pub candidate: &'a Candidate,
    /// The skill's history without the candidate.
    pub history: &'a History,
    /// The publisher's scope. A finding must not name a skill outside it.
    pub scope: &'a SkillScope,
    pub case_runs: &'a CaseRuns<'a>,
}

pub(in crate::registry) struct ReleaseContext<'a> {
    pub registry: &'a Registry,
    pub transition: &'a Transition<'a>,
    /// The registry as it would be after the transition.
    pub preview: &'a Preview<'a, Catalogue>,
    /// The position up to which the registry has already been checked for this request, if it has been.
    pub checked_until: Option<u64>,
    /// The caller's scope. A finding must not name a skill outside it.
    pub scope: &'a SkillScope,
    pub case_runs: &'a CaseRuns<'a>,
    /// Lets other changes on this router go first. A check calls it before it waits for a worker.
    pub before_slow_work: &'a (dyn Fn() + Sync),
}

impl ReleaseContext<'_> {
    /// For gates that have run on `version` before: keeps only failures that no operator has already overridden.
    pub fn new_failures(&self, version: &Version, mut results: Vec<GateResult>) -> Vec<GateResult> {
        results.retain(|it| it.has_failed() && !self.transition.before.was_overridden(version, it.gate));
        results
    }
}

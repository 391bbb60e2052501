//! Applies injected faults to the work of one attempt.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use skillet_engine::{Record, Work};
use skillet_sandbox::InjectedOutage;
use skillet_skill::{Code, Failure, Manifest};
use skillet_store::{FaultKind, Injection, Injections};
use tokio::time::sleep;

#[derive(Clone, Copy)]
pub(crate) struct Drill<'a> {
    pub injections: &'a Injections,
    pub record: &'a Record,
}

/// What was injected into one piece of work.
#[derive(Default)]
pub(crate) struct Sabotage {
    slow: Option<Injection>,
    upstream: Option<(Injection, Arc<InjectedOutage>)>,
}

impl Drill<'_> {
    pub fn withholds_grants(&self, skill: &Manifest) -> bool {
        !skill.needs.is_empty()
            && self.injections.apply(&[FaultKind::MissingGrant], self.record, &skill.name).is_some()
    }

    pub fn sabotage(&self, skill: &Manifest) -> Sabotage {
        let upstream = [FaultKind::UpstreamError, FaultKind::UpstreamTimeout];
        Sabotage {
            slow: self.injections.apply(&[FaultKind::SlowSkill], self.record, &skill.name),
            upstream: self.injections.find(&upstream, self.record, &skill.name).map(|fault| {
                let status = (fault.kind == FaultKind::UpstreamError).then_some(fault.status);
                (fault, InjectedOutage { status, was_hit: false.into() }.into())
            }),
        }
    }

    /// An outage has hit only work that sent a request.
    pub fn note(&self, sabotage: &Sabotage) {
        if let Some((fault, _)) =
            sabotage.upstream.as_ref().filter(|(_, outage)| outage.was_hit.load(Relaxed))
        {
            self.injections.note_hit(fault, &self.record.call.id);
        }
    }
}

impl Sabotage {
    pub fn outage(&self) -> Option<Arc<InjectedOutage>> {
        self.upstream.as_ref().map(|(_, outage)| outage.clone())
    }

    /// A fault for one caller must not open a circuit, which would fail everyone's calls.
    pub fn spares_other_callers(&self) -> bool {
        self.slow
            .iter()
            .chain(self.upstream.iter().map(|(fault, _)| fault))
            .any(|fault| fault.scope.caller.is_some())
    }

    pub async fn hold_up(&self, work: &Work<'_>) -> Result<(), Failure> {
        let Some(fault) = &self.slow else { return Ok(()) };
        let allowed = work.timeout(jiff::Timestamp::now())?;
        sleep(fault.delay().min(allowed)).await;
        if fault.delay() < allowed {
            return Ok(());
        }
        let message =
            format!("The skill did not finish in time, because of the injected fault {}.", fault.id);
        Err(Failure::transient(Code::TIMEOUT, message).doubted(true))
    }
}

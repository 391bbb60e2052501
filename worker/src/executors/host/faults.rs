//! Applies the faults that an operator has injected to the steps of one attempt.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use skillet_engine::Record;
use skillet_sandbox::InjectedOutage;
use skillet_skill::{Code, Failure, Manifest};
use skillet_store::{FaultKind, Injection, Injections};
use tokio::time::sleep;

pub(super) struct FaultInjector<'a> {
    pub injections: &'a Injections,
    pub record: &'a Record,
}

/// The injected faults that cover one execution of a step.
#[derive(Default)]
pub(super) struct StepFaults {
    slow: Option<Injection>,
    upstream: Option<(Injection, Arc<InjectedOutage>)>,
}

impl FaultInjector<'_> {
    pub fn withholds_grants(&self, skill: &Manifest) -> bool {
        !skill.needs.is_empty()
            && self.injections.apply(&[FaultKind::MissingGrant], self.record, &skill.name).is_some()
    }

    pub fn for_step(&self, skill: &Manifest) -> StepFaults {
        let upstream = [FaultKind::UpstreamError, FaultKind::UpstreamTimeout];
        StepFaults {
            slow: self.injections.apply(&[FaultKind::SlowSkill], self.record, &skill.name),
            upstream: self.injections.find(&upstream, self.record, &skill.name).map(|fault| {
                let status = (fault.kind == FaultKind::UpstreamError).then_some(fault.status);
                (fault, InjectedOutage { status, was_hit: false.into() }.into())
            }),
        }
    }

    /// An injected outage counts as a hit only if the step sent a request.
    pub fn record_hits(&self, faults: &StepFaults) {
        if let Some((fault, outage)) = &faults.upstream
            && outage.was_hit.load(Relaxed)
        {
            self.injections.note_hit(fault, &self.record.call.id);
        }
    }
}

impl StepFaults {
    pub fn outage(&self) -> Option<Arc<InjectedOutage>> {
        self.upstream.as_ref().map(|(_, outage)| outage.clone())
    }

    /// A fault that is limited to one caller does not count towards a circuit breaker.
    pub fn target_one_caller(&self) -> bool {
        let mut faults = self.slow.iter().chain(self.upstream.iter().map(|(fault, _)| fault));
        faults.any(|fault| fault.scope.caller.is_some())
    }

    /// Waits out an injected delay. The step fails if the delay is as long as the step's timeout.
    pub async fn delay(&self, timeout: impl FnOnce() -> Result<Duration, Failure>) -> Result<(), Failure> {
        let Some(fault) = &self.slow else { return Ok(()) };
        let timeout = timeout()?;
        sleep(fault.delay().min(timeout)).await;
        if fault.delay() < timeout {
            return Ok(());
        }
        let message =
            format!("The skill did not finish in time, because of the injected fault {}.", fault.id);
        Err(Failure::transient(Code::TIMEOUT, message).doubted(true))
    }
}

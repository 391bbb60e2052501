//! What an executor can use: the context of one attempt, and within it the context of one step.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;
use skillet_engine::{
    Attempt, AttemptOutcome, AttemptReport, Host, InvocationId, Journal, Progress, Record, Work,
};
use skillet_isolate::skills as isolated;
use skillet_sandbox::{InjectedOutage, WriteLog};
use skillet_skill::{Effects, Failure, JsonText, Lease, Manifest};
use skillet_store::{Mirror, Store};
use tokio::sync::Semaphore;

use super::{
    capabilities::Capabilities,
    faults::{FaultInjector, StepFaults},
    meter::Meter,
    package::{LoadedPackage, LoadedPlan},
};
use crate::{
    cases::Fixtures,
    limits::{Circuit, CircuitBreakers, GuestThreads},
};

pub(crate) struct AttemptContext<'a> {
    pub capabilities: &'a Arc<Capabilities>,
    pub skills: &'a LoadedPlan,
    pub id: &'a InvocationId,
    pub caller: &'a str,
    /// `None` in a test case, as are `threads`, `record` and `lease`.
    pub guards: Option<&'a Guards>,
    pub threads: Option<&'a Arc<GuestThreads>>,
    /// Also `None` on the fast path, where the call has no record yet.
    pub record: Option<&'a Record>,
    pub lease: Option<Arc<dyn Lease>>,
    pub write_log: Option<Arc<dyn WriteLog>>,
    /// In a test case, these replace the operator's grants, the network, the databases and the LLM.
    pub fixtures: Option<&'a Fixtures>,
    /// The permit for the one sandbox instance that every call is sure to get.
    pub own_instance: Semaphore,
    pub meter: Mutex<Meter>,
}

/// What can stop a step in a worker before the step starts: a disabled skill, an open circuit or an injected fault.
pub(crate) struct Guards {
    pub registry: Arc<Mirror>,
    pub breakers: CircuitBreakers,
    /// Gives the injected faults, and the clock by which timeouts are judged.
    pub store: Store,
}

/// The engine's report on an attempt, with what the attempt used and logged.
pub(crate) struct MeteredAttempt {
    pub outcome: AttemptOutcome,
    pub progress: Progress,
    pub meter: Meter,
}

pub(crate) struct StepContext<'a> {
    pub attempt: &'a AttemptContext<'a>,
    pub work: &'a Work<'a>,
    faults: StepFaults,
}

impl<'a> AttemptContext<'a> {
    pub fn new(capabilities: &'a Arc<Capabilities>, skills: &'a LoadedPlan, id: &'a InvocationId) -> Self {
        Self {
            capabilities,
            skills,
            id,
            caller: "",
            guards: None,
            threads: None,
            record: None,
            lease: None,
            write_log: None,
            fixtures: None,
            own_instance: Semaphore::new(1),
            meter: Mutex::default(),
        }
    }

    /// Attempt number 1 in this context, with no deadline.
    pub fn first_attempt<'b>(&'b self, arguments: &'b JsonText, journal: &'b dyn Journal) -> Attempt<'b> {
        let plan = &self.skills.plan;
        Attempt { id: self.id, plan, arguments, number: 1, deadline: Timestamp::MAX, host: self, journal }
    }

    pub fn finish(self, AttemptReport { outcome, progress }: AttemptReport) -> MeteredAttempt {
        MeteredAttempt { outcome, progress, meter: self.meter.into_inner() }
    }

    /// Whose share of the child processes the attempt uses.
    pub fn owner(&self) -> String {
        isolated::owner(self.caller, &self.skills.plan.root)
    }

    /// Disabling the skill that was called also stops the skills that it calls.
    pub(super) fn check_enabled(&self, skill: &Manifest) -> Result<(), Failure> {
        let Some(guards) = self.guards else { return Ok(()) };
        let check = |skill: &Manifest| guards.registry.history(&skill.name).check_enabled(&skill.version);
        check(&self.skills.plan.root).and_then(|()| check(skill)).map_err(Failure::permanent)
    }

    pub(super) fn fault_injector(&self) -> Option<FaultInjector<'a>> {
        Some(FaultInjector { injections: &self.guards?.store.injections, record: self.record? })
    }

    pub(super) fn circuit(&self, work: &Work) -> Circuit {
        let package = self.skills.package(work.skill).digest;
        Circuit { package, step: work.step_name().into(), caller: self.caller.into() }
    }
}

impl<'a> StepContext<'a> {
    pub(super) fn new(attempt: &'a AttemptContext<'a>, work: &'a Work<'a>) -> Self {
        Self { attempt, work, faults: StepFaults::default() }
    }

    /// The package of the skill that the step belongs to.
    pub fn package(&self) -> &Arc<LoadedPackage> {
        self.attempt.skills.package(self.work.skill)
    }

    /// Evaluates each template in a part of the step's config.
    pub async fn fill(&self, config: &Value) -> Result<Value, Failure> {
        self.attempt.fill(self.work.scope, config).await
    }

    /// How long the step may take, from now.
    pub fn timeout(&self) -> Result<Duration, Failure> {
        self.work.timeout(self.attempt.now())
    }

    /// Only irreversible work has a lease. Other work may be repeated, so its writes need not wait for the ledger.
    pub fn lease(&self) -> Option<Arc<dyn Lease>> {
        self.attempt.lease.clone().filter(|_| self.work.at_most_once)
    }

    /// Only idempotent work logs its writes, because only that is repeated without a person's decision.
    pub fn write_log(&self) -> Option<Arc<dyn WriteLog>> {
        self.attempt
            .write_log
            .clone()
            .filter(|_| self.work.effects != Effects::None && !self.work.at_most_once)
    }

    /// The injected outage that the step's HTTP requests meet, if any.
    pub fn outage(&self) -> Option<Arc<InjectedOutage>> {
        self.faults.outage()
    }

    /// Looks up the injected faults that cover the step, and waits out an injected delay.
    pub async fn inject_faults(&mut self) -> Result<(), Failure> {
        let Some(injector) = self.attempt.fault_injector() else { return Ok(()) };
        self.faults = injector.for_step(self.work.skill);
        self.faults.delay(|| self.timeout()).await
    }

    /// Reports a finished execution to the meter, the circuit breaker and the injected faults.
    pub fn record(&self, time: Duration, failure: Option<&Failure>) {
        let Self { attempt, work, faults } = self;
        attempt.meter.lock().add_time(time);
        attempt.fault_injector().inspect(|injector| injector.record_hits(faults));
        if let Some(guards) = attempt.guards.filter(|_| !faults.target_one_caller()) {
            guards.breakers.record(attempt.circuit(work), &work.skill.name, attempt.id, failure);
        }
    }
}

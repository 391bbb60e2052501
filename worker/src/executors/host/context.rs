//! What an executor can use: the context of one attempt, and within it the context of one step.

use std::{
    fmt::Display,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;
use skillet_egress::{InjectedOutage, OutageKind, RequestLog, RunContext, WriteLog};
use skillet_engine::{
    Attempt, AttemptOutcome, AttemptReport, Host, Interrupted, InvocationId, Journal, Progress, Record, Work,
};
use skillet_isolate::skills as isolated;
use skillet_skill::{
    Code, Conditions, Effects, Failure, JsonText, Lease, Manifest, Name, Problem, Redactor, Retry, RunLimits,
    UserToken, UserTokens,
    template::{Absent, Scope},
};
use skillet_store::{FaultKind, Injection, Injections};
use tokio::{sync::Semaphore, time::sleep};

use super::{
    call_files::CallFiles,
    capabilities::Capabilities,
    meter::Meter,
    package::{LoadedPackage, LoadedPlan},
    request::RequestEntry,
    tokens::TokenSource,
};
use crate::{
    cases::Fixtures,
    limits::{Circuit, CircuitBreakers, GuestThreads},
    store::WorkerStore,
};

pub(crate) struct AttemptContext<'a> {
    pub capabilities: &'a Arc<Capabilities>,
    pub skills: &'a LoadedPlan,
    pub id: &'a InvocationId,
    pub caller: &'a str,
    /// The values that every template of the call can read, among them its subject.
    pub globals: Scope,
    pub conditions: Conditions,
    /// The first attempt is number 1.
    pub number: u32,
    /// `None` in a test case, as are `record` and `lease`.
    pub guards: Option<&'a Guards>,
    /// Also `None` on the fast path, where the call has no record yet.
    pub record: Option<&'a Record>,
    pub lease: Option<Arc<dyn Lease>>,
    pub write_log: Option<Arc<dyn WriteLog>>,
    pub request_log: Option<Arc<dyn RequestLog>>,
    /// The end user's tokens. A step gets them only through [`StepContext::credential`].
    pub tokens: Option<&'a dyn TokenSource>,
    /// In a test case, these replace the operator's grants, the network, the databases and the LLM.
    pub fixtures: Option<&'a Fixtures>,
    pub files: CallFiles<'a>,
    /// The permit for the one sandbox instance that every call is sure to get.
    pub own_instance: Semaphore,
    pub meter: Mutex<Meter>,
}

/// What holds a step in check in a worker: a disabled skill, an open circuit or an injected fault can stop the step,
/// and a busy guest moves to threads of a lower priority.
pub(crate) struct Guards {
    pub breakers: CircuitBreakers,
    pub threads: Arc<GuestThreads>,
    /// Gives the registry, the injected faults, and the clock by which timeouts are judged.
    pub store: Arc<WorkerStore>,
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
    /// The request of a step with effects, as a ticket would show it.
    pub request: Option<RequestEntry>,
    /// The injected faults that cover this execution of the step.
    slow: Option<Injection>,
    upstream: Option<(Injection, Arc<InjectedOutage>)>,
}

impl<'a> AttemptContext<'a> {
    pub fn new(capabilities: &'a Arc<Capabilities>, skills: &'a LoadedPlan, id: &'a InvocationId) -> Self {
        Self {
            capabilities,
            skills,
            id,
            caller: "",
            globals: Scope::of_call(None),
            conditions: Conditions::default(),
            number: 1,
            guards: None,
            record: None,
            lease: None,
            write_log: None,
            request_log: None,
            tokens: None,
            fixtures: None,
            files: CallFiles::new(None),
            own_instance: Semaphore::new(1),
            meter: Mutex::default(),
        }
    }

    /// Runs one attempt onward from `progress`. A call without a record has no deadline.
    pub async fn run(
        &self,
        arguments: &JsonText,
        journal: &dyn Journal,
        progress: Progress,
    ) -> Result<MeteredAttempt, Interrupted> {
        let Self { id, skills, number, .. } = *self;
        let deadline = self.record.map_or(Timestamp::MAX, Record::deadline);
        let attempt = Attempt {
            id,
            plan: &skills.plan,
            arguments,
            globals: &self.globals,
            conditions: &self.conditions,
            number,
            deadline,
            host: self,
            journal,
        };
        let AttemptReport { outcome, progress } = attempt.run(progress).await?;
        let mut meter = std::mem::take(&mut *self.meter.lock());
        if let AttemptOutcome::Ended { ending, whole_output } = &outcome
            && let Some(output) = whole_output.as_ref().or(ending.output().map(|output| &output.json))
        {
            // The work is done, so a result without its list of files is better than none. The output has their ids.
            meter.files = self.result_files(output.as_str()).await.unwrap_or_default();
        }
        if self.files.were_needed.load(Relaxed) {
            return Err(Interrupted);
        }
        Ok(MeteredAttempt { outcome, progress, meter })
    }

    /// Whose share of the child processes the attempt uses.
    pub fn owner(&self) -> String {
        isolated::owner(self.caller, &self.skills.plan.root)
    }

    /// Disabling the skill that was called also stops the skills that it calls.
    pub(super) fn check_enabled(&self, skill: &Manifest) -> Result<(), Failure> {
        let Some(guards) = self.guards else { return Ok(()) };
        let check = |skill: &Manifest| guards.store.mirror.history(&skill.name).check_enabled(&skill.version);
        check(&self.skills.plan.root).and_then(|()| check(skill)).map_err(Failure::permanent)
    }

    /// Refuses a skill that lists a credential, unless every skill that leads to it does too.
    pub(super) fn check_credentials(&self, skill: &Manifest) -> Result<(), Failure> {
        for credential in &skill.credentials {
            let Some(Manifest { name, .. }) = self.skills.plan.withholder(skill, credential) else {
                continue;
            };
            let message = format!(
                "`{}` needs the credential `{credential}`, which `{name}` does not pass on.",
                skill.name
            );
            let fix = format!(
                "If it may have the user's token, the author of `{name}` must list it under `dependencies.credentials`."
            );
            return Err(Failure::permanent(Problem::new(
                Code::CAPABILITY_DENIED,
                message,
                fix,
                Retry::Never,
            )));
        }
        Ok(())
    }

    /// Faults are injected only into a call that has a record.
    pub(super) fn injections(&self) -> Option<(&'a Injections, &'a Record)> {
        Some((&self.guards?.store.injections, self.record?))
    }

    pub(super) fn circuit(&self, work: &Work) -> Circuit {
        let package = self.skills.package(work.skill).digest;
        Circuit { package, step: work.step_name().into(), caller: self.caller.into() }
    }
}

impl<'a> StepContext<'a> {
    pub(super) fn new(attempt: &'a AttemptContext<'a>, work: &'a Work<'a>) -> Self {
        Self { attempt, work, request: None, slow: None, upstream: None }
    }

    /// The package of the skill that the step belongs to.
    pub fn package(&self) -> &Arc<LoadedPackage> {
        self.attempt.skills.package(self.work.skill)
    }

    /// Evaluates each template in a part of the step's config.
    pub async fn fill(&self, config: &Value) -> Result<Value, Failure> {
        self.attempt.fill(self.work.scope, config).await
    }

    /// As [`Self::fill`], but a field whose value is absent is left out, where it would be null.
    pub async fn fill_present(&self, config: &Value) -> Result<Value, Failure> {
        isolated::fill(&self.attempt.owner(), self.work.scope, config, Absent::LeftOut).await
    }

    /// The end user's token for a credential that the step's own skill lists.
    pub fn credential(&self, name: &Name) -> Result<UserToken, Failure> {
        let skill = self.work.skill;
        let token =
            self.attempt.tokens.filter(|_| skill.credentials.contains(name)).and_then(|it| it.token(name));
        token.ok_or_else(|| {
            Failure::permanent(Problem { retry: Retry::NewId, ..UserToken::missing(&skill.name, name) })
        })
    }

    /// Every token that the step's skill has. A server may repeat to one step what another step sent.
    pub fn credentials(&self) -> UserTokens {
        let names = self.work.skill.credentials.iter();
        names.filter_map(|name| Some((name.clone(), self.credential(name).ok()?))).collect()
    }

    /// Whether a repeat of the call has replaced a token that a server has just refused.
    pub async fn has_a_newer_token(&self, name: &Name, refused: &UserToken) -> bool {
        let Some(tokens) = self.attempt.tokens else { return false };
        tokens.refresh().await;
        self.credential(name).is_ok_and(|token| token != *refused)
    }

    /// Describes the step to `egress`, for a step that sends requests itself.
    pub fn run_context(&self) -> Result<RunContext<'_>, Failure> {
        let Self { attempt, work, .. } = self;
        let limits = RunLimits { timeout: self.timeout()?, ..work.skill.limits };
        Ok(RunContext {
            arguments: work.arguments.as_str(),
            idempotency_key: &work.idempotency_key,
            attempt: work.attempt,
            subject: attempt.globals.subject(),
            limits: attempt.capabilities.sandbox.cap(limits),
            needs: &work.skill.needs,
            effects: work.effects,
            mocks: attempt.fixtures.map(|fixtures| &fixtures.mocks),
            outage: self.outage(),
            lease: self.lease(),
            write_log: self.write_log(),
            other_keys: None,
            // A step describes its one request itself, before its marker is stored.
            request_log: None,
            step: work.path,
        })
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
        let is_idempotent = self.work.effects != Effects::None && !self.work.at_most_once;
        self.attempt.write_log.clone().filter(|_| is_idempotent)
    }

    /// Only work with effects logs its requests.
    pub fn request_log(&self) -> Option<Arc<dyn RequestLog>> {
        let has_effects = self.work.effects != Effects::None || self.work.at_most_once;
        self.attempt.request_log.clone().filter(|_| has_effects)
    }

    /// Removes the secrets and the end user's tokens that the step's skill has.
    pub fn redactor(&self) -> Result<Redactor, Failure> {
        let run = self.run_context()?;
        let tokens = self.credentials();
        let secrets = self.attempt.capabilities.sandbox.egress.secrets(&run);
        let tokens = tokens.iter().map(|(name, token)| (name.as_str(), token.expose()));
        Ok(Redactor::new(secrets.map(|(name, value)| (name.as_str(), value)).chain(tokens)))
    }

    /// The injected outage that the step's HTTP requests meet, if any.
    pub fn outage(&self) -> Option<Arc<InjectedOutage>> {
        self.upstream.as_ref().map(|(_, outage)| outage.clone())
    }

    /// Looks up the injected faults that cover the step, and waits out an injected delay. The step fails if the delay
    /// is as long as the step's timeout.
    pub async fn inject_faults(&mut self) -> Result<(), Failure> {
        let Some((injections, record)) = self.attempt.injections() else { return Ok(()) };
        let skill = &self.work.skill.name;
        self.slow = injections.apply(&[FaultKind::SlowSkill], record, skill);
        let upstream = [FaultKind::UpstreamError, FaultKind::UpstreamTimeout, FaultKind::DropReply];
        // A composite's write is often made by a skill that it calls.
        let of_the_whole_call = || injections.find(&[FaultKind::DropReply], record, &record.call.pin.name);
        self.upstream = injections.find(&upstream, record, skill).or_else(of_the_whole_call).map(|fault| {
            let kind = match fault.kind {
                FaultKind::UpstreamError => OutageKind::Status(fault.status),
                FaultKind::DropReply => OutageKind::DroppedReply { reads: fault.scope.reads },
                _ => OutageKind::Silence,
            };
            (fault, InjectedOutage::new(kind).into())
        });
        let Some(fault) = &self.slow else { return Ok(()) };
        let timeout = self.timeout()?;
        sleep(fault.delay().min(timeout)).await;
        if fault.delay() < timeout {
            return Ok(());
        }
        let message =
            format!("The skill did not finish in time, because of the injected fault {}.", fault.id);
        Err(Failure::transient(Code::TIMEOUT, message).doubted(true))
    }

    /// Reports a finished execution to the log of requests, the meter, the injected faults and the circuit breaker.
    pub fn record(&self, time: Duration, failure: Option<&Failure>) {
        let Self { attempt, work, request, slow, upstream } = self;
        request.iter().for_each(|request| request.finish_with_step(failure));
        attempt.meter.lock().usage.run_micros += time.as_micros() as u64;
        let Some(guards) = attempt.guards else { return };
        // An injected outage counts as a hit only if the step sent a request.
        if let Some((fault, _)) = upstream.as_ref().filter(|(_, outage)| outage.was_hit()) {
            guards.store.injections.note_hit(fault, attempt.id);
        }
        // A fault that is limited to one caller does not count towards a circuit breaker.
        let mut faults = slow.iter().chain(upstream.iter().map(|(fault, _)| fault));
        if faults.all(|fault| fault.scope.caller.is_none()) {
            // All the calls of one subject count as one, so that no single user can open the circuit.
            let user = attempt.globals.subject();
            let source: &dyn Display = if let Some(user) = &user { user } else { attempt.id };
            guards.breakers.record(attempt.circuit(work), &work.skill.name, source, failure);
        }
    }
}

//! Does the work of one attempt's steps, and adds up what it used.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::FutureExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use skillet_database::Query;
use skillet_engine::{Ending, Host, InvocationId, Outcome, Record, Task, Usage, Work};
use skillet_isolate::skills as isolated;
use skillet_sandbox::{RunContext, WriteLog};
use skillet_skill::{
    Code, Effects, Failure, FailureKind, Grant, JsonText, Lease, Manifest, Name, Problem, Retry, RunLimits,
    limits, output::Output, template::Scope, text::clip,
};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::{
    Tools,
    breaker::Circuit,
    drill::{Drill, Sabotage},
    pull::Shared,
    ready::Prepared,
    rehearsal::Set,
};

pub(crate) struct Workbench<'a> {
    tools: &'a Arc<Tools>,
    prepared: &'a Prepared,
    call: &'a InvocationId,
    fleet: Option<&'a Shared>,
    /// Whose circuits the work goes by, in a fleet.
    caller: &'a str,
    drill: Option<Drill<'a>>,
    set: Option<&'a Set>,
    /// A person has asked for this run, so an open circuit does not stop it.
    insist: bool,
    lease: Option<Arc<dyn Lease>>,
    write_log: Option<Arc<dyn WriteLog>>,
    own_place: Semaphore,
    meter: Mutex<Meter>,
}

#[derive(Default)]
pub(crate) struct Meter {
    usage: Usage,
    pub logs: String,
}

#[async_trait]
impl Host for Workbench<'_> {
    fn now(&self) -> Timestamp {
        let now = Timestamp::now();
        self.set.and_then(|set| now.checked_add(set.stage.skipped()).ok()).unwrap_or(now)
    }

    fn chance(&self) -> f64 {
        if self.set.is_some() { 0.5 } else { fastrand::f64() }
    }

    fn instructions(&self, skill: &Manifest, arguments: &JsonText) -> Result<Vec<u8>, Failure> {
        let output = skillet_skill::instructions::output(
            &self.prepared.package(skill).resources,
            &arguments.to_value(),
        );
        Ok(output
            .map_err(|problem| Failure::new(FailureKind::InvalidInput, problem))?
            .to_string()
            .into_bytes())
    }

    fn admit_skill(&self, skill: &Manifest) -> Result<(), Failure> {
        self.check_enabled(skill)?;
        self.check_vouched_for(skill)?;
        let withheld = self.drill.is_some_and(|drill| drill.withholds_grants(skill));
        let missing: Vec<Grant> = skill
            .required_needs()
            .filter(|need| withheld || !self.tools.granted.contains(need))
            .cloned()
            .collect();
        if !missing.is_empty() && self.set.is_none() {
            return Err(Grant::denied(&skill.name, &missing));
        }
        self.prepared
            .package(skill)
            .refusal()
            .map_or(Ok(()), |problem| Err(Failure::permanent(problem.clone())))
    }

    fn admit_work(&self, work: &Work) -> Result<(), Failure> {
        self.check_enabled(work.skill)?;
        self.fleet
            .filter(|_| !self.insist)
            .map_or(Ok(()), |fleet| fleet.breakers.admit(&self.circuit(work), &work.skill.name))
    }

    async fn perform(&self, work: Work<'_>) -> Result<Vec<u8>, Failure> {
        let started = Instant::now();
        let sabotage = self.drill.map(|drill| drill.sabotage(work.skill)).unwrap_or_default();
        let result = self.task(&work, &sabotage).await;
        self.drill.inspect(|drill| drill.note(&sabotage));
        self.meter.lock().usage.run_micros += started.elapsed().as_micros() as u64;
        if let Some(fleet) = self.fleet.filter(|_| !sabotage.spares_other_callers()) {
            fleet.breakers.note(self.circuit(&work), &work.skill.name, self.call, result.as_ref().err());
        }
        result
    }

    fn traces_data(&self) -> bool {
        skillet_telemetry::with_data()
    }

    async fn check(
        &self,
        skill: &Arc<Manifest>,
        arguments: &JsonText,
        returned: Vec<u8>,
    ) -> Result<Output, Problem> {
        isolated::check_output(&self.owner(), skill, arguments, returned).await
    }

    async fn hand_over(
        &self,
        skill: &Arc<Manifest>,
        arguments: Map<String, Value>,
    ) -> Result<JsonText, Problem> {
        isolated::hand_over(&self.owner(), arguments, skill).await
    }

    async fn fill(&self, scope: &Scope, config: &Value) -> Result<Value, Failure> {
        isolated::fill(&self.owner(), scope, config).await
    }

    async fn holds(&self, scope: &Scope, condition: &str) -> Result<bool, Failure> {
        isolated::holds(&self.owner(), scope, condition).await
    }
}

impl<'a> Workbench<'a> {
    pub fn new(tools: &'a Arc<Tools>, prepared: &'a Prepared, call: &'a InvocationId) -> Self {
        Self {
            tools,
            prepared,
            call,
            fleet: None,
            caller: "",
            drill: None,
            set: None,
            insist: false,
            lease: None,
            write_log: None,
            own_place: Semaphore::new(1),
            meter: Mutex::default(),
        }
    }

    /// A call that is only offered has no record yet.
    pub fn in_a_fleet(self, fleet: &'a Shared, caller: &'a str, record: Option<&'a Record>) -> Self {
        let drill = record.map(|record| Drill { injections: &fleet.store.injections, record });
        Self {
            fleet: Some(fleet),
            caller,
            drill,
            insist: record.is_some_and(|record| record.ticket.is_some()),
            ..self
        }
    }

    pub fn under(self, lease: Arc<dyn Lease>) -> Self {
        Self { lease: Some(lease), ..self }
    }

    pub fn logging_writes(self, log: Arc<dyn WriteLog>) -> Self {
        Self { write_log: Some(log), ..self }
    }

    pub fn on(self, set: Option<&'a Set>) -> Self {
        Self { set, ..self }
    }

    pub fn into_meter(self) -> Meter {
        self.meter.into_inner()
    }

    /// Disabling the skill that was called also stops the skills that it calls.
    fn check_enabled(&self, skill: &Manifest) -> Result<(), Failure> {
        let Some(fleet) = self.fleet else { return Ok(()) };
        let check = |skill: &Manifest| fleet.registry.history(&skill.name).check_enabled(&skill.version);
        check(&self.prepared.plan.root).and_then(|()| check(skill)).map_err(Failure::permanent)
    }

    /// A skill of another pool has other publishers, who must not get this pool's grants just by asking.
    fn check_vouched_for(&self, skill: &Manifest) -> Result<(), Failure> {
        let root = &self.prepared.plan.root;
        let Some(grant) = skill
            .needs
            .difference(&root.needs)
            .find(|grant| **grant != Grant::Llm)
            .filter(|_| skill.pool != root.pool)
        else {
            return Ok(());
        };
        let message = format!(
            "`{}` is of the pool `{}`, and asks the pool `{}` for {grant}.",
            skill.name, skill.pool, root.pool
        );
        let fix = format!(
            "If it may have that, the author of `{}` must list it under `dependencies` too.",
            root.name
        );
        Err(Failure::permanent(Problem::new(Code::CAPABILITY_DENIED, message, fix, Retry::Never)))
    }

    /// Other work may be repeated, and so it need not wait for the ledger.
    fn lease_for(&self, work: &Work) -> Option<Arc<dyn Lease>> {
        self.lease.clone().filter(|_| work.once)
    }

    fn owner(&self) -> String {
        isolated::owner(self.caller, &self.prepared.plan.root)
    }

    fn circuit(&self, work: &Work) -> Circuit {
        Circuit {
            package: self.prepared.package(work.skill).digest,
            step: work.step.into(),
            caller: self.caller.into(),
        }
    }

    async fn task(&self, work: &Work<'_>, sabotage: &Sabotage) -> Result<Vec<u8>, Failure> {
        sabotage.hold_up(work).await?;
        match &work.task {
            Task::Component { path, arguments } => self.component(work, path, arguments, sabotage).await,
            Task::Template { path, scope } => self.template(work, path, scope).await,
            Task::Query { database, sql, params, max_rows } => {
                let may_write = work.effects != Effects::None;
                let query = Query {
                    skill: work.skill.name.to_string(),
                    sql: sql.clone(),
                    params: params.clone(),
                    max_rows: *max_rows,
                    may_write,
                    timeout: work.timeout(self.now())?,
                    lease: self.lease_for(work),
                };
                self.set
                    .map_or(&self.tools.databases, |set| &set.databases)
                    .run(&declared_database(work.skill, database)?, query)
                    .await
            }
            Task::Llm { output_schema, .. } if let Some(set) = self.set => {
                set.llm(work.step, *output_schema).await
            }
            Task::Llm { prompt, output_schema } => {
                let llm =
                    self.tools.llm.as_ref().ok_or_else(|| Grant::denied(&work.skill.name, &[Grant::Llm]))?;
                llm.answer(&self.owner(), prompt, *output_schema, work.timeout(self.now())?)
                    .await
                    .map(|answer| answer.to_string().into_bytes())
            }
        }
    }

    async fn component(
        &self,
        work: &Work<'_>,
        path: &str,
        arguments: &JsonText,
        sabotage: &Sabotage,
    ) -> Result<Vec<u8>, Failure> {
        let (tools, package) = (self.tools.clone(), self.prepared.package(work.skill).clone());
        let program = package.programs[path].clone().map_err(Failure::permanent)?;
        let (arguments, key, attempt, effects) =
            (arguments.clone(), work.idempotency_key.clone(), work.attempt, work.effects);
        let _turn = tokio::select! {
            biased;
            own = self.own_place.acquire() => own,
            spare = self.tools.spare_places.acquire() => spare,
        };
        let slot = tools.all_places.clone().acquire_owned().await;
        let limits = RunLimits { timeout: work.timeout(self.now())?, ..work.skill.limits };
        let (stage, outage) = (self.set.map(|set| set.stage.clone()), sabotage.outage());
        let lease = self.lease_for(work);
        let write_log = self.write_log.clone().filter(|_| effects != Effects::None && !work.once);
        let step = work.path.to_owned();
        let run = async move {
            let (_slot, needs) = (slot, &package.manifest.needs);
            let input = RunContext {
                arguments: arguments.as_str(),
                idempotency_key: &key,
                attempt,
                limits,
                needs,
                effects,
                mocks: stage.as_ref(),
                outage,
                lease,
                write_log,
                step: &step,
            };
            tools.sandbox.run(&program, input).await
        };
        let (run, threads) = (Box::pin(run), self.fleet.map(|fleet| fleet.threads.clone()));
        let run = async move {
            match threads {
                Some(threads) => threads.share(run).await,
                None => Some(run.await),
            }
        };
        // Steps may run side by side, and so each has a task.
        let run = match work.path {
            "" => AssertUnwindSafe(run).catch_unwind().await.ok(),
            _ => AbortOnDropHandle::new(tokio::spawn(run.in_current_span())).await.ok(),
        };
        let run = run.flatten().ok_or_else(host_fault)?;
        metrics::counter!("skillet_fuel_used_total", "skill" => work.skill.name.to_string())
            .increment(run.fuel);
        let mut meter = self.meter.lock();
        meter.usage.fuel = meter.usage.fuel.saturating_add(run.fuel);
        meter.usage.peak_memory_bytes = meter.usage.peak_memory_bytes.max(run.peak_memory_bytes);
        meter.log(work.path, &run.logs);
        run.result
    }

    async fn template(&self, work: &Work<'_>, path: &str, scope: &Scope) -> Result<Vec<u8>, Failure> {
        let (source, owner) = (self.prepared.package(work.skill).templates[path].clone(), self.owner());
        let limit = work.timeout(self.now())?;
        let rendered = timeout(limit, isolated::render(&owner, scope, path, source)).await.map_err(|_| {
            Failure::transient(
                Code::TIMEOUT,
                format!("The template `{path}` did not finish within {limit:.1?}."),
            )
        })?;
        Ok(rendered?.as_str().into())
    }
}

impl Meter {
    pub fn into_outcome(self, ending: Ending, queue_wait: Duration) -> Outcome {
        let usage = Usage { queue_wait_micros: queue_wait.as_micros() as u64, ..self.usage };
        Outcome { ending, finished_at: Timestamp::now(), usage: Some(usage), logs: self.logs }
    }

    /// When the steps log more than a record holds, the latest are kept.
    fn log(&mut self, path: &str, logs: &str) {
        if path.is_empty() {
            // A secret's label can be longer than the secret.
            self.logs.push_str(&logs[..logs.floor_char_boundary(2 * limits::LOG_BYTES)]);
        } else if !logs.is_empty() {
            self.logs.push_str(&format!("[{path}]\n{}\n", logs.trim_end()));
            if let Some(excess @ 1..) = self.logs.len().checked_sub(limits::LOG_BYTES) {
                self.logs.replace_range(..self.logs.floor_char_boundary(excess), "[earlier logs left out]\n");
            }
        }
    }
}

/// A step can choose its database by an expression, and so by an argument.
fn declared_database(skill: &Manifest, name: &str) -> Result<Name, Failure> {
    name.parse().ok().filter(|name: &Name| skill.needs.contains(&Grant::Database(name.clone()))).ok_or_else(
        || {
            let message = format!("`{}` is not among the databases of `{}`.", clip(name, 80), skill.name);
            // The caller has to mend the name, so no retry or degrade hides the mistake.
            Failure::new(
                FailureKind::InvalidInput,
                Problem::new(
                    Code::CAPABILITY_DENIED,
                    message,
                    "Name one that its `dependencies.databases` lists.",
                    Retry::NewId,
                ),
            )
        },
    )
}

fn host_fault() -> Failure {
    let problem = Problem::new(
        Code::SKILL_CRASHED,
        "The worker failed while running the skill.",
        "Tell an operator.",
        Retry::Never,
    );
    Failure::permanent(problem).doubted(true)
}

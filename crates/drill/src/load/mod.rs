//! Generates the drill's calls. Most are made as an agent would make them; a share are also duplicated, repeated,
//! contradicted, abandoned, or looked up by another caller.

mod log;
mod schedule;
mod template;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use fastrand::Rng;
use futures::FutureExt;
pub(crate) use log::{CallLog, Checkpoint};
use parking_lot::Mutex;
pub(crate) use schedule::{CallSpec, Schedule, Source};
use skillet_proto::v1::{self, get_invocation_request::Id, invoke_request::Target};
use skillet_skill::{Code, Digest};
pub(crate) use template::{CallTemplate, SampleCall, as_name, fill};
use tokio::{
    sync::Semaphore,
    time::{Instant, MissedTickBehavior, interval, sleep},
};
use tokio_util::sync::CancellationToken;

use crate::{
    deployment::{Deployment, RETRY_DELAY, WAIT, attempt, get, poll, refusal},
    history::{Acceptance, CallHistory, Holder, Observation, OnceKey},
};

// Each of these is a share of all calls.
const SENT_TWICE_AT_ONCE: f64 = 0.1;
const SENT_AGAIN: f64 = 0.05;
const CONTRADICTED: f64 = 0.02;
const READ_BY_ANOTHER_CALLER: f64 = 0.02;
const ABANDONED_IN_AN_OUTAGE: f64 = 0.2;

/// The refusals after which a router has certainly not stored the request.
const DEFINITE_REFUSALS: [Code; 3] = [Code::OVERLOADED, Code::RATE_LIMITED, Code::REQUEST_ID_CONFLICT];

pub(crate) struct Load {
    pub deployment: Deployment,
    pub log: CallLog,
    /// The kinds of call that the load makes.
    pub specs: Vec<CallSpec>,
    /// Whether the load ends by itself.
    pub is_finite: bool,
    pub run_id: String,
    schedule: Mutex<Schedule>,
    sent_all: CancellationToken,
    seed: u64,
    started: SystemTime,
}

impl Load {
    pub fn new(deployment: Deployment, schedule: Schedule, seed: u64) -> Arc<Self> {
        Arc::new(Self {
            deployment,
            log: CallLog::new(),
            specs: schedule.specs(),
            is_finite: schedule.is_finite(),
            run_id: schedule.run_id.clone(),
            schedule: schedule.into(),
            sent_all: CancellationToken::new(),
            seed,
            started: SystemTime::now(),
        })
    }

    /// Takes the next call of the source at this index out of the schedule.
    pub fn sample(&self, source: usize) -> anyhow::Result<Option<CallSpec>> {
        self.schedule.lock().sample(source)
    }

    /// Makes the scheduled calls at this rate, with at most `concurrency` in flight. Dropping the future stops only
    /// new calls.
    pub async fn sustain(self: Arc<Self>, per_second: f64, concurrency: usize) -> anyhow::Result<()> {
        let _sent_all = self.sent_all.clone().drop_guard();
        let permits = Arc::new(Semaphore::new(concurrency));
        let mut random = Rng::with_seed(self.seed);
        let mut pace = interval(Duration::from_secs_f64(1.0 / per_second));
        pace.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            let calls = self.schedule.lock().next_calls()?;
            if calls.is_empty() {
                return Ok(());
            }
            // Calls that are to race wait until there is room for all of them.
            for racing in calls.chunks(concurrency) {
                let mut admitted = Vec::new();
                for spec in racing {
                    admitted.push((spec, permits.clone().acquire_owned().await?));
                    pace.tick().await;
                }
                for (spec, permit) in admitted {
                    tokio::spawn(self.clone().call(spec.clone(), random.fork()).map(|_| drop(permit)));
                }
            }
        }
    }

    pub fn has_sent_all(&self) -> bool {
        self.sent_all.is_cancelled()
    }

    /// Resolves once the last call has been sent and every call is over. Most loads have no last call.
    pub async fn finished(&self) {
        self.sent_all.cancelled().await;
        while !self.log.is_idle() {
            sleep(RETRY_DELAY).await;
        }
    }

    /// Makes calls at this rate, however many of them are refused or still waiting.
    pub async fn flood(self: Arc<Self>, spec: CallSpec, per_second: f64) {
        let mut pace = interval(Duration::from_secs_f64(1.0 / per_second));
        let mut random = Rng::with_seed(self.seed);
        loop {
            pace.tick().await;
            tokio::spawn(self.clone().call(spec.clone(), random.fork()));
        }
    }

    /// Waits until calls have recovered from a fault that ended at `since`, and returns that time. If the load calls
    /// the fault's `skill`, a call of that skill must succeed. After the load's last call, it is enough that every call
    /// is over.
    pub async fn wait_for_recovery(&self, since: Checkpoint, skill: Option<&str>) -> Option<u64> {
        let skill = skill.filter(|skill| self.specs.iter().any(|spec| spec.skill == *skill));
        let finished_at = || (self.has_sent_all() && self.log.is_idle()).then(|| self.log.now());
        poll(self.deployment.timeout, async || self.log.recovered_at(since, skill).or_else(finished_at)).await
    }

    pub fn request(&self, spec: &CallSpec, number: usize) -> v1::InvokeRequest {
        v1::InvokeRequest {
            target: Some(Target::Skill(spec.skill.clone())),
            request_id: format!("drill-{}-{number}", self.run_id),
            arguments_json: spec.arguments.clone().unwrap_or_else(|| format!(r#"{{"n":{number}}}"#)),
            subject: spec.subject.clone(),
            wait: Some(WAIT),
            ..Default::default()
        }
    }

    /// Makes one call, logs every answer to it, and returns its number in the log. The call is in the log before the
    /// future is first polled, so a load that has sent its last call does not look idle.
    pub fn call(self: Arc<Self>, spec: CallSpec, random: Rng) -> impl Future<Output = usize> {
        let number = self.log.open(|number| {
            let request = self.request(&spec, number);
            CallHistory {
                expected: spec.arguments.is_none().then(|| Digest::of(request.arguments_json.as_bytes())),
                request_id: request.request_id,
                skill: spec.skill.clone(),
                is_irreversible: spec.is_irreversible,
                effects: spec.effects,
                key: spec.key.clone(),
                status: Acceptance::Failed,
                ..CallHistory::default()
            }
        });
        self.follow(number, spec, random)
    }

    async fn follow(self: Arc<Self>, number: usize, spec: CallSpec, mut random: Rng) -> usize {
        let request = self.request(&spec, number);
        let router = random.usize(..1000);
        let [twice, again, contradicted, read_by_another, abandoned] =
            [SENT_TWICE_AT_ONCE, SENT_AGAIN, CONTRADICTED, READ_BY_ANOTHER_CALLER, ABANDONED_IN_AN_OUTAGE]
                .map(|share| random.f64() < share);
        let duplicate = async {
            if twice { self.send_and_wait(number, &request, router + 1, abandoned).await } else { None }
        };
        let (result, _) = tokio::join!(self.send_and_wait(number, &request, router, abandoned), duplicate);
        self.log.close(number);
        let Some(result) = result else { return number };

        let other_router = self.deployment.router(router + 1);
        if again {
            match attempt(other_router, request.clone()).await.map_err(|status| refusal(&status)) {
                Ok(replayed) => drop(self.log.record_answer(number, &replayed)),
                Err(Some(code)) if code == Code::REQUEST_ID_CONFLICT => {
                    self.log.record_refusal(number, code.as_str())
                }
                Err(_) => {}
            }
        }
        if contradicted {
            // The same skill with a trailing space makes a different request under the same id.
            let target = Some(Target::Skill(format!("{} ", spec.skill)));
            let was_accepted = attempt(other_router, v1::InvokeRequest { target, ..request }).await.is_ok();
            self.log.update(number, |call| call.took_a_conflict = was_accepted);
        }
        if read_by_another && let Some(other_caller) = &self.deployment.other_caller {
            let shown = attempt(other_caller, get(Id::InvocationId(result.invocation_id), None)).await;
            self.log.update(number, |call| call.shown_to_a_stranger = shown.is_ok());
        }
        number
    }

    /// Sends the request until a router accepts it, and then only reads the call. Sending an accepted call again
    /// could help it along, and Skillet must finish it with no help.
    async fn send_and_wait(
        &self,
        number: usize,
        request: &v1::InvokeRequest,
        mut router: usize,
        abandons_in_an_outage: bool,
    ) -> Option<Observation> {
        let deadline = Instant::now() + self.deployment.timeout;
        let mut is_accepted = false;
        while Instant::now() < deadline {
            let client = self.deployment.router(router);
            let answer = match is_accepted {
                true => attempt(client, get(Id::RequestId(request.request_id.clone()), Some(WAIT))).await,
                false => attempt(client, request.clone()).await,
            };
            match answer.map_err(|status| refusal(&status)) {
                Ok(call) if call.state() == v1::State::Rejected => {
                    self.record_rejection(number, call);
                    return None;
                }
                Ok(call) => {
                    is_accepted = true;
                    let observed = self.log.record_answer(number, &call);
                    if observed.is_settled() {
                        return Some(observed);
                    }
                }
                Err(Some(code)) if DEFINITE_REFUSALS.contains(&code) => {
                    self.log.record_refusal(number, code.as_str());
                    return None;
                }
                Err(_) => {
                    self.log.update(number, |call| {
                        call.status =
                            if call.answers.is_empty() { Acceptance::Unknown } else { Acceptance::Ok }
                    });
                    if abandons_in_an_outage && !is_accepted {
                        return None;
                    }
                    router += 1;
                    sleep(RETRY_DELAY).await;
                }
            }
        }
        None
    }

    fn record_rejection(&self, number: usize, rejected: v1::Invocation) {
        let once_keys = OnceKey::all_of(&rejected);
        self.log.record_refusal(number, &rejected.problem.unwrap_or_default().code);
        let Some(done) = rejected.already_done else { return };
        let is_outside_the_drill = match &done.first {
            Some(first) => !first.request_id.contains(&self.run_id),
            // A key outlives the record of its call.
            None => done.at.and_then(|at| SystemTime::try_from(at).ok()).is_some_and(|at| at < self.started),
        };
        let holder = Some(Holder { state: done.state, is_outside_the_drill });
        self.log.update(number, |call| (call.once_keys, call.holder) = (once_keys, holder));
    }
}

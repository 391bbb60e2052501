//! The fast path: a quick, pure call runs before it is stored, so its record is written once and it needs no job.
//!
//! Nobody can tell that a pure call ran, and its caller has not been told that it is accepted. So until its record is
//! stored, the call is only a request in flight, and the usual compare-and-set decides between duplicates.

use std::{collections::HashMap, sync::Arc, time::Duration};

use metrics::counter;
use parking_lot::Mutex;
use semver::Version;
use skillet_engine::{Call, Phase, Record};
use skillet_skill::Name;
use skillet_store::{FastPathCall, FastPathResult, Store};
use tokio::{
    sync::oneshot,
    time::{Instant, timeout},
};

/// A declined batch wastes its time, so a skill needs this many quick calls in a row before the fast path is tried.
const MIN_QUICK_STREAK: u32 = 16;
/// The time for a batch's messages, on top of the worker's own timeout.
const NETWORK_ALLOWANCE: Duration = Duration::from_millis(50);
/// The least that a call's deadline and its caller's wait must leave, so that a failed try uses little of either.
const MIN_TIME_LEFT: Duration = Duration::from_secs(1);
/// The limit on a call's arguments, and on its output, with which a full batch fits in one message.
const MAX_BYTES: usize = 32 << 10;
const MAX_BATCH_CALLS: usize = 16;
/// A batch's calls run one after another, so longer calls are spread over more batches, and so over more cores.
const BATCH_RUN_TIME: Duration = Duration::from_millis(1);

type SkillVersion = (Name, Version);

#[derive(Clone, Copy)]
pub struct FastPathLimits {
    /// A run counts as quick if it is shorter than this.
    pub max_run: Duration,
    /// How long a worker may take over one batch.
    pub timeout: Duration,
}

pub(super) struct FastPathBatcher {
    store: Store,
    limits: FastPathLimits,
    skills: Mutex<HashMap<SkillVersion, SkillState>>,
}

#[derive(Default)]
struct SkillState {
    /// How many of the latest calls that this router waited for were quick.
    quick_streak: u32,
    latest_run: Duration,
    /// Calls that arrived in the same tick of the scheduler, and will share their messages.
    pending: Vec<PendingCall>,
}

struct PendingCall {
    call: Arc<Call>,
    result: oneshot::Sender<FastPathResult>,
}

/// A call of the batch may have a record already, and a repeated request must not run.
struct MayBeARepeat;

impl FastPathBatcher {
    pub fn new(store: Store, limits: FastPathLimits) -> Self {
        Self { store, limits, skills: Mutex::default() }
    }

    /// The longest that a call spends on the fast path.
    pub fn timeout(&self) -> Duration {
        self.limits.timeout + NETWORK_ALLOWANCE
    }

    /// Notes how long a new call ran, if its caller waited for the result.
    pub fn learn_from(&self, record: &Record) {
        if record.outcome().is_none() {
            return;
        }
        let mut skills = self.skills.lock();
        let skill = skills.entry(skill_version(&record.call)).or_default();
        match self.quick_run_time(record) {
            Some(run) => {
                skill.quick_streak = skill.quick_streak.saturating_add(1);
                skill.latest_run = run;
            }
            None => skill.quick_streak = 0,
        }
    }

    /// Returns the first record to store for a pure call: finished if a worker ran the call at once, or else unchanged.
    pub async fn try_run(self: &Arc<Self>, record: Record, reply_by: Instant) -> Record {
        let call = &record.call;
        let is_eligible = record.phase == Phase::Queued
            && call.skills.is_empty()
            && call.arguments.as_str().len() <= MAX_BYTES
            && reply_by >= Instant::now() + MIN_TIME_LEFT
            && call.deadline.duration_since(call.accepted_at).unsigned_abs() >= MIN_TIME_LEFT
            && !self.store.injections.covers(&record);
        let Some(result) = is_eligible.then(|| self.enqueue(call)).flatten() else { return record };
        match result.await {
            Ok(FastPathResult { progress, outcome }) => record.finished_on_fast_path(progress, outcome),
            Err(_) => record,
        }
    }

    /// Adds the call to its skill's next batch, unless the skill is not known to be quick.
    fn enqueue(self: &Arc<Self>, call: &Arc<Call>) -> Option<oneshot::Receiver<FastPathResult>> {
        let mut skills = self.skills.lock();
        let skill =
            skills.get_mut(&skill_version(call)).filter(|skill| skill.quick_streak >= MIN_QUICK_STREAK)?;
        if skill.pending.is_empty() {
            tokio::spawn(self.clone().flush(skill_version(call)));
        }
        let (sender, receiver) = oneshot::channel();
        skill.pending.push(PendingCall { call: call.clone(), result: sender });
        Some(receiver)
    }

    async fn flush(self: Arc<Self>, skill: SkillVersion) {
        let mut skills = self.skills.lock();
        let Some(SkillState { pending, latest_run, .. }) = skills.get_mut(&skill) else { return };
        let size = (BATCH_RUN_TIME.div_duration_f64(*latest_run) as usize).clamp(1, MAX_BATCH_CALLS);
        while !pending.is_empty() {
            tokio::spawn(self.clone().send(pending.drain(..size.min(pending.len())).collect()));
        }
    }

    async fn send(self: Arc<Self>, batch: Vec<PendingCall>) {
        let Some(first) = batch.first().map(|first| first.call.clone()) else { return };
        let calls = || batch.iter().map(|pending| &*pending.call);
        let request = async {
            if !self.store.ledger.seem_free(calls().map(|call| &call.id)).await {
                return Err(MayBeARepeat);
            }
            Ok(self.store.fast_path.send(first.pin.clone(), calls().map(FastPathCall::of).collect()).await)
        };
        let results = match timeout(self.timeout(), request).await {
            Ok(Ok(results)) => results,
            Ok(Err(MayBeARepeat)) => return count("withheld", batch.len()),
            Err(_timed_out) => Vec::new(),
        };
        let taken = results.iter().flatten().count();
        let declined = batch.len().saturating_sub(taken);
        count("taken", taken);
        if declined > 0 {
            count("declined", declined);
            self.skills.lock().entry(skill_version(&first)).or_default().quick_streak = 0;
        }
        for (pending, result) in batch.into_iter().zip(results) {
            if let Some(result) = result {
                let _ = pending.result.send(result);
            }
        }
    }

    /// How long the call ran, if it could have taken the fast path.
    fn quick_run_time(&self, record: &Record) -> Option<Duration> {
        let outcome = record.outcome().filter(|_| record.attempts == 1 && !record.progress.has_blobs);
        let outcome = outcome.filter(|outcome| outcome.files.is_empty())?;
        let output = outcome.ending.output();
        let is_small = output.is_none_or(|it| it.shortened.is_none() && it.json.as_str().len() <= MAX_BYTES);
        Some(Duration::from_micros(outcome.usage?.run_micros))
            .filter(|run| is_small && *run < self.limits.max_run)
    }
}

fn count(outcome: &'static str, calls: usize) {
    counter!("skillet_quick_calls_total", "offer" => outcome).increment(calls as u64);
}

fn skill_version(call: &Call) -> SkillVersion {
    (call.pin.name.clone(), call.pin.version.clone())
}

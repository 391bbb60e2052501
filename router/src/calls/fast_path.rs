//! Has a quick, sealed call run before it is stored, so that its record is written once and it needs no job.
//!
//! Nobody can tell that such a call ran, and its caller has not been told that it is accepted. So until its record is
//! stored it is only a request on its way, and the same compare-and-set as for any call decides between duplicates.

use std::{collections::HashMap, sync::Arc, time::Duration};

use metrics::counter;
use parking_lot::Mutex;
use semver::Version;
use skillet_engine::{Call, Phase, Record};
use skillet_skill::Name;
use skillet_store::{FAST_PATH_TIMEOUT, FastPathCall, FastPathResult, Store};
use tokio::{
    sync::oneshot,
    time::{Instant, timeout},
};

const QUICK: Duration = Duration::from_millis(20);
/// An offer that is declined wastes its time, so it takes this many to try again.
const QUICK_CALLS_IN_A_ROW: u32 = 16;
/// With time for the messages.
pub(crate) const TIMEOUT: Duration = FAST_PATH_TIMEOUT.saturating_add(Duration::from_millis(50));
/// What a call's deadline and its caller's wait must leave, so that an offer that fails takes little of either.
const LEAST_TIME: Duration = Duration::from_secs(1);
/// Of a call's arguments, and of its output. A full offer then fits a message.
const MOST_BYTES: usize = 32 << 10;
const MOST_CALLS_IN_AN_OFFER: usize = 16;
/// An offer's calls run one after another, so longer ones are spread over more offers, and so over more cores.
const WORK_IN_AN_OFFER: Duration = Duration::from_millis(1);

type Key = (Name, Version);

pub(crate) struct FastPathBatcher {
    store: Store,
    skills: Mutex<HashMap<Key, Lane>>,
}

#[derive(Default)]
struct Lane {
    /// How many of the latest calls that this router waited for were quick.
    streak: u32,
    latest_run: Duration,
    /// Calls that came in the same turn of the scheduler, and will share their messages.
    gathered: Vec<Waiting>,
}

struct Waiting {
    call: Arc<Call>,
    answer: oneshot::Sender<FastPathResult>,
}

/// A repeated request must not run.
struct MayBeARepeat;

impl FastPathBatcher {
    pub fn new(store: Store) -> Self {
        Self { store, skills: Mutex::default() }
    }

    /// Learns from a new call, if its caller waited for the result.
    pub fn note(&self, record: &Record) {
        if record.outcome().is_none() {
            return;
        }
        let mut skills = self.skills.lock();
        let lane = skills.entry(key(&record.call)).or_default();
        match quick_run(record) {
            Some(run) => (lane.streak, lane.latest_run) = (lane.streak.saturating_add(1), run),
            None => lane.streak = 0,
        }
    }

    /// The first record to store for a sealed call: finished if a worker ran it at once, or else as it was.
    pub async fn try_first(self: &Arc<Self>, record: Record, answer_by: Instant) -> Record {
        let call = &record.call;
        let is_fit = record.phase == Phase::Queued
            && call.skills.is_empty()
            && call.arguments.as_str().len() <= MOST_BYTES
            && answer_by >= Instant::now() + LEAST_TIME
            && call.deadline.duration_since(call.accepted_at).unsigned_abs() >= LEAST_TIME
            && !self.store.injections.covers(&record);
        let Some(answer) = is_fit.then(|| self.gather(call)).flatten() else { return record };
        match answer.await {
            Ok(FastPathResult { progress, outcome }) => record.done_at_once(progress, outcome),
            Err(_) => record,
        }
    }

    fn gather(self: &Arc<Self>, call: &Arc<Call>) -> Option<oneshot::Receiver<FastPathResult>> {
        let mut skills = self.skills.lock();
        let lane = skills.get_mut(&key(call)).filter(|lane| lane.streak >= QUICK_CALLS_IN_A_ROW)?;
        if lane.gathered.is_empty() {
            tokio::spawn(self.clone().send_gathered(key(call)));
        }
        let (answer, answered) = oneshot::channel();
        lane.gathered.push(Waiting { call: call.clone(), answer });
        Some(answered)
    }

    async fn send_gathered(self: Arc<Self>, key: Key) {
        let mut skills = self.skills.lock();
        let Some(Lane { gathered, latest_run, .. }) = skills.get_mut(&key) else { return };
        let most = (WORK_IN_AN_OFFER.div_duration_f64(*latest_run) as usize).clamp(1, MOST_CALLS_IN_AN_OFFER);
        while !gathered.is_empty() {
            tokio::spawn(self.clone().offer(gathered.drain(..most.min(gathered.len())).collect()));
        }
    }

    async fn offer(self: Arc<Self>, waiting: Vec<Waiting>) {
        let Some(first) = waiting.first().map(|first| first.call.clone()) else { return };
        let calls = || waiting.iter().map(|waiting| &*waiting.call);
        let offer = async {
            if !self.store.ledger.seem_free(calls().map(|call| &call.id)).await {
                return Err(MayBeARepeat);
            }
            Ok(self.store.fast_path.send(first.pin.clone(), calls().map(FastPathCall::of).collect()).await)
        };
        let results = match timeout(TIMEOUT, offer).await {
            Ok(Ok(results)) => results,
            Ok(Err(MayBeARepeat)) => return count("withheld", waiting.len()),
            Err(_too_late) => Vec::new(),
        };
        let taken = results.iter().flatten().count();
        let declined = waiting.len().saturating_sub(taken);
        count("taken", taken);
        if declined > 0 {
            count("declined", declined);
            self.skills.lock().entry(key(&first)).or_default().streak = 0;
        }
        for (waiting, ran) in waiting.into_iter().zip(results) {
            if let Some(ran) = ran {
                let _ = waiting.answer.send(ran);
            }
        }
    }
}

/// How long the call ran, if an offer could have done for it.
fn quick_run(record: &Record) -> Option<Duration> {
    let outcome = record.outcome().filter(|_| record.attempts == 1 && !record.progress.has_blobs)?;
    let is_small = outcome
        .ending
        .output()
        .is_none_or(|output| output.shortened.is_none() && output.json.as_str().len() <= MOST_BYTES);
    Some(Duration::from_micros(outcome.usage?.run_micros)).filter(|run| is_small && *run <= QUICK)
}

fn count(offer: &'static str, calls: usize) {
    counter!("skillet_quick_calls_total", "offer" => offer).increment(calls as u64);
}

fn key(call: &Call) -> Key {
    (call.pin.name.clone(), call.pin.version.clone())
}

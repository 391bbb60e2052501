//! Admission control, which limits each pool's backlog. A call is refused before its record exists, or not at all.
//!
//! A full pool still has a few spare places for each skill, so that one skill's backlog does not shut the others out.

use std::{
    collections::{HashMap, VecDeque, hash_map::Entry},
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use futures::future::try_join_all;
use skillet_engine::{InvocationId, Pin};
use skillet_skill::{Code, Name, Problem, Retry};
use skillet_store::{Error, Queue, Store};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

/// How long other routers' calls can go uncounted.
const READING_LIFETIME: Duration = Duration::from_millis(100);
/// The most calls of one skill that a router lets into a full pool.
const MAX_SPARE_PLACES: u64 = 64;
/// How many of a skill's spare places are looked at for one call.
const MAX_LOOKUPS: usize = 2;

pub(super) struct Admission {
    queue: Queue,
    limit: u64,
    ack_wait: Duration,
    pools: parking_lot::Mutex<HashMap<Name, Arc<PoolState>>>,
}

#[derive(Default)]
struct PoolState {
    reading: Mutex<Reading>,
    /// The number of calls that this router has admitted, but not yet queued.
    in_flight: AtomicU64,
    /// The latest calls of each skill that this router admitted. While queued, they hold the skill's spare places.
    recent_calls: parking_lot::Mutex<HashMap<Name, VecDeque<RecentCall>>>,
}

#[derive(Clone)]
struct RecentCall {
    call: InvocationId,
    /// This reference is alive until the call's job is published.
    in_flight: Weak<()>,
}

/// A cached reading of a pool's backlog.
#[derive(Default)]
struct Reading {
    /// When the queue was asked.
    taken: Option<Instant>,
    /// The queue's answer, plus each call admitted since.
    backlog: u64,
}

/// A place in the queue, held until the call's job is published.
pub(super) struct Reservation {
    state: Arc<PoolState>,
    in_flight: Arc<()>,
}

impl Admission {
    pub fn new(queue: Queue, limit: u64, ack_wait: Duration) -> Self {
        Self { queue, limit, ack_wait, pools: Default::default() }
    }

    pub async fn admit(&self, pin: &Pin, call: &InvocationId) -> Result<Reservation, Problem> {
        let state = self.pools.lock().entry(pin.pool.clone()).or_default().clone();
        if let Some(reservation) = self.take_place(&state, &pin.pool).await? {
            let mut recent_calls = state.recent_calls.lock();
            let recent_calls = recent_calls.entry(pin.name.clone()).or_default();
            if recent_calls.len() >= self.spare_places() {
                recent_calls.pop_front();
            }
            recent_calls.push_back(reservation.held_by(call));
            return Ok(reservation);
        }
        Box::pin(self.take_spare_place(&state, pin, call)).await?.ok_or_else(|| {
            let message =
                format!("The queue of pool `{}` is full, at its limit of {} calls.", pin.pool, self.limit);
            let fix = "Nothing was stored. Wait a moment, and send the same request again.";
            Problem::new(Code::OVERLOADED, message, fix, Retry::SameId)
        })
    }

    /// Returns `None` if the pool is full.
    async fn take_place(&self, state: &Arc<PoolState>, pool: &Name) -> Result<Option<Reservation>, Error> {
        let arrived = Instant::now();
        // Calls that wait here share one reading, or in an outage give up together.
        let locked = tokio::time::timeout(Duration::from_secs(5), state.reading.lock()).await;
        let mut reading = locked.map_err(|_| Error::Unavailable("timed out".into()))?;
        // Only a reading newer than the call may refuse it.
        let usable = |taken: Instant| {
            taken >= arrived || (reading.backlog < self.limit && taken.elapsed() < READING_LIFETIME)
        };
        if !reading.taken.is_some_and(usable) {
            let taken = Some(Instant::now());
            let in_flight = state.in_flight.load(SeqCst);
            *reading = Reading { taken, backlog: in_flight + self.backlog(pool).await? };
        }
        if reading.backlog >= self.limit {
            return Ok(None);
        }
        reading.backlog += 1;
        Ok(Some(Reservation::new(state)))
    }

    /// Returns `None` if all the skill's recent calls are still queued, which is so for the skill that filled the pool.
    async fn take_spare_place(
        &self,
        state: &Arc<PoolState>,
        pin: &Pin,
        call: &InvocationId,
    ) -> Result<Option<Reservation>, Error> {
        let mut ended = None;
        for lookup in 0..=MAX_LOOKUPS {
            let oldest = {
                let mut recent_calls = state.recent_calls.lock();
                let recent_calls = recent_calls.entry(pin.name.clone()).or_default();
                recent_calls.retain(|recent| Some(&recent.call) != ended.as_ref());
                if recent_calls.len() < self.spare_places() {
                    let reservation = Reservation::new(state);
                    recent_calls.push_back(reservation.held_by(call));
                    return Ok(Some(reservation));
                }
                if lookup == MAX_LOOKUPS {
                    break;
                }
                recent_calls.rotate_left(1);
                recent_calls.back().cloned()
            };
            if let Some(oldest) = oldest
                && oldest.in_flight.strong_count() == 0
                && !self.queue.holds_any(&pin.pool, &oldest.call).await?
            {
                ended = Some(oldest.call);
            }
        }
        Ok(None)
    }

    fn spare_places(&self) -> usize {
        (self.limit / 4).clamp(1, MAX_SPARE_PLACES) as usize
    }

    async fn backlog(&self, pool: &Name) -> Result<u64, Error> {
        match self.queue.backlog(pool).await? {
            Some(backlog) => Ok(backlog),
            None => Box::pin(self.queue.set_up_pool(pool, self.ack_wait)).await.map(|()| 0),
        }
    }
}

/// Sets the pools' queues up again whenever NATS may have lost them.
pub(super) async fn restore_pools(store: Store, pools: Vec<Name>, ack_wait: Duration) {
    let mut set_up_in = store.health.epoch();
    loop {
        sleep(Duration::from_secs(1)).await;
        let epoch = store.health.epoch();
        let set_up = |pool| store.queue.set_up_pool(pool, ack_wait);
        if epoch != set_up_in && try_join_all(pools.iter().map(set_up)).await.is_ok() {
            set_up_in = epoch;
        }
    }
}

impl Reservation {
    fn new(state: &Arc<PoolState>) -> Self {
        state.in_flight.fetch_add(1, SeqCst);
        Self { state: state.clone(), in_flight: Arc::new(()) }
    }

    fn held_by(&self, call: &InvocationId) -> RecentCall {
        RecentCall { call: call.clone(), in_flight: Arc::downgrade(&self.in_flight) }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.state.in_flight.fetch_sub(1, SeqCst);
    }
}

/// Holds duplicates back until the first request with their key is stored, so that a burst of them takes one place in
/// the queue. Between routers, the ledger's compare-and-set decides.
#[derive(Default)]
pub(super) struct SingleFlight(parking_lot::Mutex<HashMap<InvocationId, CancellationToken>>);

impl SingleFlight {
    /// The first request with a key gets a guard, and dropping that lets the duplicates go on. A duplicate gets `None`
    /// after its wait.
    pub async fn lead_or_wait<'a>(&'a self, id: &'a InvocationId) -> Option<impl Send + 'a> {
        let done = match self.0.lock().entry(id.clone()) {
            Entry::Occupied(other) => other.get().clone(),
            Entry::Vacant(free) => {
                let cancels_on_drop = free.insert(CancellationToken::new()).clone().drop_guard();
                return Some(scopeguard::guard(cancels_on_drop, move |_guard| {
                    drop(self.0.lock().remove(id))
                }));
            }
        };
        done.cancelled().await;
        None
    }

    /// Returns once any request in flight with this key has been stored or refused.
    pub async fn wait_for(&self, id: &InvocationId) {
        let done = self.0.lock().get(id).cloned();
        if let Some(done) = done {
            done.cancelled().await;
        }
    }
}

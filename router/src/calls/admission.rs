//! Back-pressure. A call is refused before its record exists, or not at all.
//!
//! A pool that is full still takes a few calls of each skill, so that one skill's backlog does not shut the others out.

use std::{
    collections::{HashMap, VecDeque},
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

/// How long other routers' calls can go uncounted.
const READING_LIFETIME: Duration = Duration::from_millis(100);
/// The most calls of one skill that a router lets into a full pool.
const MOST_SPARE_PLACES: u64 = 64;
/// How many of a skill's spare places are looked at for one call.
const LOOKS: usize = 2;

pub(crate) struct Admission {
    queue: Queue,
    limit: u64,
    ack_wait: Duration,
    pools: parking_lot::Mutex<HashMap<Name, Arc<Gauge>>>,
}

#[derive(Default)]
struct Gauge {
    reading: Mutex<Reading>,
    /// Calls that this router has admitted, but not yet queued.
    on_their_way: AtomicU64,
    /// The latest calls of each skill that this router admitted. They hold its spare places while they are queued.
    latest: parking_lot::Mutex<HashMap<Name, VecDeque<Admitted>>>,
}

#[derive(Clone)]
struct Admitted {
    call: InvocationId,
    /// Alive until the call's job is published.
    on_its_way: Weak<()>,
}

#[derive(Default)]
struct Reading {
    /// When the queue was asked.
    taken: Option<Instant>,
    /// Its answer, and each call admitted since.
    backlog: u64,
}

/// A place in the queue, held until the call's job is published.
pub(crate) struct Place {
    gauge: Arc<Gauge>,
    on_its_way: Arc<()>,
}

impl Admission {
    pub fn new(queue: Queue, limit: u64, ack_wait: Duration) -> Self {
        Self { queue, limit, ack_wait, pools: Default::default() }
    }

    pub async fn admit(&self, pin: &Pin, call: &InvocationId) -> Result<Place, Problem> {
        let gauge = self.pools.lock().entry(pin.pool.clone()).or_default().clone();
        if let Some(place) = self.take_place(&gauge, &pin.pool).await? {
            let mut latest = gauge.latest.lock();
            let latest = latest.entry(pin.name.clone()).or_default();
            if latest.len() >= self.spare_places() {
                latest.pop_front();
            }
            latest.push_back(place.held_by(call));
            return Ok(place);
        }
        Box::pin(self.take_spare_place(&gauge, pin, call)).await?.ok_or_else(|| {
            Problem::new(
                Code::OVERLOADED,
                format!("The queue of pool `{}` is full, at its limit of {} calls.", pin.pool, self.limit),
                "Nothing was stored. Wait a moment, and send the same request again.",
                Retry::SameId,
            )
        })
    }

    /// `None` if the pool is full.
    async fn take_place(&self, gauge: &Arc<Gauge>, pool: &Name) -> Result<Option<Place>, Error> {
        let arrived = Instant::now();
        // Calls that wait here share one reading, or in an outage give up together.
        let locked = tokio::time::timeout(Duration::from_secs(5), gauge.reading.lock()).await;
        let mut reading = locked.map_err(|_| Error::Unavailable("timed out".into()))?;
        // Only a reading newer than the call may refuse it.
        let usable = |taken: Instant| {
            taken >= arrived || (reading.backlog < self.limit && taken.elapsed() < READING_LIFETIME)
        };
        if !reading.taken.is_some_and(usable) {
            let (taken, on_their_way) = (Some(Instant::now()), gauge.on_their_way.load(SeqCst));
            *reading = Reading { taken, backlog: on_their_way + self.backlog(pool).await? };
        }
        if reading.backlog >= self.limit {
            return Ok(None);
        }
        reading.backlog += 1;
        Ok(Some(Place::new(gauge)))
    }

    /// `None` if the skill's latest calls are still queued, as those of the skill that filled the pool are.
    async fn take_spare_place(
        &self,
        gauge: &Arc<Gauge>,
        pin: &Pin,
        call: &InvocationId,
    ) -> Result<Option<Place>, Error> {
        let mut ended = None;
        for look in 0..=LOOKS {
            let oldest = {
                let mut latest = gauge.latest.lock();
                let latest = latest.entry(pin.name.clone()).or_default();
                latest.retain(|admitted| Some(&admitted.call) != ended.as_ref());
                if latest.len() < self.spare_places() {
                    let place = Place::new(gauge);
                    latest.push_back(place.held_by(call));
                    return Ok(Some(place));
                }
                if look == LOOKS {
                    break;
                }
                latest.rotate_left(1);
                latest.back().cloned()
            };
            if let Some(oldest) = oldest
                && oldest.on_its_way.strong_count() == 0
                && !self.queue.holds_any(&pin.pool, &oldest.call).await?
            {
                ended = Some(oldest.call);
            }
        }
        Ok(None)
    }

    fn spare_places(&self) -> usize {
        (self.limit / 4).clamp(1, MOST_SPARE_PLACES) as usize
    }

    async fn backlog(&self, pool: &Name) -> Result<u64, Error> {
        match self.queue.backlog(pool).await? {
            Some(backlog) => Ok(backlog),
            None => Box::pin(self.queue.set_up_pool(pool, self.ack_wait)).await.map(|()| 0),
        }
    }
}

/// Sets the pools' queues up again whenever NATS may have lost them.
pub(crate) async fn keep_pools(store: Store, pools: Vec<Name>, ack_wait: Duration) {
    let mut set_up_in = store.health.epoch();
    loop {
        sleep(Duration::from_secs(1)).await;
        let (epoch, each) = (store.health.epoch(), |pool| store.queue.set_up_pool(pool, ack_wait));
        if epoch != set_up_in && try_join_all(pools.iter().map(each)).await.is_ok() {
            set_up_in = epoch;
        }
    }
}

impl Place {
    fn new(gauge: &Arc<Gauge>) -> Self {
        gauge.on_their_way.fetch_add(1, SeqCst);
        Self { gauge: gauge.clone(), on_its_way: Arc::new(()) }
    }

    fn held_by(&self, call: &InvocationId) -> Admitted {
        Admitted { call: call.clone(), on_its_way: Arc::downgrade(&self.on_its_way) }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.gauge.on_their_way.fetch_sub(1, SeqCst);
    }
}

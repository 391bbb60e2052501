//! Back-pressure. A call is refused before its record exists, or not at all.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use skillet_skill::{Code, Name, Problem, Retry};
use skillet_store::{Error, Queue};
use tokio::{sync::Mutex, time::Instant};

/// How long other routers' calls can go uncounted.
const READING_LIFETIME: Duration = Duration::from_millis(100);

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
}

#[derive(Default)]
struct Reading {
    /// When the queue was asked.
    taken: Option<Instant>,
    /// Its answer, and each call admitted since.
    backlog: u64,
}

/// A place in the queue, held until the call's job is published.
pub(crate) struct Place(Arc<Gauge>);

impl Admission {
    pub fn new(queue: Queue, limit: u64, ack_wait: Duration) -> Self {
        Self { queue, limit, ack_wait, pools: Default::default() }
    }

    pub async fn admit(&self, pool: &Name) -> Result<Place, Problem> {
        let arrived = Instant::now();
        let gauge = self.pools.lock().entry(pool.clone()).or_default().clone();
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
            let message =
                format!("The queue of pool `{pool}` is full, at its limit of {} calls.", self.limit);
            return Err(Problem::new(
                Code::OVERLOADED,
                message,
                "Nothing was stored. Wait a moment, and send the same request again.",
                Retry::SameId,
            ));
        }
        reading.backlog += 1;
        gauge.on_their_way.fetch_add(1, SeqCst);
        Ok(Place(gauge.clone()))
    }

    async fn backlog(&self, pool: &Name) -> Result<u64, Error> {
        match self.queue.backlog(pool).await? {
            Some(backlog) => Ok(backlog),
            None => Box::pin(self.queue.set_up_pool(pool, self.ack_wait)).await.map(|()| 0),
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.on_their_way.fetch_sub(1, SeqCst);
    }
}

//! Keeps jobs and offers together within a worker's concurrency.

use metrics::{Gauge, gauge};
use skillet_skill::Name;
use tokio::sync::{Semaphore, SemaphorePermit};

pub(crate) struct Slots {
    free: Semaphore,
    busy: Gauge,
}

pub(crate) struct Slot<'a> {
    busy: &'a Gauge,
    _permit: SemaphorePermit<'a>,
}

impl Slots {
    pub fn new(pool: &Name, count: u32) -> Self {
        gauge!("skillet_worker_slots", "pool" => pool.to_string()).set(count);
        let busy = gauge!("skillet_worker_busy_slots", "pool" => pool.to_string());
        Self { free: Semaphore::new(count as usize), busy }
    }

    /// No more jobs are pulled than there are slots, so a job waits only for offers, which are soon over.
    pub async fn take(&self) -> Option<Slot<'_>> {
        self.free.acquire().await.ok().map(|permit| self.fill(permit))
    }

    /// Never ahead of a job that waits.
    pub fn try_take(&self) -> Option<Slot<'_>> {
        self.free.try_acquire().ok().map(|permit| self.fill(permit))
    }

    fn fill<'a>(&'a self, permit: SemaphorePermit<'a>) -> Slot<'a> {
        self.busy.increment(1);
        Slot { busy: &self.busy, _permit: permit }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.busy.decrement(1);
    }
}

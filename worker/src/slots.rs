//! Keeps jobs and offers together within a worker's concurrency.

use metrics::{Gauge, gauge};
use skillet_skill::Name;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

pub(crate) struct Slots {
    free: Semaphore,
    busy: Gauge,
}

pub(crate) struct Slot<'a> {
    busy: &'a Gauge,
    _permit: SemaphorePermit<'a>,
}

/// What a job holds of a worker: a slot, and the permit under which it was pulled.
pub(crate) struct Seat<'a> {
    slots: &'a Slots,
    pulled: Option<OwnedSemaphorePermit>,
    slot: Option<Slot<'a>>,
}

impl Slots {
    pub fn new(pool: &Name, count: u32) -> Self {
        gauge!("skillet_worker_slots", "pool" => pool.to_string()).set(count);
        let busy = gauge!("skillet_worker_busy_slots", "pool" => pool.to_string());
        Self { free: Semaphore::new(count as usize), busy }
    }

    /// Waits until a slot is free, and says how many are.
    pub async fn wait_for_free(&self) -> usize {
        let _one = self.free.acquire().await;
        1 + self.free.available_permits()
    }

    pub fn seat(&self, pulled: OwnedSemaphorePermit) -> Seat<'_> {
        Seat { slots: self, pulled: Some(pulled), slot: None }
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

impl Seat<'_> {
    /// No more jobs are pulled than there are free slots, so this seldom waits.
    pub async fn take(&mut self) {
        if self.slot.is_none() {
            self.slot = self.slots.free.acquire().await.ok().map(|permit| self.slots.fill(permit));
        }
    }

    /// Lets another job be pulled and run in this one's place.
    pub fn leave(&mut self) {
        self.slot = None;
        self.pulled = None;
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.busy.decrement(1);
    }
}

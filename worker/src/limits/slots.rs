//! Keeps jobs and fast-path calls together within a worker's concurrency.

use metrics::{Gauge, gauge};
use skillet_skill::Name;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

pub(crate) struct Slots {
    pub count: usize,
    free: Semaphore,
    busy: Gauge,
}

pub(crate) struct Slot<'a> {
    busy: &'a Gauge,
    _permit: SemaphorePermit<'a>,
}

/// What a job holds of a worker: a slot, and the permit under which the job was pulled.
pub(crate) struct JobSlot<'a> {
    slots: &'a Slots,
    pull_permit: Option<OwnedSemaphorePermit>,
    slot: Option<Slot<'a>>,
}

impl Slots {
    pub fn new(pool: &Name, count: u32) -> Self {
        gauge!("skillet_worker_slots", "pool" => pool.to_string()).set(count);
        let busy = gauge!("skillet_worker_busy_slots", "pool" => pool.to_string());
        Self { count: count as usize, free: Semaphore::new(count as usize), busy }
    }

    /// Waits until a slot is free, and says how many are.
    pub async fn wait_for_free(&self) -> usize {
        let _one = self.free.acquire().await;
        1 + self.free.available_permits()
    }

    pub fn for_job(&self, pull_permit: OwnedSemaphorePermit) -> JobSlot<'_> {
        JobSlot { slots: self, pull_permit: Some(pull_permit), slot: None }
    }

    /// Takes a slot for the fast path, but never ahead of a job that is waiting for one.
    pub fn try_acquire(&self) -> Option<Slot<'_>> {
        self.free.try_acquire().ok().map(|permit| self.occupy(permit))
    }

    fn occupy<'a>(&'a self, permit: SemaphorePermit<'a>) -> Slot<'a> {
        self.busy.increment(1);
        Slot { busy: &self.busy, _permit: permit }
    }
}

impl JobSlot<'_> {
    /// No more jobs are pulled than there are free slots, so this seldom waits.
    pub async fn acquire(&mut self) {
        if self.slot.is_none() {
            self.slot = self.slots.free.acquire().await.ok().map(|permit| self.slots.occupy(permit));
        }
    }

    /// Lets another job be pulled and run while this job waits.
    pub fn release(&mut self) {
        self.slot = None;
        self.pull_permit = None;
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.busy.decrement(1);
    }
}

//! Decides which writes may use the storage that NATS has left.
//!
//! As storage fills, new calls are refused first, so that accepted calls can store their results. If results use up
//! the rest, results wait too, and the last storage is kept for ending calls at their deadline or by a cancellation.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::{
    raw_stream::{Quota, WriteError},
    reserve::{Part, Reserve},
};
use crate::{Error, Result, layout::Priority};

/// New calls may not use the last eighth of a quota.
const KEPT_FOR_RESULTS: u64 = 8;
/// Results may not use the last thirty-second of a quota.
const KEPT_FOR_ENDINGS: u64 = 32;

pub(super) struct StorageBudget {
    pub reserve: Reserve,
    /// The lowest priority that may still write.
    threshold: Mutex<Priority>,
    /// The bytes that new calls may add before a quota refuses them. Each call lowers this until the next reading.
    for_new_calls: AtomicI64,
}

impl StorageBudget {
    pub fn new(reserve: Reserve) -> Self {
        Self { reserve, threshold: Mutex::new(Priority::New), for_new_calls: i64::MAX.into() }
    }

    pub fn check(&self, priority: Priority) -> Result<()> {
        match *self.threshold.lock() {
            threshold if priority >= threshold => Ok(()),
            Priority::Ending => Err(WriteError::Full.into()),
            _ => {
                Err(Error::unavailable("its storage is nearly full, and the rest is kept for accepted calls"))
            }
        }
    }

    /// Whether there is storage for a new call of about this size.
    pub fn admit(&self, bytes: u64) -> bool {
        self.check(Priority::New).is_ok() && self.for_new_calls.fetch_sub(bytes as i64, Relaxed) > 0
    }

    pub fn update(&self, by_reserve: Priority, quotas: &[Quota]) {
        let threshold = quotas.iter().map(|quota| quota.threshold()).fold(by_reserve, Priority::max);
        *self.threshold.lock() = threshold;
        let left = quotas.iter().map(|quota| quota.free_bytes(KEPT_FOR_RESULTS)).min();
        self.for_new_calls.store(left.and_then(|left| left.try_into().ok()).unwrap_or(i64::MAX), Relaxed);
    }

    /// Releases a part of the reserve, after NATS has refused a write for lack of storage.
    pub async fn release(&self, part: Part) -> Result<()> {
        {
            let mut threshold = self.threshold.lock();
            *threshold = part.threshold_without().max(*threshold);
        }
        self.reserve.release(part).await
    }
}

impl Quota {
    fn threshold(self) -> Priority {
        // Padding is released only when NATS refuses a write, so results must be let through until then.
        let without_padding = Self::new(self.used.saturating_sub(self.padding), self.limit);
        if without_padding.free_bytes(KEPT_FOR_ENDINGS) == 0 {
            Priority::Ending
        } else if self.free_bytes(KEPT_FOR_RESULTS) == 0 {
            Priority::Progress
        } else {
            Priority::New
        }
    }

    fn free_bytes(self, kept_fraction: u64) -> u64 {
        (self.limit - self.limit / kept_fraction).saturating_sub(self.used)
    }
}

//! How recently the ledger has shown that this worker holds a call's claim.

use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::time::Instant;

/// Writes in quick succession, such as those to one file, share a confirmation of the lease for this long.
const FRESH_FOR: Duration = Duration::from_millis(100);
/// A read that took longer than this confirms nothing, because the worker may have been frozen since the ledger replied.
const MAX_READ_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct LeaseClock {
    confirmed: Mutex<Option<Moment>>,
}

/// A reading of both clocks. The monotonic clock stands still while a machine is suspended, and the wall clock can be
/// set back.
#[derive(Clone, Copy)]
struct Moment(Instant, SystemTime);

impl LeaseClock {
    pub fn is_fresh(&self) -> bool {
        self.confirmed.lock().is_some_and(|at| at.is_within(FRESH_FOR))
    }

    /// `is_held` asks the ledger whether it shows the claim. Its answer is returned, even if it came too late to count.
    pub async fn confirm_by(&self, is_held: impl Future<Output = bool>) -> bool {
        let asked = Moment::now();
        let is_held = is_held.await;
        let replied = Moment::now();
        if is_held && asked.is_within(MAX_READ_TIME) {
            *self.confirmed.lock() = Some(replied);
        }
        is_held
    }
}

impl Moment {
    fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn is_within(self, limit: Duration) -> bool {
        self.0.elapsed() < limit && self.1.elapsed().is_ok_and(|elapsed| elapsed < limit)
    }
}

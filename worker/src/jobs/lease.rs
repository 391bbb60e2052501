//! Confirms from the ledger that a claim still holds, before irreversible work writes.

use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use skillet_engine::{Claim, InvocationId};
use skillet_store::Ledger;
use tokio::time::{Instant, sleep};

/// Writes in quick succession, such as those to one file, share a confirmation for this long.
const FRESH_FOR: Duration = Duration::from_millis(100);
/// A read that took longer than this does not count, because the worker may have been frozen since the ledger replied.
const MAX_READ_TIME: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Remembers when the ledger last showed the claim.
#[derive(Default)]
pub(super) struct LeaseCheck(Mutex<Option<Moment>>);

/// A reading of both clocks. The monotonic clock stands still while a machine is suspended, and the wall clock can be
/// set back.
#[derive(Clone, Copy)]
struct Moment(Instant, SystemTime);

impl LeaseCheck {
    pub fn is_fresh(&self) -> bool {
        self.0.lock().is_some_and(|at| at.is_within(FRESH_FOR))
    }

    /// Never returns if the claim is lost. The job's handler sees the loss too, and drops the attempt.
    pub async fn confirm(&self, ledger: &Ledger, id: &InvocationId, claim: &Claim) {
        while !self.is_fresh() {
            let asked = Moment::now();
            match ledger.get(id).await {
                Ok(Some(entry)) if entry.record.is_held_by(claim) => {
                    let replied = Moment::now();
                    if asked.is_within(MAX_READ_TIME) {
                        *self.0.lock() = Some(replied);
                    }
                }
                Ok(_) | Err(_) => sleep(RETRY_PAUSE).await,
            }
        }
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

//! Confirms from the ledger that a claim still holds, before irreversible work writes.

use std::{
    pin::Pin,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use skillet_skill::Lease;
use tokio::time::{Instant, sleep};

use crate::journal::Claimed;

/// Writes in quick succession, such as those to one file, share a confirmation for this long.
const FRESH: Duration = Duration::from_millis(100);
/// An answer that took longer may have waited while the worker was frozen.
const SLOWEST_ANSWER: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// When the ledger last showed the claim.
#[derive(Default)]
pub(crate) struct Confirmed(Mutex<Option<Moment>>);

/// The monotonic clock stands still while a machine is suspended, and the wall clock can be set back.
#[derive(Clone, Copy)]
struct Moment(Instant, SystemTime);

impl Lease for Claimed {
    fn is_fresh(&self) -> bool {
        self.confirmed.0.lock().is_some_and(|at| at.is_within(FRESH))
    }

    fn confirm(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(async {
            while !self.is_fresh() {
                let asked = Moment::now();
                match self.worker.store.ledger.get(&self.id).await {
                    Ok(Some(entry)) if entry.record.is_held_by(&self.claim) => {
                        let answered = Moment::now();
                        if asked.is_within(SLOWEST_ANSWER) {
                            *self.confirmed.0.lock() = Some(answered);
                        }
                    }
                    // A claim that is lost never comes back, and the job's own watch then stops the attempt.
                    Ok(_) | Err(_) => sleep(RETRY_PAUSE).await,
                }
            }
        })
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

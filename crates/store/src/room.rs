//! Decides which writes may use the storage that NATS has left.
//!
//! As storage fills, new calls are refused first, so that accepted ones can store their results. If those use up the
//! rest, they wait too, and the last room is for ending calls at their deadline or by a cancel.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::{
    Error,
    reserve::{Part, Reserve},
};

/// A known limit keeps one part in this many from new calls.
const KEPT_FOR_RESULTS: u64 = 8;
/// A known limit keeps one part in this many from results.
const KEPT_FOR_ENDINGS: u64 = 32;

/// What a write is for, from the first to be refused to the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// Something that nobody has been promised: a new call, a package, a routing decision.
    New,
    /// The work and the result of an accepted call.
    Progress,
    /// A small write that stops something: a call's end with no output, a ticket, a change of what is live.
    Ending,
}

/// A limit on storage that NATS has told of.
#[derive(Clone, Copy)]
pub(crate) struct Quota {
    pub used: u64,
    pub limit: u64,
}

pub(crate) struct Room {
    pub reserve: Reserve,
    /// The least need that is still met.
    threshold: Mutex<Need>,
    /// What new calls may add before a known limit refuses them. It counts down between readings.
    for_new_calls: AtomicI64,
}

impl Room {
    pub fn new(reserve: Reserve) -> Self {
        Self { reserve, threshold: Mutex::new(Need::New), for_new_calls: i64::MAX.into() }
    }

    pub fn check(&self, need: Need) -> Result<(), Error> {
        match *self.threshold.lock() {
            threshold if need >= threshold => Ok(()),
            Need::Ending => Err(full()),
            _ => {
                Err(Error::unavailable("its storage is nearly full, and the rest is kept for accepted calls"))
            }
        }
    }

    /// Whether there is room for a new call that will store about this much.
    pub fn admit(&self, bytes: u64) -> bool {
        self.check(Need::New).is_ok() && self.for_new_calls.fetch_sub(bytes as i64, Relaxed) > 0
    }

    pub fn update(&self, by_reserve: Need, quotas: &[Quota]) {
        let threshold = quotas.iter().map(|quota| quota.threshold()).fold(by_reserve, Need::max);
        *self.threshold.lock() = threshold;
        let left = quotas.iter().map(|quota| quota.left_beside(KEPT_FOR_RESULTS)).min();
        self.for_new_calls.store(left.and_then(|left| left.try_into().ok()).unwrap_or(i64::MAX), Relaxed);
    }

    /// Gives up a part of the reserve, after NATS has refused a write for lack of room.
    pub async fn release(&self, part: Part) -> Result<(), Error> {
        {
            let mut threshold = self.threshold.lock();
            *threshold = part.threshold_without().max(*threshold);
        }
        self.reserve.release(part).await
    }
}

impl Quota {
    fn threshold(self) -> Need {
        if self.left_beside(KEPT_FOR_ENDINGS) == 0 {
            Need::Ending
        } else if self.left_beside(KEPT_FOR_RESULTS) == 0 {
            Need::Progress
        } else {
            Need::New
        }
    }

    fn left_beside(self, kept: u64) -> u64 {
        (self.limit - self.limit / kept).saturating_sub(self.used)
    }
}

pub(crate) fn full() -> Error {
    Error::unavailable("its storage is full")
}

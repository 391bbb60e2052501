//! The time of day in a store in memory.

use jiff::Timestamp;
use tokio::time::Instant;

use crate::Health;

/// The system's time, unless more has passed on tokio's clock since these two readings. A test that pauses and
/// advances tokio's clock thereby moves deadlines too.
#[derive(Clone, Copy)]
pub(super) struct Clock(pub Timestamp, pub Instant);

/// Memory cannot fail, so its clock is all the state that it has.
impl Health for Clock {
    fn now(&self) -> Timestamp {
        let now = Timestamp::now();
        self.0.checked_add(self.1.elapsed()).unwrap_or(now).max(now)
    }
}

//! The time of day by which deadlines are judged.

use jiff::Timestamp;
use tokio::time::Instant;

#[derive(Clone, Copy)]
pub(crate) enum Clock {
    System,
    /// The system's time, unless more has passed on tokio's clock since these two readings. A test that pauses and
    /// advances tokio's clock thereby moves deadlines too.
    FollowingTokio(Timestamp, Instant),
}

impl Clock {
    pub fn following_tokio() -> Self {
        Self::FollowingTokio(Timestamp::now(), Instant::now())
    }

    pub fn now(self) -> Timestamp {
        let now = Timestamp::now();
        match self {
            Self::System => now,
            Self::FollowingTokio(start, instant) => {
                start.checked_add(instant.elapsed()).unwrap_or(now).max(now)
            }
        }
    }
}

//! The store as jobs use it: with retries that outlast an outage.

use std::{ops::Deref, time::Duration};

use jiff::Timestamp;
use skillet_store::{Error, Store};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct JobStore {
    store: Store,
    /// Cancelled when a drain runs out of time. Retries then end, and running attempts are handed back.
    pub drain_expired: CancellationToken,
}

impl JobStore {
    pub fn new(store: Store) -> Self {
        Self { store, drain_expired: CancellationToken::new() }
    }

    /// Repeats `operation` while the store is unavailable, until `deadline` or the end of a drain.
    pub async fn retry_until<T, F: Future<Output = Result<T, Error>>>(
        &self,
        deadline: Timestamp,
        operation: impl Fn() -> F,
    ) -> Result<T, Error> {
        loop {
            match operation().await {
                Err(Error::Unavailable(_)) if self.now() < deadline => self.pause_before_retry().await?,
                result => return result,
            }
        }
    }

    pub async fn pause_before_retry(&self) -> Result<(), Error> {
        let paused = self.drain_expired.run_until_cancelled(sleep(RETRY_PAUSE)).await;
        paused.ok_or_else(|| Error::Unavailable("the worker is stopping".into()))
    }
}

impl Deref for JobStore {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

/// Zero if `end` is the earlier, as when the times come from two machines' clocks.
pub(super) fn time_between(start: Timestamp, end: Timestamp) -> Duration {
    end.duration_since(start).try_into().unwrap_or_default()
}

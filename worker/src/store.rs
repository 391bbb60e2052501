//! The store as a worker uses it: with a mirror of the registry, and with retries that outlast an outage.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use jiff::Timestamp;
use skillet_store::{Error, Mirror, Result, Store};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(derive_more::Deref)]
pub(crate) struct WorkerStore {
    #[deref]
    store: Store,
    pub mirror: Mirror,
    /// Cancelled when a drain runs out of time. Retries then end, and running attempts are handed back.
    pub drain_expired: CancellationToken,
}

impl WorkerStore {
    pub fn new(store: Store) -> Self {
        Self { mirror: Mirror::new(store.registry.clone()), store, drain_expired: CancellationToken::new() }
    }

    /// Repeats `operation` while the store is unavailable, until `deadline` or the end of a drain.
    pub async fn retry_until<T, F: Future<Output = Result<T>>>(
        &self,
        deadline: Timestamp,
        operation: impl Fn() -> F,
    ) -> Result<T> {
        let backoff = ConstantBuilder::new().with_delay(RETRY_PAUSE).without_max_times();
        let has_time = || self.now() < deadline && !self.drain_expired.is_cancelled();
        operation.retry(backoff).when(|error| matches!(error, Error::Unavailable(_)) && has_time()).await
    }

    pub async fn pause_before_retry(&self) -> Result<()> {
        let paused = self.drain_expired.run_until_cancelled(sleep(RETRY_PAUSE)).await;
        paused.ok_or_else(|| Error::Unavailable("the worker is stopping".into()))
    }
}

/// Zero if `end` is the earlier, as when the times come from two machines' clocks.
pub(crate) fn time_between(start: Timestamp, end: Timestamp) -> Duration {
    end.duration_since(start).try_into().unwrap_or_default()
}

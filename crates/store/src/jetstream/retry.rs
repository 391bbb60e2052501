//! The two ways in which a request to NATS is repeated: at a process's start, and hedged.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::{Error, Result};

/// Long enough for a cluster that starts together with this process to elect its leaders.
pub(super) const STARTUP_TIMEOUT: Duration = Duration::from_secs(20);
pub(super) const STARTUP_BACKOFF: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(250)).without_max_times();
/// A frozen leader never answers, and a request must not wait out its timeout once there is a new leader.
const HEDGE_INTERVAL: Duration = Duration::from_secs(1);

/// Repeats a step of a process's start through a short outage, such as a leader election during a rolling restart.
pub async fn retry_at_startup<T, F: Future<Output = Result<T>>>(step: impl Fn() -> F) -> Result<T> {
    let mut first_failure = None;
    let mut is_in_time = || first_failure.get_or_insert_with(Instant::now).elapsed() < STARTUP_TIMEOUT;
    step.retry(STARTUP_BACKOFF)
        .when(|error| matches!(error, Error::Unavailable(_)) && is_in_time())
        .notify(|outage, _| tracing::warn!("cannot start yet: {outage}"))
        .await
}

/// Returns the result of `first`. While that is slow, `repeat` is sent at intervals, and a result of a repeat that
/// `is_final` accepts is returned instead.
pub(super) async fn hedge<T, E, F: Future<Output = Result<T, E>>>(
    first: impl Future<Output = Result<T, E>>,
    repeat: impl Fn() -> F,
    is_final: impl Fn(&T) -> bool,
) -> Result<T, E> {
    let repeats = async {
        let mut due = Instant::now() + HEDGE_INTERVAL;
        loop {
            sleep_until(due).await;
            due = Instant::now() + HEDGE_INTERVAL;
            // Without the box, every request's future would be twice the size.
            if let Ok(Ok(reply)) = timeout_at(due, Box::pin(repeat())).await
                && is_final(&reply)
            {
                return Ok(reply);
            }
        }
    };
    tokio::select! {
        biased;
        first = first => first,
        later = repeats => later,
    }
}

//! The connect timeout and the lease of one request, applied to the connection that is made for it.
//!
//! The shared client has no such settings for a single request, so a task-local carries them to its connector. An
//! error from the connector is certain to mean that nothing was sent.

use std::{sync::Arc, time::Duration};

use skillet_skill::Lease;
use tokio::time::{Instant, timeout_at};
use tower::BoxError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The share of a request's time that connecting may take. Connecting must time out before the request does, or the
/// error could not show that nothing was sent.
const CONNECT_SHARE: f64 = 0.8;

tokio::task_local! {
    static OPTIONS: ConnectOptions;
}

#[derive(Clone)]
pub(crate) struct ConnectOptions {
    deadline: Instant,
    lease: Option<Arc<dyn Lease>>,
}

#[derive(Debug, thiserror::Error)]
#[error("no connection was made in time")]
pub(crate) struct ConnectTimedOut;

impl ConnectOptions {
    /// `requested` is the request's own connect timeout, which can only shorten the default.
    pub fn new(
        requested: Option<Duration>,
        request_timeout: Duration,
        lease: Option<Arc<dyn Lease>>,
    ) -> Self {
        let limit = request_timeout.mul_f64(CONNECT_SHARE).min(CONNECT_TIMEOUT);
        Self { deadline: Instant::now() + requested.map_or(limit, |requested| requested.min(limit)), lease }
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub async fn apply<T>(self, request: impl Future<Output = T>) -> T {
        OPTIONS.scope(self, request).await
    }
}

/// Bounds a connection attempt by the options of the request that caused it.
pub(crate) fn with_request_options<C, F: Future<Output = Result<C, BoxError>>>(
    connecting: F,
) -> impl Future<Output = Result<C, BoxError>> {
    let options = OPTIONS
        .try_with(ConnectOptions::clone)
        .unwrap_or_else(|_| ConnectOptions::new(None, CONNECT_TIMEOUT, None));
    async move {
        let connected = async {
            let connection = connecting.await?;
            // Connecting can outlast a lease, so the lease is confirmed again.
            if let Some(lease) = &options.lease {
                lease.confirm().await;
            }
            Ok(connection)
        };
        timeout_at(options.deadline, connected).await.map_err(|_| ConnectTimedOut)?
    }
}

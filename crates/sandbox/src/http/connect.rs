//! What a request asks of the connection that is made for it.
//!
//! The client is shared and has no such settings for one request. So they are a task-local, which its connector
//! reads: a failure in there is sure to mean that nothing was sent.

use std::{sync::Arc, time::Duration};

use skillet_skill::Lease;
use tokio::time::{Instant, timeout_at};
use tower::BoxError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Connecting must give up before the request does, or nobody could tell that it never left.
const SHARE_OF_THE_REQUESTS_TIME: f64 = 0.8;

tokio::task_local! {
    static TERMS: Terms;
}

#[derive(Clone)]
pub(super) struct Terms {
    connect_by: Instant,
    lease: Option<Arc<dyn Lease>>,
}

#[derive(Debug, thiserror::Error)]
#[error("no connection was made in time")]
pub(super) struct TimedOut;

impl Terms {
    /// `asked` is the guest's own connect timeout, and `patience` the time that the whole request has.
    pub fn new(asked: Option<Duration>, patience: Duration, lease: Option<Arc<dyn Lease>>) -> Self {
        let most = patience.mul_f64(SHARE_OF_THE_REQUESTS_TIME).min(CONNECT_TIMEOUT);
        Self { connect_by: Instant::now() + asked.map_or(most, |asked| asked.min(most)), lease }
    }

    pub fn time_left(&self) -> Duration {
        self.connect_by.saturating_duration_since(Instant::now())
    }

    pub async fn apply<T>(self, request: impl Future<Output = T>) -> T {
        TERMS.scope(self, request).await
    }
}

/// Holds the making of a connection to the terms of the request that asked for it.
pub(super) fn on_its_terms<C, F: Future<Output = Result<C, BoxError>>>(
    connecting: F,
) -> impl Future<Output = Result<C, BoxError>> {
    let terms = TERMS.try_with(Terms::clone).unwrap_or_else(|_| Terms::new(None, CONNECT_TIMEOUT, None));
    async move {
        let connected = async {
            let connection = connecting.await?;
            // Connecting can take longer than a lease lasts.
            if let Some(lease) = &terms.lease {
                lease.confirm().await;
            }
            Ok(connection)
        };
        timeout_at(terms.connect_by, connected).await.map_err(|_| TimedOut)?
    }
}

//! Tells an attempt that has ended, or whose process has died, from one whose worker is frozen.
//!
//! An attempt holds a subscription while it runs. NATS drops the subscriptions of a dead process at once, but keeps
//! those of a frozen one for minutes, and it tells a sender when nobody subscribes.

use std::{sync::Arc, time::Duration};

use async_nats::StatusCode;
use bytes::Bytes;
use futures::StreamExt;
use tokio::time::timeout;

use crate::{
    Result,
    backend::{Bus, Subscription},
    layout,
};

/// A healthy worker stops an attempt well within these tries, once the attempt has lost its claim.
const TRIES: u32 = 3;
const TRY_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Attempts(pub(crate) Arc<dyn Bus>);

/// The attempt counts as running until this is dropped.
pub struct RunningAttempt {
    _subscription: Subscription,
}

impl Attempts {
    /// `owner` is that of the attempt's claim. This takes effect before any later write of this process.
    pub async fn announce(&self, owner: &str) -> Result<RunningAttempt> {
        Ok(RunningAttempt { _subscription: self.0.subscribe(layout::attempt(owner), None).await? })
    }

    /// True only if NATS says that the attempt is gone.
    pub async fn has_ended(&self, owner: &str) -> Result<bool> {
        for _ in 0..TRIES {
            let mut replies = self.0.request_many(layout::attempt(owner), Bytes::new()).await?;
            let reply = timeout(TRY_TIMEOUT, replies.next()).await.ok().flatten();
            if reply.is_some_and(|reply| reply.status == Some(StatusCode::NO_RESPONDERS)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

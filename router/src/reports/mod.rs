//! Reports on calls, queues and workers: listings, statistics and the fleet's gauges.

mod fleet;
mod listing;
mod stats;

use std::sync::Arc;

use jiff::SignedDuration;
pub(crate) use listing::CallFilter;
use skillet_store::Store;
pub(crate) use stats::{Stats, Tally};
use tokio::sync::Semaphore;

use crate::routing::Routing;

/// The allowance for the difference between a router's clock, which dates a call, and NATS's, which dates its record.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

/// The state that all reports share. Each file of this module adds one kind of report.
pub(crate) struct Reports {
    pub store: Store,
    pub routing: Arc<Routing>,
    /// Bounds the work that reads many calls or skills. The other services share this semaphore.
    pub scans: Arc<Semaphore>,
}

//! The state that all reports share. Each other file of this module adds one kind of report.

use std::sync::Arc;

use jiff::SignedDuration;
use skillet_store::Store;
use tokio::sync::Semaphore;

use crate::{registry::Catalogue, routing::Routing};

/// The allowance for the difference between a router's clock, which dates a call, and NATS's, which dates its record.
pub(super) const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

pub(crate) struct Reports {
    pub(super) store: Store,
    pub(super) catalogue: Arc<Catalogue>,
    pub(super) routing: Arc<Routing>,
    /// Bounds the work that reads many calls or skills. The other services share this semaphore.
    pub(super) scans: Arc<Semaphore>,
}

impl Reports {
    pub fn new(
        store: Store,
        catalogue: Arc<Catalogue>,
        routing: Arc<Routing>,
        scans: Arc<Semaphore>,
    ) -> Self {
        Self { store, catalogue, routing, scans }
    }
}

//! Wires the router's services together, and starts their background tasks. The router has no policy of its own.

use std::{sync::Arc, time::Duration};

use skillet_routing::{Progress, SkillSelector};
use skillet_store::Store;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::{
    calls::{CallOptions, Calls, Faults, Tickets},
    registry::{Catalogue, Registry},
    reports::Reports,
    routing::Routing,
};

#[derive(Clone)]
pub struct Options {
    pub calls: CallOptions,
    /// How long a routing decision is stored.
    pub route_retention: Duration,
    /// Whether requests that callers confirm become examples.
    pub learn: bool,
    /// How long a version must have been the canary before it goes live.
    pub min_soak: Duration,
}

pub struct Router {
    pub registry: Arc<Registry>,
    pub(crate) routing: Arc<Routing>,
    pub(crate) reports: Arc<Reports>,
    pub(crate) calls: Arc<Calls>,
    pub(crate) tickets: Tickets,
    pub(crate) faults: Faults,
    pub(crate) store: Store,
    pub(crate) stop: CancellationToken,
    max_queued: u64,
}

impl Router {
    /// Reads and indexes the registry, and starts the background tasks, which run until `stop` is cancelled.
    pub async fn start(
        store: Store,
        selector: SkillSelector,
        Options { calls, route_retention, learn, min_soak }: Options,
        progress: Arc<dyn Progress>,
        stop: CancellationToken,
    ) -> anyhow::Result<Arc<Self>> {
        let CallOptions { ack_wait, allow_faults, max_queued, .. } = calls;
        // Work that reads many calls or skills gets one permit for each core, across all services.
        let scans = Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)));
        let catalogue = Arc::new(Catalogue::new(store.clone(), selector.index.clone(), ack_wait));
        let routing = Routing::start(&store, catalogue.clone(), selector, progress, route_retention, learn);
        let routing = Arc::new(routing.await?);
        let calls = Calls::start(store.clone(), routing.clone(), calls, stop.clone()).await?;
        let registry = Arc::new(Registry::new(store.clone(), routing.clone(), scans.clone(), min_soak));
        let reports =
            Arc::new(Reports { store: store.clone(), routing: routing.clone(), scans: scans.clone() });
        let tickets = Tickets { calls: calls.clone(), scans };
        let injections = store.injections.clone();
        let faults = Faults { injections, catalogue: catalogue.clone(), is_allowed: allow_faults };
        let router = Self { registry, routing, reports, calls, tickets, faults, store, stop, max_queued };
        router.spawn(catalogue.follow());
        router.spawn(router.routing.clone().run());
        router.spawn(router.registry.clone().watch_canaries());
        Ok(router.into())
    }

    /// Keeps the fleet's gauges current until the router stops.
    pub fn start_gauges(&self) {
        self.spawn(self.reports.clone().update_gauges(self.max_queued));
    }

    /// Stores the routing decisions that are still pending, and closes the connection to NATS.
    pub async fn close(&self) {
        self.routing.decisions.flush().await;
        self.store.close().await;
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(task));
    }
}

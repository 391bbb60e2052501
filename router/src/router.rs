use std::{sync::Arc, time::Duration};

use skillet_routing::{Chooser, Progress};
use skillet_skill::{Code, Name, Problem, Retry};
use skillet_store::{ResultInbox, Store, retry_at_startup};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::{
    Webhook,
    api::load_shedder::LoadShedder,
    calls::admission::{Admission, keep_pools},
    calls::fast_path::FastPathBatcher,
    calls::single_flight::SingleFlight,
    calls::sweeper,
    registry::catalogue::Catalogue,
    routing::decisions::Decisions,
    routing::index::Index,
    routing::learning::Learning,
};

const ACCEPTING_AT_ONCE: usize = 256;
const ROUTING_AT_ONCE: usize = 64;
/// Those mostly wait.
const ROUTING_AT_ONCE_WITH_AN_LLM: usize = 1024;

#[derive(Clone)]
pub struct Options {
    /// The most calls, waiting or running, that one pool may hold.
    pub max_queued: u64,
    /// How long a worker may be silent before its job goes to another.
    pub ack_wait: Duration,
    /// The default and the longest deadline of a call.
    pub call_deadline: Duration,
    pub retention: Duration,
    pub retention_with_effects: Duration,
    pub route_retention: Duration,
    /// Whether requests that callers confirm become examples.
    pub learn: bool,
    /// How long a version must have been the canary before it goes live.
    pub min_soak: Duration,
    /// Announces each ticket.
    pub webhook: Option<Arc<Webhook>>,
    /// Pools whose queues are set up before a skill names them.
    pub pools: Vec<Name>,
    /// Whether faults can be injected, and are applied.
    pub allow_faults: bool,
}

pub struct Router {
    pub(crate) options: Options,
    pub(crate) store: Store,
    pub(crate) desk: ResultInbox,
    pub(crate) catalogue: Arc<Catalogue>,
    pub(crate) admission: Admission,
    pub(crate) arrivals: SingleFlight,
    pub(crate) offering: Arc<FastPathBatcher>,
    pub(crate) accepting: LoadShedder,
    pub(crate) routing: LoadShedder,
    pub(crate) large_arguments: Semaphore,
    /// For work that goes through many skills or calls.
    pub(crate) surveys: Semaphore,
    pub(crate) chooser: Chooser,
    pub(crate) index: Index,
    pub(crate) decisions: Decisions,
    pub(crate) learning: Arc<Learning>,
    pub(crate) stop: CancellationToken,
}

impl Router {
    /// Reads and indexes the registry, then follows it and sweeps in the background until `stop`.
    pub async fn start(
        store: Store,
        chooser: Chooser,
        options: Options,
        progress: Arc<dyn Progress>,
        stop: CancellationToken,
    ) -> anyhow::Result<Arc<Self>> {
        let recall = &chooser.recall;
        let catalogue = Arc::new(Catalogue::new(store.clone(), recall.clone(), options.ack_wait));
        let learning = Arc::new(Learning::new(&store, recall.clone(), options.learn));
        let index = Index { recall: recall.clone(), progress };
        for pool in &options.pools {
            retry_at_startup(|| store.queue.set_up_pool(pool, options.ack_wait)).await?;
        }
        retry_at_startup(|| learning.catch_up()).await?;
        retry_at_startup(|| catalogue.catch_up()).await?;
        index.maintain().await;
        tokio::spawn(stop.clone().run_until_cancelled_owned(catalogue.clone().follow()));
        tokio::spawn(stop.clone().run_until_cancelled_owned(learning.clone().follow()));
        tokio::spawn(stop.clone().run_until_cancelled_owned(index.clone().keep_up()));
        tokio::spawn(
            stop.clone().run_until_cancelled_owned(sweeper::sweep(store.clone(), options.webhook.clone())),
        );
        let pools = keep_pools(store.clone(), options.pools.clone(), options.ack_wait);
        tokio::spawn(stop.clone().run_until_cancelled_owned(pools));
        if options.allow_faults {
            tokio::spawn(
                stop.clone().run_until_cancelled_owned(store.injections.clone().follow(store.health.clone())),
            );
        }
        let admission = Admission::new(store.queue.clone(), options.max_queued, options.ack_wait);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let router = Arc::new(Self {
            decisions: Decisions::new(store.routes.clone(), options.route_retention),
            desk: retry_at_startup(|| store.ledger.open_inbox()).await?,
            offering: FastPathBatcher::new(store.clone()).into(),
            options,
            store,
            catalogue,
            admission,
            arrivals: SingleFlight::default(),
            accepting: LoadShedder::new(ACCEPTING_AT_ONCE),
            routing: LoadShedder::new(if chooser.has_llm() {
                ROUTING_AT_ONCE_WITH_AN_LLM
            } else {
                ROUTING_AT_ONCE
            }),
            large_arguments: Semaphore::new(cores),
            surveys: Semaphore::new(cores),
            chooser,
            index,
            learning,
            stop,
        });
        tokio::spawn(router.stop.clone().run_until_cancelled_owned(router.clone().watch_canaries()));
        Ok(router)
    }

    /// Stores what is still on its way, and ends the connection to NATS.
    pub async fn close(&self) {
        self.decisions.flush().await;
        self.store.close().await;
    }
}

/// A task of ours panicked, or was dropped at shutdown.
pub(crate) fn interrupted(_: tokio::task::JoinError) -> Problem {
    Problem::new(
        Code::UNAVAILABLE,
        "The router was interrupted.",
        "Send the same request again.",
        Retry::SameId,
    )
}

/// A request that can be corrected and sent again under the same id.
pub(crate) fn invalid(message: impl AsRef<str>, fix: &str) -> Problem {
    Problem::new(Code::REQUEST_INVALID, message, fix, Retry::SameId)
}

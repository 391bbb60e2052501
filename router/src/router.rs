use std::{sync::Arc, time::Duration};

use skillet_recall::{Progress, Recall, Routing, check_query};
use skillet_skill::{Code, Problem, Retry};
use skillet_store::Store;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::{admission::Admission, arrivals::Arrivals, catalogue::Catalogue, sweeper};

/// The caller of every request, since there is no authentication.
pub const ANONYMOUS: &str = "anonymous";

#[derive(Clone, Debug)]
pub struct Options {
    /// The most calls, waiting or running, that one pool may hold.
    pub max_queued: u64,
    /// How long a worker may be silent before its job goes to another.
    pub ack_wait: Duration,
    /// The default and the longest deadline of a call.
    pub call_deadline: Duration,
    pub retention: Duration,
    pub retention_with_effects: Duration,
}

pub struct Router {
    pub(crate) options: Options,
    pub(crate) store: Store,
    pub(crate) catalogue: Arc<Catalogue>,
    pub(crate) admission: Admission,
    pub(crate) arrivals: Arrivals,
    pub(crate) large_arguments: Semaphore,
    pub(crate) recall: Arc<Recall>,
    pub(crate) stop: CancellationToken,
}

impl Router {
    /// Reads and indexes the registry, then follows it and sweeps in the background until `stop`.
    pub async fn start(
        store: Store,
        recall: Recall,
        options: Options,
        progress: Arc<dyn Progress>,
        stop: CancellationToken,
    ) -> anyhow::Result<Arc<Self>> {
        let recall = Arc::new(recall);
        let catalogue = Catalogue::open(store.clone(), recall.clone(), options.ack_wait, progress).await?;
        tokio::spawn(stop.clone().run_until_cancelled_owned(catalogue.clone().follow()));
        tokio::spawn(stop.clone().run_until_cancelled_owned(catalogue.clone().keep_indexed()));
        tokio::spawn(stop.clone().run_until_cancelled_owned(sweeper::sweep(store.clone())));
        let admission = Admission::new(store.queue.clone(), options.max_queued, options.ack_wait);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Arc::new(Self {
            options,
            store,
            catalogue,
            admission,
            arrivals: Arrivals::default(),
            large_arguments: Semaphore::new(cores),
            recall,
            stop,
        }))
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) async fn route(&self, query: String, limit: usize) -> Result<Routing, Problem> {
        check_query(&query)?;
        let recall = self.recall.clone();
        tokio::task::spawn_blocking(move || recall.route(&query, limit)).await.map_err(interrupted)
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

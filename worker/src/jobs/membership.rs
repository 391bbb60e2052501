//! Announces this worker and its grants in the worker directory, and looks up the grants of its peers.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use moka::future::Cache;
use skillet_skill::{Grant, Name, Plan};
use skillet_store::{WorkerDirectory, WorkerInfo};
use tokio::time::sleep;

pub(crate) struct Membership {
    pub own: WorkerInfo,
    directory: WorkerDirectory,
    peers: Cache<(), Arc<Vec<WorkerInfo>>>,
}

impl Membership {
    pub fn new(pool: &Name, grants: &BTreeSet<Grant>, directory: WorkerDirectory) -> Self {
        let peers = Cache::builder().time_to_live(Duration::from_secs(1)).build();
        Self { own: WorkerInfo::new(pool.clone(), grants), directory, peers }
    }

    pub async fn announce(&self) {
        if let Err(error) = self.directory.renew(&self.own).await {
            tracing::debug!("cannot announce this worker: {error}");
        }
    }

    pub async fn keep_announcing(&self) {
        loop {
            sleep(WorkerDirectory::RENEWAL).await;
            self.announce().await;
        }
    }

    /// If this fails, the entry expires by itself.
    pub async fn leave(&self) {
        let _ = tokio::time::timeout(Duration::from_secs(1), self.directory.leave(&self.own)).await;
    }

    /// Whether this worker lacks a grant for the call, and another worker of its pool has them all.
    pub async fn has_a_better_peer(&self, plan: &Plan) -> bool {
        let needs = plan.needs();
        if self.own.lacks(&needs).is_empty() {
            return false;
        }
        let any_can_run = |peers: &[WorkerInfo]| peers.iter().any(|peer| peer.lacks(&needs).is_empty());
        if self.peers.get(&()).await.is_some_and(|peers| any_can_run(&peers)) {
            return true;
        }
        // Only a fresh list may cause a call to fail, because a worker with the grants may have just started.
        let Ok(peers) = self.directory.of_pool(&self.own.pool).await.map(Arc::new) else { return true };
        self.peers.insert((), peers.clone()).await;
        any_can_run(&peers)
    }
}

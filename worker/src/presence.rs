//! Tells the fleet what this worker was granted, and asks what its peers were.

use std::{sync::Arc, time::Duration};

use moka::future::Cache;
use skillet_skill::Plan;
use skillet_store::{WorkerDirectory, WorkerInfo};
use tokio::time::sleep;

pub(crate) struct Membership {
    pub own: WorkerInfo,
    roster: WorkerDirectory,
    peers: Cache<(), Arc<Vec<WorkerInfo>>>,
}

impl Membership {
    pub fn new(own: WorkerInfo, roster: WorkerDirectory) -> Self {
        Self { own, roster, peers: Cache::builder().time_to_live(Duration::from_secs(1)).build() }
    }

    pub async fn announce(&self) {
        if let Err(error) = self.roster.renew(&self.own).await {
            tracing::debug!("cannot announce this worker: {error}");
        }
    }

    pub async fn keep_announcing(&self) {
        loop {
            sleep(WorkerDirectory::RENEWAL).await;
            self.announce().await;
        }
    }

    /// If this fails, the entry lapses by itself.
    pub async fn leave(&self) {
        let _ = tokio::time::timeout(Duration::from_secs(1), self.roster.leave(&self.own)).await;
    }

    /// Whether this worker lacks a grant for the call, and another of its pool does not.
    pub async fn has_a_better_peer(&self, plan: &Plan) -> bool {
        let needs = plan.needs();
        if self.own.lacks(&needs).is_empty() {
            return false;
        }
        let able = |peers: &[WorkerInfo]| peers.iter().any(|peer| peer.lacks(&needs).is_empty());
        if self.peers.get(&()).await.is_some_and(|peers| able(&peers)) {
            return true;
        }
        // Only a fresh answer may fail a call, since its worker may have just started.
        let Ok(peers) = self.roster.of_pool(&self.own.pool).await.map(Arc::new) else { return true };
        self.peers.insert((), peers.clone()).await;
        able(&peers)
    }
}

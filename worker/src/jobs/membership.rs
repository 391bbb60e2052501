//! Announces this worker and its grants in the worker directory, and looks up the grants of its peers.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use moka::future::Cache;
use skillet_engine::EncryptedTokens;
use skillet_skill::{Grant, Name, Plan};
use skillet_store::{Keyring, WorkerDirectory, WorkerInfo};
use tokio::time::sleep;

pub(crate) struct Membership {
    pub own: WorkerInfo,
    directory: WorkerDirectory,
    peers: Cache<(), Arc<Vec<WorkerInfo>>>,
}

impl Membership {
    pub fn new(pool: &Name, grants: &BTreeSet<Grant>, keyring: &Keyring, directory: WorkerDirectory) -> Self {
        let peers = Cache::builder().time_to_live(Duration::from_secs(1)).build();
        let mut own = WorkerInfo::new(pool.clone(), grants);
        own.credential_keys.extend(keyring.ids().map(String::from));
        Self { own, directory, peers }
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

    /// Whether this worker lacks a grant or a key for the call, and another worker of its pool has them all.
    pub async fn has_a_better_peer(&self, plan: &Plan, tokens: &EncryptedTokens) -> bool {
        let needs = plan.needs();
        let can_run = |worker: &WorkerInfo| {
            worker.lacks(&needs).is_empty()
                && tokens.values().all(|it| worker.credential_keys.contains(&it.key))
        };
        if can_run(&self.own) {
            return false;
        }
        let any_can_run = |peers: &[WorkerInfo]| peers.iter().any(can_run);
        if self.peers.get(&()).await.is_some_and(|peers| any_can_run(&peers)) {
            return true;
        }
        // Only a fresh list may cause a call to fail, because a worker with the grants may have just started.
        let Ok(peers) = self.directory.of_pool(&self.own.pool).await.map(Arc::new) else { return true };
        self.peers.insert((), peers.clone()).await;
        any_can_run(&peers)
    }
}

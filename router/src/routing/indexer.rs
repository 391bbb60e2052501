//! Maintains the vector index. This runs apart from following the registry, so that slow embedding delays no release.

use std::{sync::Arc, time::Duration};

use skillet_routing::{Progress, SkillIndex};
use tokio::{
    task::spawn_blocking,
    time::{sleep, timeout},
};

const INTERVAL: Duration = Duration::from_millis(500);
/// How long a change waits for its embedding. After that, the skill is found by keyword until the embedding is done.
const EMBED_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Indexer {
    pub index: Arc<SkillIndex>,
    pub(super) progress: Arc<dyn Progress>,
}

impl Indexer {
    /// Embeds the skills that have changed, so that whoever changed one can route to it at once.
    pub async fn embed_changes(&self) {
        let Self { index, progress } = self.clone();
        let _ = timeout(EMBED_TIMEOUT, spawn_blocking(move || index.embed_pending(&*progress))).await;
    }

    pub(super) async fn run(&self) {
        loop {
            sleep(INTERVAL).await;
            self.maintain().await;
        }
    }

    /// An error is dropped here, because the index logs it and reports it in every routing result.
    pub(super) async fn maintain(&self) {
        let Self { index, progress } = self.clone();
        let _ = spawn_blocking(move || index.maintain(&*progress)).await;
    }
}

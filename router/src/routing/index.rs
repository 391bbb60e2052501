//! Runs the upkeep of the vector index, apart from following the registry, so that a long spell of
//! embedding delays no release.

use std::{sync::Arc, time::Duration};

use skillet_routing::{Progress, Recall};
use tokio::{
    task::spawn_blocking,
    time::{sleep, timeout},
};

const INTERVAL: Duration = Duration::from_millis(500);
/// After this long a publish is answered all the same, and its skill is found by keyword meanwhile.
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Index {
    pub recall: Arc<Recall>,
    pub progress: Arc<dyn Progress>,
}

impl Index {
    pub async fn keep_up(self) {
        loop {
            sleep(INTERVAL).await;
            self.maintain().await;
        }
    }

    /// Trouble is logged when it starts, and told in every answer.
    pub async fn maintain(&self) {
        let Self { recall, progress } = self.clone();
        let _ = spawn_blocking(move || recall.maintain(&*progress)).await;
    }

    /// Lets the caller who changed a skill route to it at once.
    pub async fn embed_changes(&self) {
        let Self { recall, progress } = self.clone();
        let _ = timeout(TIMEOUT, spawn_blocking(move || recall.embed_offered(&*progress))).await;
    }
}

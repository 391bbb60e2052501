//! The pull loop: fetches as many jobs as the worker has free slots, and gives each job a task.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use skillet_skill::Name;
use skillet_store::{Jobs, Result};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::sleep,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::handler::JobHandler;
use crate::{limits::Slots, store::WorkerStore};

const RETRY_PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Puller {
    pub store: Arc<WorkerStore>,
    pub pool: Name,
    pub slots: Arc<Slots>,
    pub handler: Arc<JobHandler>,
    /// The jobs and fast-path batches that a drain waits for.
    pub running: TaskTracker,
}

impl Puller {
    /// Pulls until `stop` is cancelled, through any outage of the store.
    pub async fn run(&self, stop: &CancellationToken) {
        // There is one permit for each job that may be requested or held. A pending pull reserves permits and not slots,
        // so that the fast path can use the slots while the queue is empty.
        let pull_permits = Arc::new(Semaphore::new(self.slots.count));
        while !stop.is_cancelled() {
            if let Err(error) = self.pull_batches(&pull_permits, stop).await {
                tracing::debug!("cannot pull jobs: {error}");
                stop.run_until_cancelled(sleep(RETRY_PAUSE)).await;
            }
        }
    }

    async fn pull_batches(&self, pull_permits: &Arc<Semaphore>, stop: &CancellationToken) -> Result<()> {
        let jobs = self.store.queue.jobs(&self.pool).await?;
        while let Some(Ok(mut permits)) = stop.run_until_cancelled(pull_permits.clone().acquire_owned()).await
        {
            let Some(free_slots) = stop.run_until_cancelled(self.slots.wait_for_free()).await else { break };
            // A worker with a wrong clock would end calls before their deadline, or run them after it.
            self.store.health.check_clock()?;
            let more = pull_permits.available_permits().min(free_slots - 1);
            if let Ok(more) = pull_permits.clone().try_acquire_many_owned(more as u32) {
                permits.merge(more);
            }
            self.pull_batch(&jobs, permits, stop).await?;
        }
        Ok(())
    }

    async fn pull_batch(
        &self,
        jobs: &Jobs,
        mut permits: OwnedSemaphorePermit,
        stop: &CancellationToken,
    ) -> Result<()> {
        let mut batch = pin!(jobs.pull(permits.num_permits()).await?);
        while let Some(message) = batch.next().await.transpose()? {
            let Some(permit) = permits.split(1).filter(|_| !stop.is_cancelled()) else {
                message.hand_back(Duration::ZERO).await;
                continue;
            };
            let handler = self.handler.clone();
            let slots = self.slots.clone();
            self.running.spawn(async move { handler.handle(message, slots.for_job(permit)).await });
        }
        Ok(())
    }
}

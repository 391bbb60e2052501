//! How the queues, workers and tickets stand, for operators and for metrics.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use metrics::gauge;
use skillet_skill::Name;
use skillet_store::Error;
use tokio::time::{Instant, sleep};

use crate::Router;

const PAUSE: Duration = Duration::from_secs(2);
/// With many tickets, counting them takes no more than this part of the time.
const IDLE_PER_BUSY: u32 = 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(crate) struct Pool {
    pub name: Name,
    pub workers: usize,
    pub jobs: u64,
    pub oldest_job_at: Option<Timestamp>,
}

impl Router {
    pub(crate) async fn pools(&self) -> Result<Vec<Pool>, Error> {
        let mut pools = Vec::new();
        for (name, jobs) in self.store.queue.backlogs().await? {
            let (workers, oldest_job_at) =
                tokio::try_join!(self.store.workers.of_pool(&name), self.store.queue.oldest(&name))?;
            pools.push(Pool { name, workers: workers.len(), jobs, oldest_job_at });
        }
        pools.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(pools)
    }

    /// Keeps the fleet's gauges current until the router stops. Every router has the same values.
    pub fn start_gauges(self: &Arc<Self>) {
        let router = self.clone();
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(async move {
            loop {
                let started = Instant::now();
                if let Err(error) = router.set_gauges().await {
                    tracing::debug!("cannot measure the fleet: {error}");
                }
                sleep((started.elapsed() * IDLE_PER_BUSY).clamp(PAUSE, LONGEST_PAUSE)).await;
            }
        }));
    }

    async fn set_gauges(&self) -> Result<(), Error> {
        let age = |since: Option<Timestamp>| {
            since.map_or(0.0, |at| Timestamp::now().duration_since(at).as_secs_f64().max(0.0))
        };
        for pool in self.pools().await? {
            let label = [("pool", pool.name.to_string())];
            gauge!("skillet_queue_depth", &label).set(pool.jobs as f64);
            gauge!("skillet_queue_limit", &label).set(self.options.max_queued as f64);
            gauge!("skillet_queue_age_seconds", &label).set(age(pool.oldest_job_at));
            gauge!("skillet_workers", &label).set(pool.workers as f64);
        }
        gauge!("skillet_dead_letters").set(self.store.dead_letters.count().await? as f64);

        let (mut position, mut open, mut unannounced, mut oldest) = (0, 0_u32, 0_u32, None);
        while let Some((at, record)) = self.store.ledger.next_waiting(position).await? {
            position = at;
            if let Some(ticket) = record.open_ticket() {
                open += 1;
                unannounced += u32::from(ticket.notice.last_error.is_some());
                oldest = oldest.into_iter().chain([ticket.opened_at]).min();
            }
        }
        gauge!("skillet_tickets_open").set(open);
        gauge!("skillet_tickets_unannounced").set(unannounced);
        gauge!("skillet_ticket_age_seconds").set(age(oldest));
        Ok(())
    }
}

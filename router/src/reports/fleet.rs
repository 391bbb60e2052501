//! The state of the queues, workers, dead letters and tickets, for operators and for metrics.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use metrics::gauge;
use skillet_skill::{Name, Problem};
use skillet_store::{DeadLetter, Error, WorkerInfo};
use tokio::time::{Instant, sleep};

use super::Reports;
use crate::paging::{Page, PageRequest};

const DEAD_LETTER_PAGE_SIZE: usize = 100;
/// Keeps a page under the 4 MiB that gRPC clients accept.
const MAX_DEAD_LETTER_PAGE_SIZE: usize = 400;
const MIN_GAUGE_INTERVAL: Duration = Duration::from_secs(2);
const MAX_GAUGE_INTERVAL: Duration = Duration::from_secs(30);
/// The pause after an update is this many times as long as the update, so that counting many tickets stays cheap.
const IDLE_PER_BUSY: u32 = 20;

pub(crate) struct PoolStatus {
    pub name: Name,
    pub workers: usize,
    pub jobs: u64,
    pub oldest_job_at: Option<Timestamp>,
}

impl Reports {
    pub async fn pools(&self) -> Result<Vec<PoolStatus>, Error> {
        let mut pools = Vec::new();
        for (name, jobs) in self.store.queue.backlogs().await? {
            let (workers, oldest_job_at) =
                tokio::try_join!(self.workers(&name), self.store.queue.oldest(&name))?;
            pools.push(PoolStatus { name, workers: workers.len(), jobs, oldest_job_at });
        }
        pools.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(pools)
    }

    pub async fn workers(&self, pool: &Name) -> Result<Vec<WorkerInfo>, Error> {
        self.store.workers.of_pool(pool).await
    }

    /// Lists dead letters, the oldest first. One that cannot be read is logged and left out.
    pub async fn dead_letters(&self, page: &PageRequest) -> Result<Page<DeadLetter>, Problem> {
        let limit = page.limit(DEAD_LETTER_PAGE_SIZE).min(MAX_DEAD_LETTER_PAGE_SIZE);
        let mut position = page.after()?;
        let mut items = Vec::new();
        while let Some((next, letter)) = self.store.dead_letters.next(position).await? {
            if items.len() == limit {
                return Ok(Page { items, next_token: position.to_string() });
            }
            position = next;
            items.extend(
                letter.inspect_err(|error| tracing::error!("a dead letter cannot be listed: {error}")),
            );
        }
        Ok(Page::last(items))
    }

    /// Discards one dead letter, or with `None` all. Returns how many there were.
    pub async fn discard_dead_letters(&self, id: Option<&str>) -> Result<u64, Error> {
        self.store.dead_letters.discard(id.map(str::trim)).await
    }

    /// Keeps the fleet's gauges current, and never returns. Every router reports the same values.
    pub async fn update_gauges(self: Arc<Self>, max_queued: u64) {
        loop {
            let started = Instant::now();
            if let Err(error) = self.set_gauges(max_queued).await {
                tracing::debug!("cannot measure the fleet: {error}");
            }
            sleep((started.elapsed() * IDLE_PER_BUSY).clamp(MIN_GAUGE_INTERVAL, MAX_GAUGE_INTERVAL)).await;
        }
    }

    async fn set_gauges(&self, max_queued: u64) -> Result<(), Error> {
        let age = |since: Option<Timestamp>| {
            since.map_or(0.0, |at| self.store.now().duration_since(at).as_secs_f64().max(0.0))
        };
        for pool in self.pools().await? {
            let label = [("pool", pool.name.to_string())];
            gauge!("skillet_queue_depth", &label).set(pool.jobs as f64);
            gauge!("skillet_queue_limit", &label).set(max_queued as f64);
            gauge!("skillet_queue_age_seconds", &label).set(age(pool.oldest_job_at));
            gauge!("skillet_workers", &label).set(pool.workers as f64);
        }
        gauge!("skillet_dead_letters").set(self.store.dead_letters.count().await? as f64);

        let mut position = 0;
        let mut open = 0_u32;
        let mut unannounced = 0_u32;
        let mut oldest = None;
        while let Some((next, record)) = self.store.ledger.next_waiting(position).await? {
            position = next;
            if let Some(ticket) = record.open_ticket() {
                open += 1;
                unannounced += u32::from(ticket.notification.last_error.is_some());
                oldest = oldest.into_iter().chain([ticket.opened_at]).min();
            }
        }
        gauge!("skillet_tickets_open").set(open);
        gauge!("skillet_tickets_unannounced").set(unannounced);
        gauge!("skillet_ticket_age_seconds").set(age(oldest));
        Ok(())
    }
}

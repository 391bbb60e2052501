//! The worker's loop: take free slots, pull that many jobs, and drain when told to stop.

use std::{collections::HashSet, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use metrics::{Histogram, histogram};
use parking_lot::Mutex;
use skillet_skill::Name;
use skillet_store::{Error, Jobs, Mirror, Store, WorkerInfo, retry_at_startup};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use crate::{
    BreakerOptions, Tools, breaker::Breakers, presence::Membership, programs::Programs, shares::SkillLimiter,
    slots::Slots, successes::Successes, threads::Threads,
};

const PULL_RETRY: Duration = Duration::from_millis(250);
/// Time to hand unfinished calls back at the end of a drain.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct Options {
    pub pool: Name,
    /// How long running calls get to finish after a request to stop.
    pub drain_timeout: Duration,
    /// The most calls of one skill at a time.
    pub skill_concurrency: u32,
    /// The most memory for skills that are ready to run.
    pub skill_cache_bytes: u64,
    /// Whether it takes no offers.
    pub queue_only: bool,
    pub breaker: BreakerOptions,
    /// Whether injected faults are applied.
    pub allow_faults: bool,
}

pub struct Worker {
    shared: Arc<Shared>,
    options: Options,
    trials: AbortOnDropHandle<()>,
    offers: Option<AbortOnDropHandle<()>>,
    /// Jobs and offers.
    running: TaskTracker,
}

pub(crate) struct Shared {
    pub store: Store,
    pub registry: Arc<Mirror>,
    pub tools: Arc<Tools>,
    pub membership: Membership,
    pub slots: Slots,
    pub queue_waits: Histogram,
    pub shares: SkillLimiter,
    pub breakers: Breakers,
    pub programs: Programs,
    pub threads: Arc<Threads>,
    pub in_hand: InHand,
    /// One place, for a call that may be what kills workers.
    pub suspects: Arc<Semaphore>,
    pub successes: Successes,
    /// Fires when a drain runs out of time.
    pub abandon: CancellationToken,
}

impl Worker {
    /// Once this returns, the fleet knows of the worker.
    pub async fn new(store: Store, tools: Tools, options: Options) -> anyhow::Result<Self> {
        let (tools, registry) = (Arc::new(tools), Arc::new(Mirror::new(store.registry.clone())));
        // Before any job, so that none runs a skill that is disabled.
        retry_at_startup(|| registry.catch_up()).await?;
        let summonses = retry_at_startup(|| store.package_checks.attend(&options.pool)).await?;
        let offers = match options.queue_only {
            true => None,
            false => Some(retry_at_startup(|| store.fast_path.subscribe(&options.pool)).await?),
        };
        let membership =
            Membership::new(WorkerInfo::new(options.pool.clone(), &tools.granted), store.workers.clone());
        membership.announce().await;
        let shared = Arc::new(Shared {
            registry,
            programs: Programs::new(store.clone(), tools.clone(), options.skill_cache_bytes),
            slots: Slots::new(&options.pool, tools.slots),
            queue_waits: histogram!("skillet_queue_wait_seconds", "pool" => options.pool.to_string()),
            shares: SkillLimiter::new(tools.slots, options.skill_concurrency),
            breakers: Breakers::new(options.breaker),
            threads: Threads::start()?.into(),
            in_hand: InHand::default(),
            suspects: Semaphore::new(1).into(),
            successes: Successes::default(),
            abandon: CancellationToken::new(),
            store,
            tools,
            membership,
        });
        let trials = AbortOnDropHandle::new(tokio::spawn(shared.clone().hold_trials(summonses)));
        let running = TaskTracker::new();
        let offers = offers.map(|offers| {
            AbortOnDropHandle::new(tokio::spawn(shared.clone().take_offers(offers, running.clone())))
        });
        Ok(Self { shared, options, trials, offers, running })
    }

    /// Works until `stop`, then finishes or hands back what it holds.
    pub async fn run(self, stop: CancellationToken) {
        let Self { shared, options, trials, offers, running } = &self;
        let _follower = AbortOnDropHandle::new(tokio::spawn(
            shared.programs.clone().follow(shared.registry.clone(), options.pool.clone()),
        ));
        let _faults = options.allow_faults.then(|| {
            AbortOnDropHandle::new(tokio::spawn(
                shared.store.injections.clone().follow(shared.store.health.clone()),
            ))
        });
        // From 0, or an alert would miss the first.
        metrics::counter!("skillet_takeovers_total").increment(0);
        let pulling = async {
            let slots = Arc::new(Semaphore::new(shared.tools.slots as usize));
            while !stop.is_cancelled() {
                if let Err(error) = self.pull_until(&stop, &slots, running).await {
                    tracing::debug!("cannot pull jobs: {error}");
                    stop.run_until_cancelled(sleep(PULL_RETRY)).await;
                }
            }
            running.close();
            running.wait().await;
        };
        let announcing = async {
            stop.run_until_cancelled(shared.membership.keep_announcing()).await;
            // The router takes a trial that falls silent to another worker.
            trials.abort();
            offers.iter().for_each(AbortOnDropHandle::abort);
            shared.membership.leave().await;
        };
        let mut pulling = pin!(async { tokio::join!(pulling, announcing) });
        if stop.run_until_cancelled(&mut pulling).await.is_none() {
            tracing::info!(running = running.len(), "draining");
            if timeout(options.drain_timeout, &mut pulling).await.is_err() {
                tracing::info!(running = running.len(), "handing unfinished calls back");
                shared.abandon.cancel();
                let _ = timeout(RELEASE_TIMEOUT, pulling).await;
            }
        }
    }

    async fn pull_until(
        &self,
        stop: &CancellationToken,
        slots: &Arc<Semaphore>,
        running: &TaskTracker,
    ) -> Result<(), Error> {
        let jobs = self.shared.store.queue.jobs(&self.options.pool).await?;
        while let Some(Ok(mut free)) = stop.run_until_cancelled(slots.clone().acquire_owned()).await {
            let Some(free_slots) = stop.run_until_cancelled(self.shared.slots.wait_for_free()).await else {
                break;
            };
            // A worker with a wrong clock would end calls before their deadline, or run them after it.
            self.shared.store.health.check_clock()?;
            let more = slots.available_permits().min(free_slots - 1);
            if let Ok(more) = slots.clone().try_acquire_many_owned(more as u32) {
                free.merge(more);
            }
            self.pull_once(&jobs, free, stop, running).await?;
        }
        Ok(())
    }

    async fn pull_once(
        &self,
        jobs: &Jobs,
        mut free: OwnedSemaphorePermit,
        stop: &CancellationToken,
        running: &TaskTracker,
    ) -> Result<(), Error> {
        let mut batch = pin!(jobs.pull(free.num_permits()).await?);
        while let Some(taken) = batch.next().await.transpose()? {
            let Some(pulled) = free.split(1).filter(|_| !stop.is_cancelled()) else {
                taken.hand_back(Duration::ZERO).await;
                continue;
            };
            let shared = self.shared.clone();
            running.spawn(async move { shared.handle(taken, shared.slots.seat(pulled)).await });
        }
        Ok(())
    }
}

/// The queue messages that this worker is working on.
#[derive(Default)]
pub(crate) struct InHand(Mutex<HashSet<u64>>);

pub(crate) struct Held<'a>(&'a InHand, u64);

impl InHand {
    /// `None` if the message is in hand already.
    pub fn take(&self, message: u64) -> Option<Held<'_>> {
        let new = self.0.lock().insert(message);
        new.then(|| Held(self, message))
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}

//! Wires a worker's parts together, runs them, and drains the worker when it is told to stop.

use std::{pin::pin, sync::Arc, time::Duration};

use skillet_skill::Name;
use skillet_store::{Keyring, Store, retry_at_startup};
use tokio::{sync::Semaphore, time::timeout};
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use crate::{
    cases::serve_package_checks,
    executors::{Capabilities, Guards},
    jobs::{AdmissionControl, AttemptRunner, FastPath, JobHandler, Membership, PackageCache, Puller},
    limits::{BreakerOptions, CircuitBreakers, GuestThreads, SkillLimiter, Slots},
    store::WorkerStore,
};

/// How long a worker has to hand its unfinished calls back, after a drain has timed out.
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
    /// Switches the fast path off, so that every call comes through the queue.
    pub queue_only: bool,
    /// How long the worker may spend on one batch of fast-path calls.
    pub fast_path_timeout: Duration,
    /// How long an attempt runs before the worker watches its record, and stores the claim of a pure skill. Most
    /// attempts have ended by then, and so pay neither for a subscription nor for that write.
    pub lease_delay: Duration,
    pub breaker: BreakerOptions,
    /// Decrypts end users' tokens.
    pub keyring: Keyring,
    /// Whether injected faults are applied.
    pub allow_faults: bool,
    /// Whether this is the only worker that the store will ever have. A job then waits for its skill to compile, and
    /// fails if this machine cannot load the skill, instead of going back to the queue for another worker.
    pub standalone: bool,
}

pub struct Worker {
    options: Options,
    admission: Arc<AdmissionControl>,
    puller: Puller,
    /// The tasks that serve package checks and the fast path. They stop when a drain begins.
    subscribers: Vec<AbortOnDropHandle<()>>,
}

impl Worker {
    /// Once this returns, routers can see the worker, and it serves package checks and the fast path.
    pub async fn new(store: Store, capabilities: Capabilities, options: Options) -> anyhow::Result<Self> {
        Self::on_threads(store, capabilities, options, GuestThreads::start()?).await
    }

    pub(crate) async fn on_threads(
        store: Store,
        capabilities: Capabilities,
        options: Options,
        threads: GuestThreads,
    ) -> anyhow::Result<Self> {
        let pool = &options.pool;
        let store = Arc::new(WorkerStore::new(store));
        // The registry is read before any job is taken, so that no job runs a disabled skill.
        retry_at_startup(|| store.mirror.catch_up()).await?;
        let check_requests = retry_at_startup(|| store.package_checks.subscribe(pool)).await?;

        let capabilities = Arc::new(capabilities);
        let slots = Arc::new(Slots::new(pool, capabilities.slots));
        let packages = PackageCache::new(store.clone(), capabilities.clone(), options.skill_cache_bytes);
        let checks = serve_package_checks(check_requests, packages.clone(), threads.normal.clone());
        let mut subscribers = vec![spawn(checks)];
        let admission = Arc::new(AdmissionControl {
            store: store.clone(),
            packages,
            membership: Membership::new(pool, &capabilities.granted, &options.keyring, store.workers.clone()),
            limiter: SkillLimiter::new(capabilities.slots, options.skill_concurrency),
            suspects: Semaphore::new(1).into(),
            keyring: options.keyring.clone(),
            standalone: options.standalone,
        });
        let breakers = CircuitBreakers::new(options.breaker);
        let guards = Guards { store: store.clone(), breakers, threads: threads.into() };
        let runner = Arc::new(AttemptRunner::new(capabilities, options.keyring.clone(), guards, pool));
        let running = TaskTracker::new();
        if !options.queue_only {
            let requests = retry_at_startup(|| store.fast_path.subscribe(pool)).await?;
            let fast_path = Arc::new(FastPath {
                slots: slots.clone(),
                admission: admission.clone(),
                runner: runner.clone(),
                timeout: options.fast_path_timeout,
            });
            subscribers.push(spawn(fast_path.serve(requests, running.clone())));
        }
        admission.membership.announce().await;
        let handler = JobHandler::new(admission.clone(), runner, options.lease_delay).into();
        let puller = Puller { store, pool: pool.clone(), slots, handler, running };
        Ok(Self { options, admission, puller, subscribers })
    }

    /// Works until `stop` is cancelled, and then finishes or hands back the calls that it holds.
    pub async fn run(self, stop: CancellationToken) {
        let Self { options, admission, puller, subscribers } = &self;
        let AdmissionControl { store, membership, packages, .. } = &**admission;
        let running = &puller.running;
        let _compiler = spawn(packages.clone().follow_registry(options.pool.clone()));
        let _faults =
            options.allow_faults.then(|| spawn(store.injections.clone().follow(store.health.clone())));
        // The counter starts at 0, or an alert on its increase would miss the first takeover.
        metrics::counter!("skillet_takeovers_total").increment(0);
        let pulling = async {
            puller.run(&stop).await;
            running.close();
            running.wait().await;
        };
        let announcing = async {
            stop.run_until_cancelled(membership.keep_announcing()).await;
            // A router sends a package check to another worker when this one stops responding.
            subscribers.iter().for_each(AbortOnDropHandle::abort);
            membership.leave().await;
        };
        let mut work = pin!(async { tokio::join!(pulling, announcing) });
        if stop.run_until_cancelled(&mut work).await.is_none() {
            tracing::info!(running = running.len(), "draining");
            if timeout(options.drain_timeout, &mut work).await.is_err() {
                tracing::info!(running = running.len(), "handing unfinished calls back");
                store.drain_expired.cancel();
                let _ = timeout(RELEASE_TIMEOUT, work).await;
            }
        }
    }
}

fn spawn(task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(task))
}

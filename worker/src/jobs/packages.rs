//! The cache of packages that this worker has loaded, by digest. It also compiles live skills ahead of their first call.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, channel::mpsc};
use moka::{Expiry, future::Cache, policy::EvictionPolicy};
use parking_lot::Mutex;
use skillet_engine::Pin;
use skillet_sandbox::is_slow_to_compile;
use skillet_skill::{Digest, Name, Plan, Problem, SkillRef};
use skillet_store::{Error, Pins};

use crate::{
    executors::{Capabilities, LoadedPackage, LoadedPlan},
    store::WorkerStore,
};

/// How long after the start of a load its calls still wait for it.
const LOAD_TIMEOUT: Duration = Duration::from_secs(1);
/// A package leaves memory after this long without a call. Its compiled code stays on disk.
const IDLE_LIFETIME: Duration = Duration::from_secs(60);
/// A refusal is cached, so that a bad component is not compiled for every call. The refusal expires because a compile
/// can also time out on a busy machine.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(15 * 60);

#[derive(Clone)]
pub(crate) struct PackageCache {
    pub store: Arc<WorkerStore>,
    pub capabilities: Arc<Capabilities>,
    cache: Cache<Digest, Cached>,
    loading: Arc<Mutex<HashMap<Digest, Loading>>>,
}

/// How long a caller waits for a package that is not in memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wait {
    /// Until [`LOAD_TIMEOUT`], so that the calls of a slow load, however many, hold no slots.
    Briefly,
    UntilLoaded,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum LoadFailure {
    /// The package cannot run anywhere, so its calls fail.
    #[error(transparent)]
    Refused(Problem),
    #[error("a skill is still loading")]
    StillLoading,
    /// This worker or its store has failed, and another worker may do better.
    #[error(transparent)]
    Worker(#[from] anyhow::Error),
}

/// A package, or the problem that each call to it ends with.
type Cached = Result<Arc<LoadedPackage>, Problem>;

type Loaded<T> = Result<T, LoadFailure>;

struct Loading {
    since: Instant,
    /// False while the package is only being compiled ahead.
    has_calls: bool,
}

impl PackageCache {
    pub fn new(store: Arc<WorkerStore>, capabilities: Arc<Capabilities>, max_bytes: u64) -> Self {
        let weight = |_: &Digest, cached: &Cached| {
            cached.as_ref().map_or(4096, |package| package.bytes.try_into().unwrap_or(u32::MAX))
        };
        let cache = Cache::builder()
            .max_capacity(max_bytes)
            .eviction_policy(EvictionPolicy::lru())
            .weigher(weight)
            .expire_after(Lifetimes)
            .build();
        Self { store, capabilities, cache, loading: Arc::default() }
    }

    /// Loads a call's skill, and every skill that the call may run as a step or a fallback.
    pub async fn load_plan(&self, root: &Pin, skills: &Pins, wait: Wait) -> Loaded<LoadedPlan> {
        self.link(self.get(root, wait).await?, skills, &[], wait).await
    }

    /// As [`Self::load_plan`], for a root that is already loaded, as are the `unpublished` skills.
    pub async fn link(
        &self,
        root: Arc<LoadedPackage>,
        skills: &Pins,
        unpublished: &[Arc<LoadedPackage>],
        wait: Wait,
    ) -> Loaded<LoadedPlan> {
        let mut packages = vec![root];
        for pin in skills.values() {
            packages.push(match unpublished.iter().find(|package| package.digest == pin.package.digest()) {
                Some(package) => package.clone(),
                None => self.get(pin, wait).await?,
            });
        }
        let pinned = |wanted: SkillRef| {
            let found = skills.keys().zip(&packages[1..]).find(|(reference, _)| **reference == wanted);
            let found = found.ok_or_else(|| Problem::from(Error::Damaged(format!("the pin of {wanted}"))));
            std::future::ready(found.map(|(_, package)| package.manifest.clone()))
        };
        let plan = Plan::link(packages[0].manifest.clone(), pinned).await.map_err(LoadFailure::Refused)?;
        Ok(LoadedPlan { plan, packages })
    }

    /// Keeps the worker's mirror of the registry current, and compiles each live version and canary of `pool` before
    /// its first call.
    pub async fn follow_registry(self, pool: Name) {
        let registry = &self.store.mirror;
        let (quick_sender, quick) = mpsc::unbounded();
        let (slow_sender, slow) = mpsc::unbounded();
        let follow = async {
            let mut wakeups = self.store.registry.listen().await;
            loop {
                let mut changed: Vec<_> =
                    registry.take_changed().iter().map(|name| registry.history(name)).collect();
                changed.sort_by_key(|history| std::cmp::Reverse(history.position()));
                for history in changed {
                    let serving = history.serving().map(|version| &version.pin);
                    for pin in serving.filter(|pin| pin.pool == pool && !history.is_disabled(&pin.version)) {
                        let is_slow = pin.package.files.values().any(|file| is_slow_to_compile(file.bytes));
                        let compiler = if is_slow { &slow_sender } else { &quick_sender };
                        let _ = compiler.unbounded_send(pin.clone());
                    }
                }
                wakeups.next().await;
                // An idle cache frees no expired entries unless it is asked to.
                self.cache.run_pending_tasks().await;
                if let Err(error) = registry.catch_up().await {
                    tracing::debug!("cannot read the registry: {error}");
                }
            }
        };
        // One quick and one slow compile run at a time, which leaves a compiler free for a call that is waiting.
        tokio::join!(follow, self.compile_ahead(quick), self.compile_ahead(slow));
    }

    async fn compile_ahead(&self, mut pins: mpsc::UnboundedReceiver<Pin>) {
        while let Some(pin) = pins.next().await {
            let digest = pin.package.digest();
            if !self.cache.contains_key(&digest)
                && let Err(LoadFailure::Worker(error)) = self.load_once(&pin, digest, false).await
            {
                tracing::warn!(skill = %pin.name, "cannot compile ahead: {error:#}");
            }
        }
    }

    pub async fn get(&self, pin: &Pin, wait: Wait) -> Loaded<Arc<LoadedPackage>> {
        let digest = pin.package.digest();
        if let Some(cached) = self.cache.get(&digest).await {
            metrics::counter!("skillet_component_cache_total", "found" => "memory").increment(1);
            return cached.map_err(LoadFailure::Refused);
        }
        let load = self.load_once(pin, digest, true);
        if wait == Wait::UntilLoaded {
            return load.await;
        }
        let spent = self.loading.lock().get(&digest).map_or(Duration::ZERO, |load| load.since.elapsed());
        let left = LOAD_TIMEOUT.checked_sub(spent).ok_or(LoadFailure::StillLoading)?;
        tokio::time::timeout(left, load).await.unwrap_or(Err(LoadFailure::StillLoading))
    }

    /// All callers for one package share one load, which goes on even if they stop waiting.
    async fn load_once(&self, pin: &Pin, digest: Digest, for_a_call: bool) -> Loaded<Arc<LoadedPackage>> {
        let new = Loading { since: Instant::now(), has_calls: false };
        self.loading.lock().entry(digest).or_insert(new).has_calls |= for_a_call;
        let this = self.clone();
        let pin = pin.clone();
        let load = tokio::spawn(async move {
            let loaded = this.cache.try_get_with(digest, this.load(&pin)).await;
            let was_not_called = this.loading.lock().remove(&digest).is_some_and(|load| !load.has_calls);
            // The compiled code is on disk now, and memory is kept for the skills that are called.
            if was_not_called && loaded.as_ref().is_ok_and(|cached| refusal(cached).is_none()) {
                this.cache.invalidate(&digest).await;
            }
            this.cache.run_pending_tasks().await;
            loaded.map_err(|error| anyhow::anyhow!("{error:#}"))
        });
        load.await.map_err(anyhow::Error::from)??.map_err(LoadFailure::Refused)
    }

    async fn load(&self, pin: &Pin) -> anyhow::Result<Cached> {
        let blobs = &self.store.blobs;
        let read = |path: String| async move { Ok(blobs.get_file(&pin.package, &path).await?) };
        let load = async {
            let manifest = blobs.get_manifest(&pin.package).await?;
            LoadedPackage::load(&self.capabilities.sandbox, manifest.into(), &pin.package, read).await
        };
        let cached = match load.await {
            Ok(package) => Ok(Arc::new(package)),
            Err(error) => match error.downcast_ref() {
                Some(damage @ Error::Damaged(_)) => Err(damage.clone().into()),
                _ => return Err(error),
            },
        };
        match refusal(&cached) {
            Some(problem) => {
                tracing::warn!(skill = %pin.name, version = %pin.version, "cannot be run: {problem}")
            }
            None => tracing::info!(skill = %pin.name, version = %pin.version, "ready to run"),
        }
        Ok(cached)
    }
}

fn refusal(cached: &Cached) -> Option<&Problem> {
    cached.as_ref().map_or_else(Some, |package| package.refusal())
}

struct Lifetimes;

impl Expiry<Digest, Cached> for Lifetimes {
    fn expire_after_create(&self, _: &Digest, cached: &Cached, _: Instant) -> Option<Duration> {
        Some(refusal(cached).map_or(IDLE_LIFETIME, |_| REFUSAL_LIFETIME))
    }

    fn expire_after_read(
        &self,
        _: &Digest,
        cached: &Cached,
        _: Instant,
        left: Option<Duration>,
        _: Instant,
    ) -> Option<Duration> {
        refusal(cached).map_or(Some(IDLE_LIFETIME), |_| left)
    }
}

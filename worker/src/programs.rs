//! The skills that this worker has ready to run, by package digest.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, channel::mpsc};
use moka::{Expiry, future::Cache, policy::EvictionPolicy};
use parking_lot::Mutex;
use skillet_engine::Pin;
use skillet_sandbox::is_slow_to_compile;
use skillet_skill::{Digest, Name, Plan, Problem, SkillRef};
use skillet_store::{Error, Mirror, Store};

use crate::{
    Tools,
    ready::{Prepared, Ready},
};

/// How long after a load began its calls still wait for it.
const LOAD_TIMEOUT: Duration = Duration::from_secs(1);
/// After this without a call, a skill leaves memory. Its code is still on disk.
const IDLE_LIFETIME: Duration = Duration::from_secs(60);
/// A refusal is remembered, so a bad component is not compiled for every call; but not for ever,
/// since a compile can time out on a busy machine.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(15 * 60);

/// A skill to run, or the problem that each call to it ends with.
type Loaded = Result<Arc<Ready>, Problem>;

#[derive(Clone)]
pub(crate) struct Programs {
    store: Store,
    tools: Arc<Tools>,
    cache: Cache<Digest, Loaded>,
    loads: Arc<Mutex<HashMap<Digest, Load>>>,
}

/// One that is under way.
struct Load {
    since: Instant,
    has_calls: bool,
}

#[derive(PartialEq)]
enum Wanted {
    ByACall,
    Ahead,
}

impl Programs {
    pub fn new(store: Store, tools: Arc<Tools>, most_bytes: u64) -> Self {
        let weight = |_: &Digest, loaded: &Loaded| {
            loaded.as_ref().map_or(4096, |ready| ready.bytes.try_into().unwrap_or(u32::MAX))
        };
        let cache = Cache::builder()
            .max_capacity(most_bytes)
            .eviction_policy(EvictionPolicy::lru())
            .weigher(weight)
            .expire_after(Lifetimes)
            .build();
        Self { store, tools, cache, loads: Arc::default() }
    }

    /// Everything that a call may run. `None` while a slow load goes on, unless `patient`.
    pub async fn prepare(
        &self,
        pin: &Pin,
        skills: &BTreeMap<SkillRef, Pin>,
        patient: bool,
    ) -> anyhow::Result<Option<Result<Prepared, Problem>>> {
        match self.get_if(pin, patient).await? {
            Some(Ok(root)) => self.link(root, skills, patient).await,
            other => Ok(other.and_then(Result::err).map(Err)),
        }
    }

    pub async fn link(
        &self,
        root: Arc<Ready>,
        skills: &BTreeMap<SkillRef, Pin>,
        patient: bool,
    ) -> anyhow::Result<Option<Result<Prepared, Problem>>> {
        let mut packages = vec![root];
        for pin in skills.values() {
            match self.get_if(pin, patient).await? {
                Some(Ok(ready)) => packages.push(ready),
                other => return Ok(other.and_then(Result::err).map(Err)),
            }
        }
        let pinned = |wanted: SkillRef| {
            let found = skills.keys().zip(&packages[1..]).find(|(reference, _)| **reference == wanted);
            let manifest = found.map(|(_, ready)| ready.manifest.clone());
            std::future::ready(
                manifest.ok_or_else(|| Problem::from(Error::Damaged(format!("the pin of {wanted}")))),
            )
        };
        let plan = Plan::link(packages[0].manifest.clone(), pinned).await;
        Ok(Some(plan.map(|plan| Prepared { plan, packages })))
    }

    async fn get_if(&self, pin: &Pin, patient: bool) -> anyhow::Result<Option<Loaded>> {
        let digest = pin.package.digest();
        if let Some(loaded) = self.cache.get(&digest).await {
            metrics::counter!("skillet_component_cache_total", "found" => "memory").increment(1);
            return Ok(Some(loaded));
        }
        if patient {
            return self.get(pin, digest, Wanted::ByACall).await.map(Some);
        }
        // So that the calls of a slow load, however many, hold no slots.
        let spent = self.loads.lock().get(&digest).map_or(Duration::ZERO, |load| load.since.elapsed());
        let Some(left) = LOAD_TIMEOUT.checked_sub(spent) else { return Ok(None) };
        tokio::time::timeout(left, self.get(pin, digest, Wanted::ByACall)).await.ok().transpose()
    }

    /// An error is this worker's own, and another may not have it. Callers for one package share
    /// one load, which goes on if they stop waiting.
    async fn get(&self, pin: &Pin, digest: Digest, wanted: Wanted) -> anyhow::Result<Loaded> {
        let new = Load { since: Instant::now(), has_calls: false };
        self.loads.lock().entry(digest).or_insert(new).has_calls |= wanted == Wanted::ByACall;
        let (this, pin) = (self.clone(), pin.clone());
        let shared = tokio::spawn(async move {
            let loaded = this.cache.try_get_with(digest, this.load(&pin)).await;
            let was_not_called = this.loads.lock().remove(&digest).is_some_and(|load| !load.has_calls);
            // Its code is on disk now, and memory is for the skills that are called.
            if was_not_called && loaded.as_ref().is_ok_and(|loaded| refusal(loaded).is_none()) {
                this.cache.invalidate(&digest).await;
            }
            this.cache.run_pending_tasks().await;
            loaded
        });
        shared.await?.map_err(|error| anyhow::anyhow!("{error:#}"))
    }

    /// Follows the registry, and compiles each live skill and canary of `pool` before its first call.
    pub async fn follow(self, registry: Arc<Mirror>, pool: Name) {
        let (quick, slow) = (mpsc::unbounded(), mpsc::unbounded());
        let follow = async {
            let mut wakeups = self.store.registry.listen().await;
            loop {
                let mut changed: Vec<_> =
                    registry.take_changed().iter().map(|name| registry.history(name)).collect();
                changed.sort_by_key(|history| std::cmp::Reverse(history.position()));
                for history in changed {
                    let serving =
                        history.live().into_iter().chain(history.canary()).map(|stored| &stored.pin);
                    for pin in serving.filter(|pin| pin.pool == pool && !history.is_disabled(&pin.version)) {
                        let is_slow = pin.package.files.values().any(|file| is_slow_to_compile(file.bytes));
                        let _ = if is_slow { &slow.0 } else { &quick.0 }.unbounded_send(pin.clone());
                    }
                }
                wakeups.next().await;
                // By itself the cache frees nothing until it is used again.
                self.cache.run_pending_tasks().await;
                if let Err(error) = registry.catch_up().await {
                    tracing::debug!("cannot read the registry: {error}");
                }
            }
        };
        // One of each kind at a time, which leaves a compiler free for a call that is waiting.
        tokio::join!(follow, self.compile_each(quick.1), self.compile_each(slow.1));
    }

    async fn compile_each(&self, mut pins: futures::channel::mpsc::UnboundedReceiver<Pin>) {
        while let Some(pin) = pins.next().await {
            let digest = pin.package.digest();
            if !self.cache.contains_key(&digest)
                && let Err(error) = self.get(&pin, digest, Wanted::Ahead).await
            {
                tracing::warn!(skill = %pin.name, "cannot compile ahead: {error:#}");
            }
        }
    }

    async fn load(&self, pin: &Pin) -> anyhow::Result<Loaded> {
        let blobs = &self.store.blobs;
        let read = |path: String| async move { Ok(blobs.get_file(&pin.package, &path).await?) };
        let ready = async {
            Ready::load(
                &self.tools.sandbox,
                blobs.get_manifest(&pin.package).await?.into(),
                &pin.package,
                read,
            )
            .await
        };
        let loaded = match ready.await {
            Ok(ready) => Ok(Arc::new(ready)),
            Err(error) => match error.downcast_ref() {
                Some(damage @ Error::Damaged(_)) => Err(damage.clone().into()),
                _ => return Err(error),
            },
        };
        match refusal(&loaded) {
            Some(problem) => {
                tracing::warn!(skill = %pin.name, version = %pin.version, "cannot be run: {problem}")
            }
            None => tracing::info!(skill = %pin.name, version = %pin.version, "ready to run"),
        }
        Ok(loaded)
    }
}

fn refusal(loaded: &Loaded) -> Option<&Problem> {
    loaded.as_ref().map_or_else(Some, |ready| ready.refusal())
}

struct Lifetimes;

impl Expiry<Digest, Loaded> for Lifetimes {
    fn expire_after_create(&self, _: &Digest, loaded: &Loaded, _: Instant) -> Option<Duration> {
        Some(refusal(loaded).map_or(IDLE_LIFETIME, |_| REFUSAL_LIFETIME))
    }

    fn expire_after_read(
        &self,
        _: &Digest,
        loaded: &Loaded,
        _: Instant,
        left: Option<Duration>,
        _: Instant,
    ) -> Option<Duration> {
        refusal(loaded).map_or(Some(IDLE_LIFETIME), |_| left)
    }
}

//! The skills that this worker has ready to run, by package digest.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use moka::{Expiry, future::Cache};
use parking_lot::Mutex;
use skillet_engine::Pin;
use skillet_sandbox::{LoadError, Program, Sandbox};
use skillet_skill::{Digest, MANIFEST_FILE, Manifest, Name, Problem};
use skillet_store::{Change, Error, Store};

/// How long after a load began its calls still wait for it.
const LOAD_PATIENCE: Duration = Duration::from_secs(1);
const MAX_CACHED_BYTES: u64 = 512 << 20;
/// A refusal is remembered, so a bad component is not compiled for every call; but not for ever,
/// since a compile can time out on a busy machine.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(15 * 60);

#[derive(Clone)]
pub(crate) struct Ready {
    pub manifest: Arc<Manifest>,
    pub program: Program,
    bytes: usize,
}

/// A skill to run, or the problem that each call to it ends with.
pub(crate) type Loaded = Result<Ready, Problem>;

#[derive(Clone)]
pub(crate) struct Programs {
    store: Store,
    sandbox: Arc<Sandbox>,
    cache: Cache<Digest, Loaded>,
    loading_since: Arc<Mutex<HashMap<Digest, Instant>>>,
}

impl Programs {
    pub fn new(store: Store, sandbox: Arc<Sandbox>) -> Self {
        let weight = |_: &Digest, loaded: &Loaded| {
            loaded.as_ref().map_or(4096, |ready| ready.bytes.try_into().unwrap_or(u32::MAX))
        };
        let cache = Cache::builder()
            .max_capacity(MAX_CACHED_BYTES)
            .weigher(weight)
            .expire_after(RefusalsExpire)
            .build();
        Self { store, sandbox, cache, loading_since: Arc::default() }
    }

    /// An error is this worker's own, and another may not have it. Callers for one package share
    /// one load, which goes on if they stop waiting.
    pub async fn get(&self, pin: &Pin) -> anyhow::Result<Loaded> {
        let digest = pin.package.digest();
        if let Some(loaded) = self.cache.get(&digest).await {
            return Ok(loaded);
        }
        self.loading_since.lock().entry(digest).or_insert_with(Instant::now);
        let (this, pin) = (self.clone(), pin.clone());
        let shared = tokio::spawn(async move {
            let loaded = this.cache.try_get_with(digest, this.load(&pin)).await;
            this.loading_since.lock().remove(&digest);
            loaded
        });
        shared.await?.map_err(|error| anyhow::anyhow!("{error:#}"))
    }

    /// `None` while a slow load goes on, so that its calls, however many, hold no slots.
    pub async fn get_soon(&self, pin: &Pin) -> Option<anyhow::Result<Loaded>> {
        let spent =
            self.loading_since.lock().get(&pin.package.digest()).map_or(Duration::ZERO, Instant::elapsed);
        tokio::time::timeout(LOAD_PATIENCE.checked_sub(spent)?, self.get(pin)).await.ok()
    }

    /// Follows the registry and compiles each live skill of `pool` before its first call.
    pub async fn compile_ahead(self, pool: Name) {
        let mut wakeups = self.store.registry.listen().await;
        let mut position = 0;
        loop {
            let mut live = HashMap::new();
            for (at, event) in self.store.registry.events_after(position).await.unwrap_or_default() {
                position = at;
                if let Ok(Change::Published(release)) = event.map(|event| event.change)
                    && release.live
                {
                    live.insert(release.pin.name.clone(), (at, release.pin));
                }
            }
            let mut pins: Vec<_> = live.into_values().filter(|(_, pin)| pin.pool == pool).collect();
            pins.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
            // One at a time, which leaves a compiler free for a call that is waiting.
            for (_, pin) in pins {
                if let Err(error) = self.get(&pin).await {
                    tracing::warn!(skill = %pin.name, "cannot compile ahead: {error:#}");
                }
            }
            wakeups.next().await;
        }
    }

    async fn load(&self, pin: &Pin) -> anyhow::Result<Loaded> {
        let loaded = match self.try_load(pin).await {
            Ok(ready) => Ok(ready),
            Err(error) => match (error.downcast_ref(), error.downcast_ref()) {
                (Some(LoadError::Refused(problem)), _) => Err(problem.clone()),
                (_, Some(damage @ Error::Damaged(_))) => Err(damage.clone().into()),
                _ => return Err(error),
            },
        };
        if let Err(problem) = &loaded {
            tracing::warn!(skill = %pin.name, version = %pin.version, "cannot be run: {problem}");
        }
        Ok(loaded)
    }

    async fn try_load(&self, pin: &Pin) -> anyhow::Result<Ready> {
        let manifest = self.store.blobs.get_manifest(&pin.package).await?;
        let cached = match pin.package.files.get(&manifest.component) {
            Some(file) => self.sandbox.load_cached(file.digest).await,
            None => None,
        };
        let (program, from) = match cached {
            Some(program) => (program, "disk"),
            None => (
                self.sandbox
                    .compile(self.store.blobs.get_file(&pin.package, &manifest.component).await?)
                    .await?,
                "compiler",
            ),
        };
        tracing::info!(skill = %pin.name, version = %pin.version, %from, "ready to run");
        let manifest_bytes = pin.package.files.get(MANIFEST_FILE).map_or(0, |file| file.bytes as usize);
        Ok(Ready { bytes: program.code_bytes() + manifest_bytes, manifest: manifest.into(), program })
    }
}

struct RefusalsExpire;

impl Expiry<Digest, Loaded> for RefusalsExpire {
    fn expire_after_create(&self, _: &Digest, loaded: &Loaded, _: Instant) -> Option<Duration> {
        loaded.is_err().then_some(REFUSAL_LIFETIME)
    }
}

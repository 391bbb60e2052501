//! What is shared by every run in a process.

use std::{path::PathBuf, sync::Arc, thread, time::Duration};

use anyhow::Context;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use skillet_skill::{Redactor, limits};
use tokio::sync::Semaphore;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, WasmFeatures, component::Linker};

use crate::{
    Grants,
    diagnose::TRACED_FRAMES,
    disk::DiskCache,
    files::{self, Workspace},
    guest::Guest,
    http::Client,
    sockets,
};

/// The version that wasmtime-wasi links; guests built for an earlier 0.2 resolve to it.
pub(crate) const WASI: &str = "0.2.12";

// The pool holds this much for each slot, so no guest can use up its neighbours' share.
pub(crate) const MAX_MEMORIES: u32 = 8;
pub(crate) const MAX_TABLES: u32 = 16;
pub(crate) const MAX_TABLE_ELEMENTS: usize = 200_000;
pub(crate) const MAX_CORE_INSTANCES: u32 = 200;

/// How long a guest runs before others get a turn.
const TIME_SLICE: Duration = Duration::from_millis(5);
const COMPILES_AT_ONCE: usize = 2;
/// Each takes every core.
const SLOW_COMPILES_AT_ONCE: usize = 1;

#[derive(Clone)]
pub struct Options {
    /// The most runs at one time.
    pub slots: u32,
    /// Holds compiled code, which is trusted: only this user may write to it.
    pub cache_dir: PathBuf,
    /// A program that calls [`crate::compile_child`] when given [`crate::COMPILE_COMMAND`].
    pub compiler: PathBuf,
    pub compile_timeout: Duration,
    /// The operator's ceilings. A guest gets the lower of these and what its manifest asks.
    pub max_fuel: u64,
    pub max_memory_bytes: u64,
    pub max_scratch_bytes: u64,
    pub grants: Grants,
}

pub struct Sandbox {
    pub(crate) options: Options,
    pub(crate) engine: Engine,
    pub(crate) linker: Linker<Guest>,
    pub(crate) disk: DiskCache,
    pub(crate) compiles: Semaphore,
    pub(crate) slow_compiles: Semaphore,
    pub(crate) workspace: Arc<Workspace>,
    pub(crate) client: Arc<Client>,
}

impl Sandbox {
    pub fn new(options: Options) -> anyhow::Result<Self> {
        let engine = Engine::new(config().allocation_strategy(pool(options.slots))).or_else(|error| {
            tracing::warn!(
                "cannot reserve address space for the instance pool, so calls will start slower: {error}"
            );
            Engine::new(&config())
        })?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        linker.allow_shadowing(true);
        files::add_to_linker(&mut linker)?;
        crate::random::add_to_linker(&mut linker)?;
        sockets::add_to_linker(&mut linker)?;
        let disk = DiskCache::open(&options.cache_dir, &engine).with_context(|| {
            format!(
                "cannot use {} for compiled code; set --cache to another folder",
                options.cache_dir.display()
            )
        })?;

        let clock = engine.weak();
        thread::Builder::new().name("time-slices".into()).spawn(move || {
            while clock.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                thread::sleep(TIME_SLICE);
            }
        })?;
        // Every slot may hold files and connections open, and the usual soft limit is only 1024.
        let files = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
        options
            .grants
            .secrets
            .iter()
            .try_for_each(|(name, value)| Redactor::check(name, value))
            .map_err(anyhow::Error::msg)?;
        Ok(Self {
            workspace: Workspace::open(&options.cache_dir)
                .context("cannot make a folder for scratch files; set --cache")?
                .into(),
            client: Client::new(&options.grants).into(),
            compiles: Semaphore::new(COMPILES_AT_ONCE),
            slow_compiles: Semaphore::new(SLOW_COMPILES_AT_ONCE),
            options,
            engine,
            linker,
            disk,
        })
    }
}

/// The compiler's process uses these settings too, or its output would not load.
pub(crate) fn config() -> Config {
    let mut config = Config::new();
    // Fuel bounds the work. Epochs share the CPU by time, which fuel cannot: host calls cost none.
    config.consume_fuel(true).epoch_interruption(true);
    config.wasm_features(
        WasmFeatures::MEMORY64 | WasmFeatures::THREADS | WasmFeatures::GC | WasmFeatures::EXCEPTIONS,
        false,
    );
    config.wasm_backtrace_max_frames(Some(TRACED_FRAMES));
    config
}

fn pool(slots: u32) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_stacks(slots)
        .total_core_instances(slots * MAX_CORE_INSTANCES)
        .total_memories(slots * MAX_MEMORIES)
        .total_tables(slots * MAX_TABLES)
        .max_core_instances_per_component(MAX_CORE_INSTANCES)
        .max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_component(MAX_TABLES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_memory_size(limits::MEMORY_BYTES as usize)
        .max_component_instance_size(16 << 20)
        .max_core_instance_size(8 << 20)
        // Resetting a few resident pages is cheaper than faulting them in again. Linux 6.7 can tell which were written.
        .pagemap_scan(Enabled::Auto)
        .linear_memory_keep_resident(1 << 20)
        .table_keep_resident(64 << 10)
        .max_unused_warm_slots(slots);
    pool
}

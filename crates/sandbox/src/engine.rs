//! The settings of the wasmtime engine and of its instance pool.

use std::num::NonZero;

use skillet_skill::limits;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, WasmFeatures};

/// The WASI version that wasmtime-wasi links. Guests built for an earlier 0.2 release resolve to it.
const WASI_VERSION: &str = "0.2.12";

// The pool holds this much for each slot, so no guest can use up its neighbours' share.
pub(crate) const MAX_MEMORIES: u32 = 8;
pub(crate) const MAX_TABLES: u32 = 16;
pub(crate) const MAX_TABLE_ELEMENTS: usize = 200_000;
pub(crate) const MAX_CORE_INSTANCES: u32 = 200;

/// The length of a trap's backtrace, which is enough to detect recursion. The backtrace is never shown.
pub(crate) const BACKTRACE_FRAMES: NonZero<usize> = NonZero::new(48).unwrap();

/// The full name of a WASI interface.
pub(crate) fn wasi(interface: &str) -> String {
    format!("wasi:{interface}@{WASI_VERSION}")
}

/// Builds an engine with a pool for `slots` concurrent runs, or with no pool if the address space is limited.
pub(crate) fn pooled(slots: u32) -> wasmtime::Result<Engine> {
    Engine::new(config().allocation_strategy(pool(slots))).or_else(|error| {
        tracing::warn!(
            "cannot reserve address space for the instance pool, so calls will start slower: {error}"
        );
        Engine::new(&config())
    })
}

/// The compiler's process uses these settings too, or its output would not load.
pub(crate) fn config() -> Config {
    let mut config = Config::new();
    // Fuel bounds the total work. Epochs share the CPU by time, which fuel cannot do, because host calls use no
    // fuel.
    config.consume_fuel(true).epoch_interruption(true);
    let refused =
        WasmFeatures::MEMORY64 | WasmFeatures::THREADS | WasmFeatures::GC | WasmFeatures::EXCEPTIONS;
    config.wasm_features(refused, false);
    config.wasm_backtrace_max_frames(Some(BACKTRACE_FRAMES));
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
        // Resetting a few resident pages is cheaper than faulting them in again. Linux 6.7 and later can report
        // which pages were written.
        .pagemap_scan(Enabled::Auto)
        .linear_memory_keep_resident(1 << 20)
        .table_keep_resident(64 << 10)
        .max_unused_warm_slots(slots);
    pool
}

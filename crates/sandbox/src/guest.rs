//! The host's state for one run, which is the data of the run's wasmtime store, and the limit on its memory.

use wasmtime::{ResourceLimiter, Result, component::ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::{denial::LastDenial, engine, files::Files, http::HttpAdapter};

pub(crate) struct Guest {
    pub wasi: WasiCtx,
    pub http: WasiHttpCtx,
    pub table: ResourceTable,
    pub memory: MemoryBudget,
    pub files: Files,
    pub outbound: HttpAdapter,
    pub last_denial: LastDenial,
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.outbound }
    }
}

/// One limit over all the memories and tables of a store. wasmtime's own limit is per memory.
pub(crate) struct MemoryBudget {
    limit: u64,
    /// The bytes in use. Nothing shrinks during a run, so this is also the peak.
    pub used: u64,
    /// Whether any growth was refused. The guest then usually aborts with an unrelated trap, which hides the cause.
    pub refused: bool,
}

impl MemoryBudget {
    pub fn new(limit: u64) -> Self {
        Self { limit, used: 0, refused: false }
    }

    fn grant(&mut self, more_bytes: usize, within_maximum: bool) -> bool {
        let total = self.used.saturating_add(more_bytes as u64);
        let granted = within_maximum && total <= self.limit;
        if granted {
            self.used = total;
        }
        self.refused |= !granted;
        granted
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        Ok(self.grant(desired.saturating_sub(current), maximum.is_none_or(|maximum| desired <= maximum)))
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let more_bytes = desired.saturating_sub(current).saturating_mul(size_of::<usize>());
        Ok(self.grant(more_bytes, desired <= maximum.unwrap_or(usize::MAX).min(engine::MAX_TABLE_ELEMENTS)))
    }

    fn instances(&self) -> usize {
        engine::MAX_CORE_INSTANCES as usize
    }
}

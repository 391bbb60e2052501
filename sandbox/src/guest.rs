use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::{deny::Denial, memory::MemoryBudget};

/// The host's state for one run.
pub(crate) struct Guest {
    pub wasi: WasiCtx,
    pub table: ResourceTable,
    pub memory: MemoryBudget,
    /// The last thing that the guest reached for and did not get.
    pub denied: Option<Denial>,
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

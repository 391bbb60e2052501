use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use skillet_skill::Origin;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::{denial::Denial, files::Files, http::Outbound, memory::MemoryBudget};

/// The host's state for one run.
pub(crate) struct Guest {
    pub wasi: WasiCtx,
    pub http: WasiHttpCtx,
    pub table: ResourceTable,
    pub memory: MemoryBudget,
    pub files: Files,
    pub outbound: Outbound,
    pub trail: Trail,
}

/// What the host saw a guest do. Its requests and streams add to it from other tasks.
#[derive(Clone, Default)]
pub(crate) struct Trail(pub Arc<Mutex<Seen>>);

#[derive(Default)]
pub(crate) struct Seen {
    /// The last thing that it reached for and did not get.
    pub denied: Option<Denial>,
    /// Where its requests are still on their way to.
    pub awaited: Vec<Origin>,
    /// What went wrong with its latest request, if that was the network's or the server's doing.
    pub trouble: Option<Trouble>,
    /// Requests that may have changed something, and changes to volumes.
    pub writes: u32,
    /// Requests of any method whose answer, or lack of one, does not tell whether the server acted.
    pub unsettled: u32,
}

pub(crate) struct Trouble {
    pub what: String,
    pub timed_out: bool,
    pub retry_after: Option<Duration>,
}

impl Trail {
    pub fn deny(&self, denial: Denial) {
        self.0.lock().denied = Some(denial);
    }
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

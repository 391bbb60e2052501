//! Records the random bytes that a guest draws, so that a nonce made of them does not change a write's idempotency
//! key.

use wasmtime::{StoreContextMut, component::Linker};
use wasmtime_wasi::{p2::bindings::random::random::Host, random::WasiRandomView};

use crate::{engine::WASI_VERSION, guest::Guest};

pub(crate) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.instance(&format!("wasi:random/random@{WASI_VERSION}"))?.func_wrap(
        "get-random-bytes",
        |mut store: StoreContextMut<Guest>, (length,): (u64,)| {
            let guest = store.data_mut();
            let bytes = guest.random().get_random_bytes(length)?;
            guest.outbound.session.record_random(&bytes);
            Ok((bytes,))
        },
    )
}

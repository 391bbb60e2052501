//! Links WASI, and replaces the calls that the host must check, record or refuse.

use wasmtime::{
    Engine, Result, StoreContextMut,
    component::{Linker, Resource},
};
use wasmtime_wasi::{
    p2::bindings::{
        random::random::Host,
        sockets::{ip_name_lookup::ResolveAddressStream, network, tcp::TcpSocket, udp::UdpSocket},
    },
    random::WasiRandomView,
};

use crate::{denial::Denial, engine::wasi, files, guest::Guest, script_host};

type Context<'a> = StoreContextMut<'a, Guest>;
type Denied<T> = Result<(Result<Resource<T>, network::ErrorCode>,)>;

pub(crate) fn new(engine: &Engine) -> Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    script_host::add_to_linker(&mut linker)?;
    linker.allow_shadowing(true);
    files::add_to_linker(&mut linker)?;
    linker.instance(&wasi("random/random"))?.func_wrap("get-random-bytes", random_bytes)?;
    // Sockets are refused at creation, so a guest cannot even use up file descriptors.
    linker
        .instance(&wasi("sockets/tcp-create-socket"))?
        .func_wrap("create-tcp-socket", deny_socket::<TcpSocket>)?;
    linker
        .instance(&wasi("sockets/udp-create-socket"))?
        .func_wrap("create-udp-socket", deny_socket::<UdpSocket>)?;
    linker.instance(&wasi("sockets/ip-name-lookup"))?.func_wrap("resolve-addresses", deny_lookup)?;
    Ok(linker)
}

/// Records the random bytes that a guest draws, so that a nonce made of them does not change a write's idempotency
/// key.
fn random_bytes(mut store: Context, (length,): (u64,)) -> Result<(Vec<u8>,)> {
    let guest = store.data_mut();
    let bytes = guest.random().get_random_bytes(length)?;
    guest.outbound.session.record_random(&bytes);
    Ok((bytes,))
}

fn deny_socket<T>(store: Context, _: (network::IpAddressFamily,)) -> Denied<T> {
    store.data().last_denial.set(Denial::Socket);
    Ok((Err(network::ErrorCode::AccessDenied),))
}

fn deny_lookup(
    store: Context,
    (_, name): (Resource<network::Network>, String),
) -> Denied<ResolveAddressStream> {
    store.data().last_denial.set(Denial::HostLookup(name));
    Ok((Err(network::ErrorCode::AccessDenied),))
}

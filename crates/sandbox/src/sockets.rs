//! Sockets are refused at creation, so a guest cannot even use up file descriptors.

use wasmtime::{
    StoreContextMut,
    component::{Linker, Resource},
};
use wasmtime_wasi::p2::bindings::sockets::{
    ip_name_lookup::ResolveAddressStream,
    network::{ErrorCode, IpAddressFamily, Network},
    tcp::TcpSocket,
    udp::UdpSocket,
};

use crate::{denial::Denial, engine::WASI_VERSION, guest::Guest};

pub(crate) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker
        .instance(&format!("wasi:sockets/tcp-create-socket@{WASI_VERSION}"))?
        .func_wrap("create-tcp-socket", |store, _: (IpAddressFamily,)| {
            deny::<TcpSocket>(store, Denial::Socket)
        })?;
    linker
        .instance(&format!("wasi:sockets/udp-create-socket@{WASI_VERSION}"))?
        .func_wrap("create-udp-socket", |store, _: (IpAddressFamily,)| {
            deny::<UdpSocket>(store, Denial::Socket)
        })?;
    linker.instance(&format!("wasi:sockets/ip-name-lookup@{WASI_VERSION}"))?.func_wrap(
        "resolve-addresses",
        |store, (_, name): (Resource<Network>, String)| {
            deny::<ResolveAddressStream>(store, Denial::HostLookup(name))
        },
    )
}

fn deny<T>(
    store: StoreContextMut<Guest>,
    denial: Denial,
) -> wasmtime::Result<(Result<Resource<T>, ErrorCode>,)> {
    store.data().last_denial.set(denial);
    Ok((Err(ErrorCode::AccessDenied),))
}

//! DNS pinning: resolves a granted host name, and refuses private addresses that the operator has not granted.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    pin::Pin,
    sync::{Arc, LazyLock},
};

use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

/// The ranges that IANA's special-purpose registries do not mark as globally reachable, plus multicast and the IPv6
/// ranges that embed an IPv4 address.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
     192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
     ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20"
        .split_whitespace()
        .map(|range| range.parse().expect("a well-formed range"))
        .collect()
});

/// A fake-IP proxy resolves every name into this range, and passes the connection on.
pub(crate) static FAKE_IP: LazyLock<IpNet> =
    LazyLock::new(|| "198.18.0.0/15".parse().expect("a well-formed range"));

pub(crate) type Lookup = fn(String) -> Pin<Box<dyn Future<Output = io::Result<Vec<SocketAddr>>> + Send>>;

#[derive(Debug, thiserror::Error)]
#[error("{0} resolves to {1}, which is not granted")]
pub(crate) struct AddressNotGranted(pub String, pub IpAddr);

/// Connections go to exactly the addresses that this resolver checked, which prevents DNS rebinding.
#[derive(Clone)]
pub(crate) struct CheckedResolver {
    pub lookup: Lookup,
    /// The private ranges that the operator has granted.
    pub networks: Arc<[IpNet]>,
}

impl CheckedResolver {
    /// Also allows the fake-IP range. Some networks use that range for their own hosts, so this is safe only over
    /// TLS, where a certificate identifies the server.
    pub fn with_fake_ips(&self) -> Self {
        Self { lookup: self.lookup, networks: self.networks.iter().copied().chain([*FAKE_IP]).collect() }
    }

    /// Whether `name` may resolve to `address`. A grant of `localhost` implies loopback.
    pub fn allows(&self, name: &str, address: IpAddr) -> bool {
        let address = address.to_canonical();
        is_public(address)
            || self.networks.iter().any(|range| range.contains(&address))
            || (name == "localhost" && address.is_loopback())
    }
}

impl Resolve for CheckedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move {
            let found = (resolver.lookup)(name.as_str().into()).await?;
            let (granted, refused): (Vec<_>, Vec<_>) =
                found.into_iter().partition(|to| resolver.allows(name.as_str(), to.ip()));
            match refused.first().filter(|_| granted.is_empty()) {
                Some(address) => Err(AddressNotGranted(name.as_str().into(), address.ip()).into()),
                None => Ok(Box::new(granted.into_iter()) as Addrs),
            }
        })
    }
}

pub(crate) fn is_public(address: IpAddr) -> bool {
    !NOT_PUBLIC.iter().any(|range| range.contains(&address.to_canonical()))
}

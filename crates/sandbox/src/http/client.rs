//! The pooled connections that all guests share, made directly or through the environment's proxy.

use std::{net::IpAddr, sync::OnceLock, time::Duration};

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::{ClientBuilder, Proxy, Request, Response};
use tokio::time::timeout;
use tower::util::MapFutureLayer;
use url::{Host, Url};

use super::{
    connect::{self, Terms},
    guard::{FAKE_IP, Guard, is_public},
};
use crate::Grants;

/// Behind a proxy, the machine's own resolver often knows no outside names, and may not say so at once.
const LOOKUP_BEFORE_A_PROXY: Duration = Duration::from_secs(2);

pub(crate) struct Client {
    guard: Guard,
    proxies: Matcher,
    http: Pools,
    https: Pools,
}

/// Each is built at first use, since that reads the system's certificates.
#[derive(Default)]
struct Pools {
    direct: OnceLock<reqwest::Result<reqwest::Client>>,
    proxied: OnceLock<reqwest::Result<reqwest::Client>>,
}

#[derive(Debug)]
pub(super) enum SendError {
    NoClient(String),
    Failed(reqwest::Error),
}

impl Client {
    pub fn new(grants: &Grants) -> Self {
        let guard = Guard {
            lookup: |name| Box::pin(async { tokio::net::lookup_host((name, 0)).await.map(Vec::from_iter) }),
            networks: grants.networks.clone().into(),
        };
        Self { guard, proxies: Matcher::from_env(), http: Pools::default(), https: Pools::default() }
    }

    pub(super) async fn send(&self, request: Request, terms: Terms) -> Result<Response, SendError> {
        let is_https = request.url().scheme() == "https";
        let pools = if is_https { &self.https } else { &self.http };
        let pool = match self.proxy_for(request.url(), &terms).await {
            Some(proxy) => pools.proxied.get_or_init(|| {
                let (all, login) = (Proxy::all(proxy.uri().to_string())?, proxy.basic_auth().cloned());
                builder().proxy(login.into_iter().fold(all, Proxy::custom_http_auth)).build()
            }),
            None => pools.direct.get_or_init(|| {
                let guard = if is_https { self.guard.with_fake_ips() } else { self.guard.clone() };
                builder().no_proxy().dns_resolver(guard).build()
            }),
        };
        let pool = pool.as_ref().map_err(|error| SendError::NoClient(error.to_string()))?;
        terms.apply(async { pool.execute(request).await }).await.map_err(SendError::Failed)
    }

    /// A host that is not public is never handed to a proxy, which would reach it unchecked. It is connected to
    /// directly, if the guard allows that.
    async fn proxy_for(&self, url: &Url, terms: &Terms) -> Option<Intercept> {
        let proxy = self.proxies.intercept(&url.origin().ascii_serialization().parse().ok()?)?;
        if !matches!(proxy.uri().scheme_str(), Some("http" | "https")) {
            return None;
        }
        let is_outside = |address: IpAddr| is_public(address) || FAKE_IP.contains(&address);
        let is_for_the_proxy = match url.host()? {
            Host::Ipv4(address) => is_public(address.into()),
            Host::Ipv6(address) => is_public(address.into()),
            Host::Domain("localhost") => false,
            Host::Domain(name) => {
                let patience = LOOKUP_BEFORE_A_PROXY.min(terms.time_left() / 2);
                match timeout(patience, (self.guard.lookup)(name.into())).await {
                    Ok(Ok(found)) => found.iter().all(|to| is_outside(to.ip())),
                    Ok(Err(_)) | Err(_) => true,
                }
            }
        };
        is_for_the_proxy.then_some(proxy)
    }
}

fn builder() -> ClientBuilder {
    reqwest::Client::builder()
        // The guest sees a redirect, and a request to its target is checked like any other.
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connector_layer(MapFutureLayer::new(connect::on_its_terms))
        // Under the five seconds after which many servers close one, which could leave a write in doubt.
        .pool_idle_timeout(Duration::from_secs(4))
        .pool_max_idle_per_host(64)
        .user_agent(concat!("skillet/", env!("CARGO_PKG_VERSION")))
}

#[cfg(test)]
mod tests;

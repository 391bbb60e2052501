//! The connection pools that all runs share. Connections are made directly or through the environment's proxy.

use std::{net::IpAddr, sync::OnceLock, time::Duration};

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use ipnet::IpNet;
use reqwest::{ClientBuilder, Proxy, Request, Response};
use tokio::time::timeout;
use tower::util::MapFutureLayer;
use url::{Host, Url};

use crate::{
    Error,
    connect::{self, ConnectOptions},
    dns::{CheckedResolver, FAKE_IP, is_public},
};

/// Behind a proxy, the local resolver often knows no external names, and may be slow to say so.
const PROXY_LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Client {
    resolver: CheckedResolver,
    proxies: Matcher,
    http: Pools,
    https: Pools,
}

/// Each pool is built at first use, because building one reads the system's certificates.
#[derive(Default)]
struct Pools {
    direct: OnceLock<reqwest::Result<reqwest::Client>>,
    proxied: OnceLock<reqwest::Result<reqwest::Client>>,
}

impl Client {
    pub fn new(networks: &[IpNet]) -> Self {
        let resolver = CheckedResolver {
            lookup: |name| Box::pin(async { tokio::net::lookup_host((name, 0)).await.map(Vec::from_iter) }),
            networks: networks.into(),
        };
        Self { resolver, proxies: Matcher::from_env(), http: Pools::default(), https: Pools::default() }
    }

    pub async fn send(&self, request: Request, options: ConnectOptions) -> Result<Response, Error> {
        let is_https = request.url().scheme() == "https";
        let pools = if is_https { &self.https } else { &self.http };
        let pool = match self.proxy_for(request.url(), &options).await {
            Some(proxy) => pools.proxied.get_or_init(|| {
                let (all, login) = (Proxy::all(proxy.uri().to_string())?, proxy.basic_auth().cloned());
                builder().proxy(login.into_iter().fold(all, Proxy::custom_http_auth)).build()
            }),
            None => pools.direct.get_or_init(|| {
                let resolver = if is_https { self.resolver.with_fake_ips() } else { self.resolver.clone() };
                builder().no_proxy().dns_resolver(resolver).build()
            }),
        };
        let pool = pool.as_ref().map_err(|error| {
            tracing::error!("the HTTP client for skills cannot be set up: {error}");
            Error::Configuration
        })?;
        Ok(options.apply(async { pool.execute(request).await }).await?)
    }

    /// Returns the proxy to use for a URL. A private host never goes to a proxy, which would connect to it
    /// unchecked. It takes the direct path, where the resolver checks its address.
    async fn proxy_for(&self, url: &Url, options: &ConnectOptions) -> Option<Intercept> {
        let proxy = self.proxies.intercept(&url.origin().ascii_serialization().parse().ok()?)?;
        if !matches!(proxy.uri().scheme_str(), Some("http" | "https")) {
            return None;
        }
        let is_external = |address: IpAddr| is_public(address) || FAKE_IP.contains(&address);
        let use_proxy = match url.host()? {
            Host::Ipv4(address) => is_public(address.into()),
            Host::Ipv6(address) => is_public(address.into()),
            Host::Domain("localhost") => false,
            Host::Domain(name) => {
                let time_limit = PROXY_LOOKUP_TIMEOUT.min(options.time_left() / 2);
                match timeout(time_limit, (self.resolver.lookup)(name.into())).await {
                    Ok(Ok(found)) => found.iter().all(|to| is_external(to.ip())),
                    Ok(Err(_)) | Err(_) => true,
                }
            }
        };
        use_proxy.then_some(proxy)
    }
}

fn builder() -> ClientBuilder {
    reqwest::Client::builder()
        // The skill sees each redirect, so that a request to the redirect's target is checked like any other.
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connector_layer(MapFutureLayer::new(connect::with_request_options))
        // Many servers close an idle connection after five seconds. A write sent just then would be in doubt.
        .pool_idle_timeout(Duration::from_secs(4))
        .pool_max_idle_per_host(64)
        .user_agent(concat!("skillet/", env!("CARGO_PKG_VERSION")))
}

#[cfg(test)]
mod tests;

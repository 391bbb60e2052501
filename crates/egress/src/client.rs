//! The connection pools that all runs share. Connections are made directly or through the environment's proxy.

use std::{
    net::IpAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use ipnet::IpNet;
use reqwest::{ClientBuilder, Proxy, Request, Response};
use skillet_skill::Lease;
use tokio::time::{Instant, timeout, timeout_at};
use tower::{BoxError, util::MapFutureLayer};
use url::{Host, Url};

use crate::{
    Error,
    dns::{CheckedResolver, FAKE_IP, is_public},
};

/// Behind a proxy, the local resolver often knows no external names, and may be slow to say so.
const PROXY_LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The share of a request's time that connecting may take. Connecting must time out before the request does, or the
/// error could not show that nothing was sent.
const CONNECT_SHARE: f64 = 0.8;

tokio::task_local! {
    static OPTIONS: ConnectOptions;
}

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
        Ok(OPTIONS.scope(options, async { pool.execute(request).await }).await?)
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
                let time_left = options.deadline.saturating_duration_since(Instant::now());
                let time_limit = PROXY_LOOKUP_TIMEOUT.min(time_left / 2);
                match timeout(time_limit, (self.resolver.lookup)(name.into())).await {
                    Ok(Ok(found)) => found.iter().all(|to| is_external(to.ip())),
                    Ok(Err(_)) | Err(_) => true,
                }
            }
        };
        use_proxy.then_some(proxy)
    }
}

/// The connect timeout and the lease of one request, applied to the connection that is made for it.
///
/// The shared client has no such settings for a single request, so a task-local carries them to its connector. An
/// error from the connector is certain to mean that nothing was sent.
#[derive(Clone)]
pub(crate) struct ConnectOptions {
    deadline: Instant,
    lease: Option<Arc<dyn Lease>>,
}

impl ConnectOptions {
    /// `requested` is the request's own connect timeout, which can only shorten the default.
    pub fn new(
        requested: Option<Duration>,
        request_timeout: Duration,
        lease: Option<Arc<dyn Lease>>,
    ) -> Self {
        let limit = request_timeout.mul_f64(CONNECT_SHARE).min(CONNECT_TIMEOUT);
        Self { deadline: Instant::now() + requested.map_or(limit, |requested| requested.min(limit)), lease }
    }
}

/// Bounds a connection attempt by the options of the request that caused it.
fn with_request_options<C, F: Future<Output = Result<C, BoxError>>>(
    connecting: F,
) -> impl Future<Output = Result<C, BoxError>> {
    let options = OPTIONS.try_get().unwrap_or_else(|_| ConnectOptions::new(None, CONNECT_TIMEOUT, None));
    async move {
        let connected = async {
            let connection = connecting.await?;
            // Connecting can outlast a lease, so the lease is confirmed again.
            if let Some(lease) = &options.lease {
                lease.confirm().await;
            }
            Ok(connection)
        };
        timeout_at(options.deadline, connected).await?
    }
}

fn builder() -> ClientBuilder {
    reqwest::Client::builder()
        // The skill sees each redirect, so that a request to the redirect's target is checked like any other.
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connector_layer(MapFutureLayer::new(with_request_options))
        // Many servers close an idle connection after five seconds. A write sent just then would be in doubt.
        .pool_idle_timeout(Duration::from_secs(4))
        .pool_max_idle_per_host(64)
        .user_agent(concat!("skillet/", env!("CARGO_PKG_VERSION")))
}

#[cfg(test)]
mod tests;

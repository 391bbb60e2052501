//! The router's port, which serves gRPC, HTTP with JSON, and whatever the binary mounts beside them.

use std::{sync::Arc, time::Duration};

use axum::middleware::from_fn;
use futures::TryStreamExt;
use skillet_telemetry::Readiness;
use tokio::{net::TcpListener, time::sleep};
use tokio_util::sync::CancellationToken;
use tonic::{
    service::Routes,
    transport::{Server, server::TcpIncoming},
};

use super::{AllowedHosts, connection::Buffered, grpc, http, skills::SkillsApi};
use crate::{Access, Router, Tls, access::Authenticator};

/// A connection is closed at this age, so that clients reconnect and spread over routers that were added since.
const CONNECTION_AGE: Duration = Duration::from_secs(600);
/// tonic would wait without end for a client that keeps a stream open.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// Where a router listens, and how it authenticates callers.
pub struct ServerOptions {
    pub listener: TcpListener,
    pub access: Access,
    pub tls: Option<Tls>,
    pub hosts: AllowedHosts,
    /// Builds the web pages that are served on the same port, such as the console.
    pub pages: Option<fn(Mount) -> axum::Router>,
    /// Builds the MCP endpoint. Only authenticated requests reach it, and none from a web page.
    pub mcp: Box<dyn FnOnce(Mount) -> axum::Router + Send + Sync>,
}

/// What a router offers to the front ends that are served beside its API.
#[derive(Clone)]
pub struct Mount {
    /// The gRPC services, behind their access check.
    pub api: Routes,
    pub sessions: Arc<dyn skillet_proto::Sessions>,
    pub stop: CancellationToken,
}

impl ServerOptions {
    pub fn url(&self) -> std::io::Result<String> {
        Ok(format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.listener.local_addr()?))
    }

    /// The same URL, if a browser can open the console there.
    pub fn console_origin(&self) -> Option<String> {
        let has_one_address = !self.listener.local_addr().ok()?.ip().is_unspecified();
        self.url().ok().filter(|_| has_one_address && self.pages.is_some())
    }
}

/// Serves until the router is stopped. Callers who are waiting then get their calls as they stand.
pub async fn serve(
    router: Arc<Router>,
    ServerOptions { listener, access, tls, hosts, pages, mcp }: ServerOptions,
    readiness: Readiness,
) -> anyhow::Result<()> {
    // A page that rebinds a name of its own has neither a token nor a certificate for that name.
    let hosts = (access.is_open() && tls.is_none()).then_some(hosts);
    let authenticator = Arc::new(Authenticator::new(access, router.store.sessions.clone()));
    let api = SkillsApi { router: router.clone(), authenticator: authenticator.clone() };
    let (services, reporter) = grpc::routes(&api)?;
    let mount = Mount { api: services.clone().into(), sessions: authenticator, stop: router.stop.clone() };
    let web =
        http::routes(api, mcp(mount.clone()))?.merge(pages.map(|pages| pages(mount)).unwrap_or_default());
    let web = match hosts {
        Some(hosts) => hosts.enforce(web),
        None => web,
    };
    let routes = services.layer(from_fn(grpc::only_grpc)).merge(web);
    let server = Server::builder()
        .accept_http1(true)
        .http2_keepalive_interval(Some(Duration::from_secs(30)))
        .max_connection_age(CONNECTION_AGE)
        .add_routes(routes.into());
    let connections = TcpIncoming::from(listener).with_nodelay(Some(true));
    let stopped = grpc::report_until_stopped(&router, &reporter, readiness);
    let server = async {
        match tls {
            Some(tls) => {
                server.serve_with_incoming_shutdown(tls.secure(connections).map_ok(Buffered), stopped).await
            }
            None => server.serve_with_incoming_shutdown(connections.map_ok(Buffered), stopped).await,
        }
    };
    let timed_out = async {
        router.stop.cancelled().await;
        sleep(SHUTDOWN_TIMEOUT).await;
    };
    tokio::select! {
        served = server => served?,
        () = timed_out => {}
    }
    Ok(())
}

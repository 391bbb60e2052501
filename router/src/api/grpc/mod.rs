//! The gRPC API. Its handlers translate between `skillet.v1` messages and the services, which see no wire types.

mod connection;
mod faults;
mod fleet;
mod guard;
pub mod invocation;
pub mod invoke;
mod keys;
mod people;
mod registry;
mod releases;
pub mod routing;
mod sent_requests;
mod settings;
mod skills;
mod stats;
mod status;
mod tickets;
mod timing;
pub mod wire;

use std::{sync::Arc, time::Duration};

use connection::Buffered;
use futures::TryStreamExt;
use skillet_proto::v1::{
    faults_server::{self, FaultsServer},
    fleet_server::{self, FleetServer},
    once_keys_server::{self, OnceKeysServer},
    registry_server::{self, RegistryServer},
    settings_server::{self, SettingsServer},
    skills_server::{self, SkillsServer},
    tickets_server::{self, TicketsServer},
};
use skillet_telemetry::Readiness;
use tokio::{net::TcpListener, time::sleep};
use tonic::{
    service::Routes,
    transport::{Server, server::TcpIncoming},
};
use tonic_health::{ServingStatus, server::HealthReporter};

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
    /// Builds the web pages that are served on the same port, such as the console.
    pub pages: Option<fn(Mount) -> axum::Router>,
}

/// What a router offers to the web pages that are served beside its API.
pub struct Mount {
    /// The gRPC services, behind their access check.
    pub api: Routes,
    pub sessions: Arc<dyn skillet_proto::Sessions>,
    /// Whether the router has neither tokens nor TLS, which leaves it open to DNS rebinding.
    pub is_unguarded: bool,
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
    ServerOptions { listener, access, tls, pages }: ServerOptions,
    readiness: Readiness,
) -> anyhow::Result<()> {
    let (reporter, health) = tonic_health::server::health_reporter();
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(skillet_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let is_unguarded = access.is_open() && tls.is_none();
    let authenticator = Arc::new(Authenticator::new(access, router.store.sessions.clone()));
    let skills = skills::Service { router: router.clone(), authenticator: authenticator.clone() };
    let api = Routes::new(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .add_service(SkillsServer::new(skills))
        .add_service(RegistryServer::from_arc(router.clone()))
        .add_service(TicketsServer::from_arc(router.clone()))
        .add_service(OnceKeysServer::from_arc(router.clone()))
        .add_service(FleetServer::from_arc(router.clone()))
        .add_service(FaultsServer::from_arc(router.clone()))
        .add_service(SettingsServer::from_arc(router.clone()))
        .into_axum_router()
        .layer(axum::middleware::from_fn_with_state(authenticator.clone(), guard::guard));
    let pages =
        pages.map(|mount| mount(Mount { api: api.clone().into(), sessions: authenticator, is_unguarded }));
    let routes = api.layer(axum::middleware::from_fn(guard::only_grpc)).merge(pages.unwrap_or_default());
    let server = Server::builder()
        .accept_http1(true)
        .http2_keepalive_interval(Some(Duration::from_secs(30)))
        .max_connection_age(CONNECTION_AGE)
        .add_routes(routes.into());
    let connections = TcpIncoming::from(listener).with_nodelay(Some(true));
    let stopped = report_until_stopped(&router, &reporter, readiness);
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

/// Keeps the gRPC health service in step with the router's readiness, and returns when the router stops.
async fn report_until_stopped(router: &Router, reporter: &HealthReporter, mut readiness: Readiness) {
    loop {
        let serving = readiness.borrow().is_ok();
        report(reporter, serving).await;
        let changed = async { readiness.wait_for(|state| state.is_ok() != serving).await.is_ok() };
        if router.stop.run_until_cancelled(changed).await != Some(true) {
            break;
        }
    }
    router.stop.cancelled().await;
    report(reporter, false).await;
}

async fn report(reporter: &HealthReporter, serving: bool) {
    let status = if serving { ServingStatus::Serving } else { ServingStatus::NotServing };
    for service in [
        "",
        skills_server::SERVICE_NAME,
        registry_server::SERVICE_NAME,
        tickets_server::SERVICE_NAME,
        once_keys_server::SERVICE_NAME,
        fleet_server::SERVICE_NAME,
        faults_server::SERVICE_NAME,
        settings_server::SERVICE_NAME,
    ] {
        reporter.set_service_status(service, status).await;
    }
}

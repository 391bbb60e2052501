//! The gRPC edge. Wire types go no further in than this module.

pub mod invocation;
pub mod pieces;
mod registry;
mod releases;
pub mod routing;
mod skills;
mod stats;
pub mod status;
mod tickets;
mod timing;
pub mod wire;

use std::{sync::Arc, time::Duration};

use skillet_proto::v1::{
    registry_server::{self, RegistryServer},
    skills_server::{self, SkillsServer},
    tickets_server::{self, TicketsServer},
};
use tokio::{net::TcpListener, time::sleep};
use tonic::transport::{Server, server::TcpIncoming};
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::Router;

type Answer<T> = Result<tonic::Response<T>, tonic::Status>;

const HEALTH_INTERVAL: Duration = Duration::from_millis(250);
/// tonic would wait without end for a client that keeps a stream open.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(5);

/// Serves until the router is stopped. Callers who are waiting then get their calls as they stand.
pub async fn serve(router: Arc<Router>, listener: TcpListener) -> anyhow::Result<()> {
    let (reporter, health) = tonic_health::server::health_reporter();
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(skillet_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    report(&reporter, true).await;
    let server = Server::builder()
        .http2_keepalive_interval(Some(Duration::from_secs(30)))
        .add_service(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .add_service(SkillsServer::new(skills::Service(router.clone())))
        .add_service(RegistryServer::new(registry::Service::new(router.clone())))
        .add_service(TicketsServer::new(tickets::Service(router.clone())))
        .serve_with_incoming_shutdown(
            TcpIncoming::from(listener).with_nodelay(Some(true)),
            report_until_stopped(&router, &reporter),
        );
    let out_of_patience = async {
        router.stop.cancelled().await;
        sleep(SHUTDOWN_PATIENCE).await;
    };
    tokio::select! {
        served = server => served?,
        () = out_of_patience => {}
    }
    Ok(())
}

async fn report_until_stopped(router: &Router, reporter: &HealthReporter) {
    let mut serving = true;
    while router.stop.run_until_cancelled(sleep(HEALTH_INTERVAL)).await.is_some() {
        if serving != router.store.is_connected() {
            serving = !serving;
            report(reporter, serving).await;
        }
    }
    report(reporter, false).await;
}

async fn report(reporter: &HealthReporter, serving: bool) {
    let status = if serving { ServingStatus::Serving } else { ServingStatus::NotServing };
    for service in
        ["", skills_server::SERVICE_NAME, registry_server::SERVICE_NAME, tickets_server::SERVICE_NAME]
    {
        reporter.set_service_status(service, status).await;
    }
}

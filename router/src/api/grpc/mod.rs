//! The gRPC API. Its handlers translate between `skillet.v1` messages and the services.

mod deadline;
mod faults;
mod files;
mod fleet;
mod guard;
mod keys;
mod registry;
mod sent_requests;
mod settings;
mod skills;
mod stats;
mod status;
mod tickets;

pub(super) use guard::only_grpc;
use skillet_proto::v1::{
    faults_server::{self, FaultsServer},
    files_server::{self, FilesServer},
    fleet_server::{self, FleetServer},
    once_keys_server::{self, OnceKeysServer},
    registry_server::{self, RegistryServer},
    settings_server::{self, SettingsServer},
    skills_server::{self, SkillsServer},
    tickets_server::{self, TicketsServer},
};
use skillet_telemetry::Readiness;
use tonic::service::Routes;
use tonic_health::{ServingStatus, server::HealthReporter};

use super::skills::SkillsApi;
use crate::Router;

/// Returns the services behind their access check, and the handle of their health service.
pub(super) fn routes(api: &SkillsApi) -> anyhow::Result<(axum::Router, HealthReporter)> {
    let (reporter, health) = tonic_health::server::health_reporter();
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(skillet_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let router = &api.router;
    let routes = Routes::new(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .add_service(SkillsServer::new(api.clone()))
        .add_service(FilesServer::from_arc(router.clone()))
        .add_service(RegistryServer::from_arc(router.clone()))
        .add_service(TicketsServer::from_arc(router.clone()))
        .add_service(OnceKeysServer::from_arc(router.clone()))
        .add_service(FleetServer::from_arc(router.clone()))
        .add_service(FaultsServer::from_arc(router.clone()))
        .add_service(SettingsServer::from_arc(router.clone()))
        .into_axum_router()
        .layer(axum::middleware::from_fn_with_state(api.authenticator.clone(), guard::guard));
    Ok((routes, reporter))
}

/// Keeps the gRPC health service in step with the router's readiness, and returns when the router stops.
pub(super) async fn report_until_stopped(
    router: &Router,
    reporter: &HealthReporter,
    mut readiness: Readiness,
) {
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
        files_server::SERVICE_NAME,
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

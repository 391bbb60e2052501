//! Serves `/metrics`, `/readyz` and `/livez` over plain HTTP, and describes every metric.

use std::time::Duration;

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use metrics::{Unit, describe_counter, describe_gauge, describe_histogram, gauge};
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::{net::TcpListener, sync::watch, time::sleep};

const BUCKET_SECONDS: [f64; 16] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0, 600.0];
/// Histogram samples use memory until upkeep or a scrape sorts them into buckets.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);

/// Whether the process can do its work, or why not.
pub type Readiness = watch::Receiver<Result<(), String>>;

/// Installs the metrics recorder, and serves the endpoints in the background. Call it once in each process.
pub fn serve_metrics(listener: TcpListener, readiness: Readiness) -> anyhow::Result<()> {
    let recorder = PrometheusBuilder::new().set_buckets(&BUCKET_SECONDS)?.install_recorder()?;
    describe();
    let upkeep = recorder.clone();
    let for_metrics = readiness.clone();
    tokio::spawn(async move {
        loop {
            sleep(UPKEEP_INTERVAL).await;
            upkeep.run_upkeep();
        }
    });
    let metrics = async move || {
        gauge!("skillet_ready").set(u8::from(for_metrics.borrow().is_ok()));
        ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], recorder.render())
    };
    let ready = async move || match readiness.borrow().clone() {
        Ok(()) => (StatusCode::OK, "ready\n".into()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, why + "\n"),
    };
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/readyz", get(ready))
        .route("/livez", get(async || "alive\n"));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

fn describe() {
    for (name, help) in [
        ("skillet_rpc_requests_total", "Requests to a router, by method and gRPC status."),
        ("skillet_refusals_total", "Requests that got a gRPC error, by problem code."),
        ("skillet_routes_total", "Routing decisions, and whether they were made by keyword only."),
        ("skillet_calls_total", "Calls that ended or got a ticket, by skill, state and problem code."),
        (
            "skillet_quick_calls_total",
            "Calls that could run ahead of the queue, by their outcome on the fast path.",
        ),
        ("skillet_fuel_used_total", "Fuel that components used, by skill."),
        ("skillet_component_cache_total", "Lookups of components, by where each was found."),
        ("skillet_takeovers_total", "Calls that a worker took over from one that fell silent."),
        ("skillet_already_done_total", "Calls that were rejected because another call held their once key."),
        ("skillet_redispatches_total", "Calls that were queued again because their job was missing."),
        ("skillet_canary_rollbacks_total", "Canaries that were rolled back for failing."),
    ] {
        describe_counter!(name, help);
    }
    for (name, help) in [
        ("skillet_ready", "Whether the process can do its work."),
        ("skillet_queue_depth", "Jobs of a pool, waiting or running."),
        ("skillet_queue_limit", "The depth at which a pool's new calls are refused."),
        ("skillet_queue_age_seconds", "The age of a pool's oldest job, waiting or running."),
        ("skillet_workers", "Live workers of a pool."),
        ("skillet_worker_slots", "The most calls that this worker runs at a time."),
        ("skillet_worker_busy_slots", "The calls that this worker holds."),
        ("skillet_tickets_open", "Tickets that wait for a person."),
        ("skillet_tickets_unannounced", "Open tickets whose webhook is failing."),
        ("skillet_ticket_age_seconds", "The age of the oldest open ticket."),
        ("skillet_dead_letters", "Jobs in the dead-letter list."),
        ("skillet_faults_active", "Injected faults that this process applies."),
        ("skillet_reload_failing", "Whether a changed file of callers or certificates cannot be used."),
    ] {
        describe_gauge!(name, help);
    }
    for (name, help) in [
        ("skillet_rpc_duration_seconds", "Time until a router's answer, waiting included, by method."),
        (
            "skillet_call_duration_seconds",
            "Time from acceptance to result, of calls that waited for no person.",
        ),
        ("skillet_queue_wait_seconds", "Time from acceptance to the first attempt."),
    ] {
        describe_histogram!(name, Unit::Seconds, help);
    }
}

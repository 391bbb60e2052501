//! `router`, `worker` and `mcp`, which serve until they are stopped.

use std::sync::Arc;

use anyhow::ensure;
use serde_json::json;
use skillet_client::Client;
use skillet_mcp::{Backend, PATH, Sender, Server};
use skillet_router::Router;
use skillet_store::Store;
use skillet_worker::Worker;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::{
    args,
    local::McpBackend,
    network::bind,
    progress::ProgressBars,
    report::{Printer, Report},
};

pub async fn router(flags: args::Router, printer: &Printer) -> anyhow::Result<Report> {
    let stop = stop_on_signal()?;
    let server = flags.listen.open().await?;
    let options = flags.settings.options(&flags.drills, flags.key.keyring()?, server.console_origin())?;
    let probes = flags.telemetry.probes().await?;
    let start = async {
        let store = Store::connect(&flags.nats.options(), "skillet router").await?;
        store.health.warn_unless_durable();
        let bars = Arc::new(ProgressBars::default());
        let place = flags.qdrant.place(flags.cache.dir()?.join("index"));
        let selector = flags.routing.selector(&flags.cache, place, &bars).await?;
        anyhow::Ok((Router::start(store.clone(), selector, options, bars, stop.clone()).await?, store))
    };
    if let Some((router, store)) = stop.run_until_cancelled(start).await.transpose()? {
        let url = server.url()?;
        let readiness = probes.start(store, None, stop.clone());
        if probes.metrics.is_some() {
            router.start_gauges();
        }
        let json = json!({"state": "ready", "server": url, "metrics": probes.metrics});
        printer.print(Report::done(json, format!("The router is ready at {url}")));
        skillet_router::serve(router.clone(), server, readiness).await?;
        router.close().await;
    }
    Ok(Report::stopped())
}

pub async fn worker(flags: args::Worker, printer: &Printer) -> anyhow::Result<Report> {
    // Huge pages would hold on to the memory of skills that have left the cache.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
    let stop = stop_on_signal()?;
    let probes = flags.telemetry.probes().await?;
    let options = skillet_store::Options { is_worker: true, ..flags.nats.options() };
    let capabilities = flags.settings.capabilities(&flags.cache, &flags.llm)?;
    let settings = flags.settings.options(&flags.drills, flags.key.keyring()?);
    let connected = stop.run_until_cancelled(Store::connect(&options, "skillet worker")).await;
    if let Some(store) = connected.transpose()? {
        let worker = Worker::new(store.clone(), capabilities, settings).await?;
        let pool = flags.settings.pool;
        probes.start(store.clone(), Some(pool.clone()), stop.clone());
        let json = json!({"state": "ready", "pool": pool, "metrics": probes.metrics});
        printer.print(Report::done(json, format!("The worker is ready for pool {pool}")));
        worker.run(stop).await;
        store.close().await;
    }
    Ok(Report::stopped())
}

pub async fn mcp(flags: args::Mcp, printer: &Printer) -> anyhow::Result<Report> {
    let credentials = flags.credentials.for_each_request()?;
    let backend: Arc<dyn Backend> = match &flags.source.skills {
        Some(root) => Arc::new(McpBackend::open(root, &flags).await?),
        // Only the router can say whether it authenticates callers.
        None if flags.listen.is_some_and(|address| !address.ip().is_loopback()) => {
            Arc::new(flags.source.server.connect().await?)
        }
        // A host may start before the router, and does not start a server again that has exited.
        None => Arc::new(Client::lazy(&flags.source.server.options())?.with_max_retry_time(flags.timeout)),
    };
    let server = Server::new(backend.clone(), &flags.expose, flags.timeout, stop_on_signal()?)
        .with_facts(&flags.context);
    let Some(address) = flags.listen else {
        printer.leave_stdout();
        return server
            .with_credentials(credentials)
            .with_subject(flags.subject.subject)
            .serve_stdio()
            .await
            .map(|()| Report::stopped());
    };
    if !address.ip().is_loopback() {
        let anonymous = backend.acting_for(Sender { token: Some(""), ..Sender::default() })?;
        ensure!(
            flags.allow_unauthenticated || anonymous.admit().await.is_err(),
            "{address} is beyond loopback, and callers are not authenticated. Use a router with --callers, or on a network you trust, add --allow-unauthenticated"
        );
        tracing::warn!("requests and tokens cross the network in the clear, unless a proxy or mesh adds TLS");
    }
    let listener = bind(address, "--listen").await?;
    let url = format!("http://{}{PATH}", listener.local_addr()?);
    let text = format!("MCP is served at {url}. Ctrl-C stops it.");
    printer.print(Report::done(json!({"state": "ready", "url": url}), text));
    server.serve_http(listener).await.map(|()| Report::stopped())
}

/// The first SIGTERM or SIGINT starts a drain; a second ends the process.
pub fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let token = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if token.is_cancelled() {
                std::process::exit(130);
            }
            token.cancel();
        }
    });
    Ok(stop)
}

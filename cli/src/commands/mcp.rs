//! `mcp`, against a router or a folder.

use std::sync::Arc;

use anyhow::ensure;
use serde_json::json;
use skillet_client::Client;
use skillet_mcp::{Backend, PATH, Server};

use super::serve::stop_on_signal;
use crate::{
    args::Mcp,
    local::McpBackend,
    network::bind,
    report::{Printer, Report},
};

pub async fn mcp(flags: Mcp, printer: &Printer) -> anyhow::Result<Report> {
    let backend: Arc<dyn Backend> = match &flags.source.skills {
        Some(root) => Arc::new(McpBackend::open(root, &flags).await?),
        // Only the router can say whether it authenticates callers.
        None if flags.listen.is_some_and(|address| !address.ip().is_loopback()) => {
            Arc::new(flags.source.server.connect().await?)
        }
        // A host may start before the router, and does not start a server again that has exited.
        None => Arc::new(Client::lazy(&flags.source.server.options())?.with_max_retry_time(flags.timeout)),
    };
    let server = Server::new(backend.clone(), &flags.expose, flags.timeout, stop_on_signal()?);
    let Some(address) = flags.listen else {
        printer.leave_stdout();
        return server.serve_stdio().await.map(|()| Report::stopped());
    };
    if !address.ip().is_loopback() {
        let anonymous = backend.acting_for(Some(""), None);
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

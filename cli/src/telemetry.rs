//! The settings of logs, traces and metrics, and whether a server is ready.

use std::{net::SocketAddr, time::Duration};

use clap::{Args, builder::BoolishValueParser};
use skillet_skill::Name;
use skillet_store::Store;
use skillet_telemetry::{Exporter, LogFormat, Readiness};
use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    network::bind,
    parsers::{address, grpc_url},
};

const PROBE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Args)]
#[command(next_help_heading = "Telemetry")]
pub struct Telemetry {
    /// Serve /metrics, /readyz and /livez here, to anyone, such as 127.0.0.1:9464
    #[arg(long, env = "SKILLET_METRICS", value_name = "ADDR", value_parser = address)]
    metrics: Option<SocketAddr>,
    /// Send traces to this OTLP receiver, such as http://127.0.0.1:4317 [default: OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, env = "SKILLET_OTLP", value_name = "URL", hide_env_values = true, value_parser = otlp_url)]
    otlp: Option<String>,
    /// Put the start of each query, arguments and output into traces
    #[arg(long, env = "SKILLET_TRACE_DATA", value_parser = BoolishValueParser::new())]
    trace_data: bool,
    /// The format of the log on stderr. SKILLET_LOG sets its levels
    #[arg(long, env = "SKILLET_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    #[arg(value_parser = ["text", "json"], ignore_case = true)]
    log_format: String,
}

/// Says whether a server is ready: not while it starts or stops, nor while NATS cannot serve it.
pub struct Probes {
    readiness: watch::Sender<Result<(), String>>,
    /// The URL of the metrics endpoint, if there is one.
    pub metrics: Option<String>,
}

impl Telemetry {
    pub fn log_format(&self) -> LogFormat {
        if self.log_format.eq_ignore_ascii_case("json") { LogFormat::Json } else { LogFormat::Text }
    }

    pub fn exporter(&self, service: &'static str) -> anyhow::Result<Option<Exporter>> {
        Exporter::new(service, self.otlp.clone(), self.trace_data)
    }

    /// Starts the metrics and health endpoints. Call this before the slow part of starting, so that a liveness probe
    /// does not take that for a hang.
    pub async fn probes(&self) -> anyhow::Result<Probes> {
        let mut probes = Probes { readiness: watch::Sender::new(Err("starting".into())), metrics: None };
        if let Some(address) = self.metrics {
            let listener = bind(address, "--metrics").await?;
            probes.metrics = Some(format!("http://{}", listener.local_addr()?));
            skillet_telemetry::serve_metrics(listener, probes.readiness.subscribe())?;
        }
        Ok(probes)
    }
}

impl Probes {
    /// Marks the server as ready, and from then on checks NATS every second. A worker gives its `pool`.
    pub fn start(&self, store: Store, pool: Option<Name>, stop: CancellationToken) -> Readiness {
        let readiness = self.readiness.clone();
        readiness.send_modify(|state| *state = Ok(()));
        tokio::spawn(async move {
            let probe = async || {
                sleep(PROBE_INTERVAL).await;
                store.health.probe(pool.as_ref()).await.map_err(|error| error.to_string())
            };
            while let Some(now) = stop.run_until_cancelled(probe()).await {
                match (readiness.send_replace(now.clone()), now) {
                    (Ok(()), Err(why)) => tracing::warn!("not ready: {why}"),
                    (Err(_), Ok(())) => tracing::info!("ready again"),
                    _ => {}
                }
            }
            readiness.send_modify(|state| *state = Err("stopping".into()));
        });
        self.readiness.subscribe()
    }
}

fn otlp_url(text: &str) -> Result<String, &'static str> {
    grpc_url(text).ok_or("write the receiver's address, such as http://127.0.0.1:4317")
}

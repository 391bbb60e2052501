//! Installs the `tracing` subscriber, which writes log lines and exports spans.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::{
    EnvFilter, Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

use crate::{Exporter, SPANS};

const DEFAULT_FILTER: &str = "error,skillet=info";

#[derive(Clone, Copy, Default)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Installs the global subscriber. Call it once in each process. Unless `SKILLET_LOG` is set, the crates in
/// `quiet_targets` log only errors.
pub fn start(format: LogFormat, quiet_targets: &[&str], exporter: Option<&Exporter>) {
    let mut default = DEFAULT_FILTER.to_owned();
    default.extend(quiet_targets.iter().map(|target| format!(",{target}=error")));
    let filter = EnvFilter::try_from_env("SKILLET_LOG").unwrap_or_else(|_| default.into());
    // Libraries are capped at WARN, because their lower levels quote what they send, such as a query's parameters.
    let quiet = Targets::new().with_default(Level::WARN).with_target("skillet", Level::TRACE);
    let lines = fmt::layer().with_writer(stderr);
    let lines = match format {
        LogFormat::Text => lines.with_target(false).with_ansi(stderr().is_terminal()).boxed(),
        LogFormat::Json => {
            lines.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed()
        }
    };
    // With no exporter the filters are global, since a per-layer filter would still let every span be created.
    let Some(exporter) = exporter else {
        return tracing_subscriber::registry().with(lines.and_then(filter).and_then(quiet)).init();
    };
    // Log lines stay out of traces, since they can quote a caller's data.
    let spans = exporter.layer().with_filter(Targets::new().with_target(SPANS, Level::INFO));
    tracing_subscriber::registry().with(lines.with_filter(filter).with_filter(quiet)).with(spans).init();
}

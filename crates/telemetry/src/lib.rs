//! Sets up a process's logs, traces, metrics and health endpoints.
//!
//! Other crates open spans with `tracing`, under the target [`SPANS`], and record metrics with `metrics`. Neither
//! costs anything until it is switched on here.

mod endpoint;
mod logs;
mod otlp;
mod traces;

pub use endpoint::{Readiness, serve_metrics};
pub use logs::{LogFormat, start};
pub use traces::{Carrier, Exporter, SPANS, carrier, record_error, with_data, with_remote_parent};

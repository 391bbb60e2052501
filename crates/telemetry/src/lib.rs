//! What a process tells about itself: logs, traces, metrics, and whether it is ready.
//!
//! Other crates open spans with `tracing`, under the target [`SPANS`], and count with `metrics`. Unless
//! something here is switched on, neither costs anything.

mod endpoint;
mod logs;
mod otlp;
mod traces;

pub use endpoint::{Readiness, serve_metrics};
pub use logs::{LogFormat, start};
pub use traces::{Carrier, Exporter, SPANS, Traces, adopt, carrier, fail, with_data};

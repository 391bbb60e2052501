//! OpenTelemetry traces over OTLP, and the W3C context that joins them across processes.

use std::{
    collections::{BTreeMap, HashMap},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use opentelemetry::{KeyValue, propagation::TextMapPropagator, trace::TracerProvider};
use opentelemetry_sdk::{
    Resource, propagation::TraceContextPropagator, resource::EnvResourceDetector, trace::SdkTracerProvider,
};
use tracing::{Span, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{Layer, registry::LookupSpan};

use crate::otlp;

/// The `tracing` target of the spans that are exported.
pub const SPANS: &str = "span";
/// The size that W3C Trace Context asks every party to propagate. Call records hold the context, and must stay
/// small.
const MAX_HEADER_BYTES: usize = 512;
const LAST_EXPORT_TIMEOUT: Duration = Duration::from_secs(1);

static WITH_DATA: AtomicBool = AtomicBool::new(false);

/// The `traceparent` header, and perhaps `tracestate`.
pub type Carrier = BTreeMap<String, String>;

/// Sends spans in batches from a thread of its own, and drops them when its buffer is full.
pub struct Exporter(SdkTracerProvider);

impl Exporter {
    /// Returns `None` if traces are off. The current Tokio runtime must outlive the exporter.
    ///
    /// `endpoint` is the collector's address, if it is not to come from the standard variables. `with_data` says whether
    /// spans hold queries, arguments and outputs.
    pub fn new(
        service: &'static str,
        endpoint: Option<String>,
        with_data: bool,
    ) -> anyhow::Result<Option<Self>> {
        let Some(exporter) = otlp::exporter(endpoint)? else { return Ok(None) };
        // Each source of attributes overrides the one before it.
        let resource = Resource::builder()
            .with_service_name(service)
            .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
            .with_detector(Box::new(EnvResourceDetector::new()))
            .with_attributes(
                otlp::variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)),
            );
        WITH_DATA.store(with_data, Relaxed);
        let provider = SdkTracerProvider::builder().with_resource(resource.build());
        Ok(Some(Self(provider.with_batch_exporter(exporter).build())))
    }

    pub(crate) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        tracing_opentelemetry::layer()
            .with_tracer(self.0.tracer("skillet"))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
    }

    pub fn close(self) {
        let _ = self.0.shutdown_with_timeout(LAST_EXPORT_TIMEOUT);
    }
}

pub fn with_data() -> bool {
    WITH_DATA.load(Relaxed)
}

/// Returns the headers that propagate a span's context, or none if traces are off.
pub fn carrier(span: &Span) -> Carrier {
    let mut headers = HashMap::new();
    if !span.is_disabled() {
        TraceContextPropagator::new().inject_context(&span.context(), &mut headers);
    }
    headers.into_iter().filter(|(_, value)| (1..=MAX_HEADER_BYTES).contains(&value.len())).collect()
}

/// Makes `span` a child of the trace context in some headers, if they have one. The span must not have been entered
/// yet.
pub fn with_remote_parent<'a>(span: Span, header: impl Fn(&str) -> Option<&'a str>) -> Span {
    if !span.is_disabled() && header("traceparent").is_some() {
        let found =
            ["traceparent", "tracestate"].map(|name| Some((name.to_owned(), header(name)?.to_owned())));
        let headers: HashMap<_, _> = found.into_iter().flatten().collect();
        let _ = span
            .set_parent(TraceContextPropagator::new().extract_with_context(&Default::default(), &headers));
    }
    span
}

/// Marks a span as failed. Only the kind of error is recorded, since a message can quote a caller's data.
pub fn record_error(span: &Span, kind: &str) {
    if !span.is_disabled() {
        span.set_attribute("error.type", kind.to_owned());
        span.set_status(opentelemetry::trace::Status::error(""));
    }
}

//! The span of one request, following OpenTelemetry's HTTP conventions. The path and query are left out, because
//! they are a caller's data and can hold a secret.

use http::{HeaderName, HeaderValue, Response};
use skillet_telemetry::{SPANS, carrier, record_error};
use tracing::{Span, field::Empty, info_span};

use crate::error::Reply;

const METHODS: [&str; 8] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"];

/// Opens the span, and adds trace context headers so that the server can continue the trace.
pub(crate) fn open(parent: &Span, request: &mut reqwest::Request) -> Span {
    let method = METHODS.into_iter().find(|known| request.method() == *known);
    let url = request.url();
    let span = info_span!(
        target: SPANS,
        parent: parent,
        "request",
        otel.name = method.unwrap_or("HTTP"),
        otel.kind = "client",
        http.request.method = method.unwrap_or("_OTHER"),
        url.scheme = url.scheme(),
        server.address = url.host_str(),
        server.port = url.port_or_known_default().map(i64::from),
        http.response.status_code = Empty,
    );
    for (name, value) in carrier(&span) {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            request.headers_mut().insert(name, value);
        }
    }
    span
}

pub(crate) fn close<T>(span: Span, result: &Reply<T>) {
    match result.as_ref().map(Response::status) {
        Ok(status) => {
            span.record("http.response.status_code", i64::from(status.as_u16()));
            if status.as_u16() >= 400 {
                record_error(&span, status.as_str());
            }
        }
        Err(error) if error.is_timeout() => record_error(&span, "timeout"),
        Err(_) => record_error(&span, "_OTHER"),
    }
}

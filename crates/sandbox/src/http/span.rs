//! The span of one request, by OpenTelemetry's conventions for HTTP. Its path and query are a caller's
//! data and can hold a secret, so they are left out.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Response};
use skillet_telemetry::{SPANS, carrier, fail};
use tracing::{Span, field::Empty, info_span};
use wasmtime_wasi_http::Error;

const METHODS: [&str; 8] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"];

/// Also lets the server go on with the trace.
pub(super) fn open(parent: &Span, request: &mut reqwest::Request) -> Span {
    let (method, url) = (METHODS.into_iter().find(|known| request.method() == *known), request.url());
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

pub(super) fn close(span: Span, sent: &Result<Response<Bytes>, Error>) {
    match sent.as_ref().map(Response::status) {
        Ok(status) => {
            span.record("http.response.status_code", i64::from(status.as_u16()));
            if status.as_u16() >= 400 {
                fail(&span, status.as_str());
            }
        }
        Err(Error::HttpResponseTimeout | Error::ConnectionTimeout) => fail(&span, "timeout"),
        Err(_) => fail(&span, "_OTHER"),
    }
}

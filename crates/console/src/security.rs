//! Protects the console against cross-site request forgery and injected content. The router refuses DNS rebinding.

use axum::{
    extract::Request,
    http::{HeaderName, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub async fn guard(request: Request, next: Next) -> Response {
    let mut response = match refusal(&request) {
        Some(why) => (StatusCode::FORBIDDEN, why).into_response(),
        None => next.run(request).await,
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn refusal(request: &Request) -> Option<&'static str> {
    let text = |name: &str| request.headers().get(name).and_then(|value| value.to_str().ok());
    let host =
        text("host").or(request.uri().authority().map(|authority| authority.as_str())).unwrap_or_default();
    let is_same_origin = match text("sec-fetch-site") {
        Some(site) => site == "same-origin",
        // Browsers send `Sec-Fetch-Site` only over TLS and to loopback.
        None => {
            text("origin").and_then(|origin| origin.split_once("://")).is_some_and(|(_, from)| from == host)
        }
    };
    let only_reads = [Method::GET, Method::HEAD].contains(request.method());
    (!is_same_origin && !only_reads)
        .then_some("This form was not sent from the console, so nothing was done.")
}

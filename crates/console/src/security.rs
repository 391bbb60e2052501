//! Protects the console against cross-site request forgery, DNS rebinding and injected content.

use axum::{
    extract::{Request, State},
    http::{HeaderName, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use url::{Host, Url};

use crate::console::Console;

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub async fn guard(State(console): State<Console>, request: Request, next: Next) -> Response {
    let mut response = match refusal(&console, &request) {
        Some(why) => (StatusCode::FORBIDDEN, why).into_response(),
        None => next.run(request).await,
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn refusal(console: &Console, request: &Request) -> Option<&'static str> {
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
    if console.is_unguarded && !is_ip_or_localhost(host) {
        return Some(
            "This router asks for no token, so its console opens only at localhost or an IP address.",
        );
    }
    let only_reads = [Method::GET, Method::HEAD].contains(request.method());
    (!is_same_origin && !only_reads)
        .then_some("This form was not sent from the console, so nothing was done.")
}

/// Such a host does not depend on DNS, so another site cannot rebind it.
fn is_ip_or_localhost(host: &str) -> bool {
    Url::parse(&format!("http://{host}"))
        .is_ok_and(|url| !matches!(url.host(), Some(Host::Domain(name)) if name != "localhost"))
}

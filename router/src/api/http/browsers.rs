//! Keeps web pages from calling the API with the network position of whoever has opened them.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    http::{
        HeaderValue,
        header::{CACHE_CONTROL, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS},
    },
    middleware::{Next, from_fn_with_state},
    response::Response,
};
use skillet_skill::{Code, Problem, Retry, text::clip};
use url::{Host, Url};

use super::Error;

/// The DNS names under which a router with neither tokens nor TLS may be reached, beside `localhost`.
///
/// A page can point its own name at the router, which is called DNS rebinding. Its GET requests then look like any
/// program's, except for that name.
#[derive(Clone)]
pub struct AllowedHosts(Arc<[String]>);

impl AllowedHosts {
    pub fn new(names: &[String]) -> anyhow::Result<Self> {
        let read = |name: &String| match host_of(name.trim()).filter(|_| !name.contains(['/', '*'])) {
            Some(host) => Ok(host.to_string()),
            None => {
                Err(anyhow::anyhow!("{name:?} is not a host's name. Write one such as skillet.example.com"))
            }
        };
        names.iter().map(read).collect::<Result<_, _>>().map(Self)
    }

    pub(in crate::api) fn enforce(self, routes: Router) -> Router {
        routes.route_layer(from_fn_with_state(self, check_host))
    }

    fn allows(&self, authority: &str) -> bool {
        match host_of(authority) {
            Some(Host::Domain(name)) => name == "localhost" || self.0.contains(&name),
            address => address.is_some(),
        }
    }
}

async fn check_host(
    State(hosts): State<AllowedHosts>,
    request: Request,
    next: Next,
) -> Result<Response, Error> {
    let header = request.headers().get(HOST).and_then(|host| host.to_str().ok());
    let authority = header.or(request.uri().authority().map(|it| it.as_str())).unwrap_or_default();
    if !hosts.allows(authority) {
        let message = format!(
            "This router asks for no token, so it answers only at localhost or an IP address, and not at {:?}.",
            clip(authority, 80)
        );
        return Err(denied(
            &message,
            "Use such an address, or start the router with --callers or --allow-host NAME.",
        ));
    }
    Ok(next.run(request).await)
}

/// A browser names the page's origin in every POST, and in every GET whose response another origin could read.
pub(super) async fn refuse_pages(request: Request, next: Next) -> Result<Response, Error> {
    let headers = request.headers();
    // `none` means that a person has typed the address.
    if headers.contains_key(ORIGIN) || headers.get("sec-fetch-site").is_some_and(|site| site != "none") {
        return Err(denied("Web pages cannot call this API.", "Call it from your server."));
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

fn host_of(authority: &str) -> Option<Host> {
    Some(Url::parse(&format!("http://{authority}")).ok()?.host()?.to_owned())
}

fn denied(message: &str, fix: &str) -> Error {
    Problem::new(Code::PERMISSION_DENIED, message, fix, Retry::Never).into()
}

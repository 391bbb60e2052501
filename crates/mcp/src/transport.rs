//! Serves MCP over stdio and over streamable HTTP.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{Method, StatusCode},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use rmcp::{
    ServiceExt,
    service::ServerInitializeError,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService,
        streamable_http_server::session::{local::LocalSessionManager, never::NeverSessionManager},
    },
};
use skillet_http_api::headers;
use skillet_skill::Digest;
use tokio::net::TcpListener;

use crate::{
    backend::Sender,
    server::{Server, bearer_token, header},
};

pub const PATH: &str = "/mcp";
const SESSION: &str = "mcp-session-id";

impl Server {
    /// Serves until the client closes its end, or the server is stopped.
    pub async fn serve_stdio(self) -> anyhow::Result<()> {
        // The transport cancels its token when the client leaves.
        let stop = self.stop.child_token();
        match self.serve_with_ct(rmcp::transport::stdio(), stop).await {
            Ok(running) => running.waiting().await.map(drop).map_err(Into::into),
            Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// The endpoint for a router's own port. It keeps no sessions, so any router can serve any request. The router
    /// authenticates each request, and ends each wait when it stops.
    pub fn stateless_routes(self) -> axum::Router {
        let mut server = self;
        server.has_sessions = false;
        let config = config().with_legacy_session_mode(false).with_json_response(true);
        let sessions = Arc::new(NeverSessionManager::default());
        let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
        axum::Router::new().route_service(PATH, service.clone()).route_service(&format!("{PATH}/"), service)
    }

    pub async fn serve_http(self, listener: TcpListener) -> anyhow::Result<()> {
        let stop = self.stop.clone();
        let config = config().with_cancellation_token(stop.clone());
        // With a retry interval, each stream starts with an empty event, which some clients fail to parse.
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.sse_retry = None;
        let guard = middleware::from_fn_with_state(self.clone(), admit);
        let service = StreamableHttpService::new(move || Ok(self.clone()), Arc::new(sessions), config);
        let routes = axum::Router::new().nest_service(PATH, service).route_layer(guard);
        Ok(axum::serve(listener, routes).with_graceful_shutdown(stop.cancelled_owned()).await?)
    }
}

/// A browser sends an `Origin` header with each POST. Refusing every origin keeps out all web pages, even with DNS
/// rebinding, so no list of allowed hosts is needed.
fn config() -> StreamableHttpServerConfig {
    StreamableHttpServerConfig::default()
        .enforce_origin_validation()
        .disable_allowed_hosts()
        .with_sse_retry(None)
}

/// Authenticates each HTTP request, and binds each MCP session to the token and the subject that opened it.
async fn admit(State(server): State<Server>, mut request: Request, next: Next) -> Response {
    let token = bearer_token(request.headers()).to_owned();
    let subject = match headers::subject(request.headers()) {
        Ok(subject) => subject.unwrap_or_default(),
        Err(problem) => return (StatusCode::BAD_REQUEST, problem.to_string()).into_response(),
    };
    let traceparent = header(request.headers(), "traceparent");
    let backend = server.backend.acting_for(Sender { token: Some(&token), subject: None, traceparent });
    if let Err(problem) = async { backend?.admit().await }.await {
        return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")], problem.to_string())
            .into_response();
    }
    // Vercel's AI SDK asks for a stream before it has a session, and takes any other status for an error.
    if request.method() == Method::GET && !request.headers().contains_key(SESSION) {
        return (StatusCode::METHOD_NOT_ALLOWED, [("allow", "POST")]).into_response();
    }
    // Whoever has a session's id can answer its elicitations and replay its results. So the id that a client sees is
    // signed together with the client's token and subject.
    let sign = |id: &str| Digest::of_fields([server.secret.as_str(), &token, &subject, id]).to_string();
    if let Some(signed) = request.headers_mut().remove(SESSION) {
        let parts = signed.to_str().ok().and_then(|signed| signed.rsplit_once('.'));
        // The hashes of the signatures are compared, which prevents a timing attack.
        let own = parts.filter(|(id, given)| Digest::of(given.as_bytes()) == Digest::of(sign(id).as_bytes()));
        let Some(id) = own.and_then(|(id, _)| id.parse().ok()) else {
            return (
                StatusCode::NOT_FOUND,
                "This token has no such session for this subject. Start a new one.",
            )
                .into_response();
        };
        request.headers_mut().insert(SESSION, id);
    }
    let ends_a_session = request.method() == Method::DELETE;
    let mut response = next.run(request).await;
    // The Python SDK takes a 202 for a failure to end the session.
    if ends_a_session && response.status() == StatusCode::ACCEPTED {
        *response.status_mut() = StatusCode::OK;
    }
    let opened = header(response.headers(), SESSION);
    if let Some(signed) = opened.and_then(|id| format!("{id}.{}", sign(id)).parse().ok()) {
        response.headers_mut().insert(SESSION, signed);
    }
    response
}

//! Serving over stdio and streamable HTTP.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use rmcp::{
    ServiceExt,
    service::ServerInitializeError,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService,
        streamable_http_server::session::local::LocalSessionManager,
    },
};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{Asker, Server};

pub const PATH: &str = "/mcp";

impl Server {
    /// Until the client closes its end, or `stop`.
    pub async fn serve_stdio(self, stop: CancellationToken) -> anyhow::Result<()> {
        match self.serve_with_ct(rmcp::transport::stdio(), stop).await {
            Ok(running) => running.waiting().await.map(drop).map_err(Into::into),
            Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub async fn serve_http(self, listener: TcpListener, stop: CancellationToken) -> anyhow::Result<()> {
        // A browser names its page's origin in each POST, so refusing those keeps out every site, under any host name.
        let config = StreamableHttpServerConfig::default()
            .enforce_origin_validation()
            .disable_allowed_hosts()
            .with_cancellation_token(stop.clone());
        let guard = middleware::from_fn_with_state(self.clone(), admit);
        let service = StreamableHttpService::new(
            move || Ok(self.clone()),
            Arc::new(LocalSessionManager::default()),
            config,
        );
        let routes = axum::Router::new().nest_service(PATH, service).route_layer(guard);
        Ok(axum::serve(listener, routes).with_graceful_shutdown(stop.cancelled_owned()).await?)
    }
}

pub fn asker(headers: &HeaderMap) -> Asker {
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let credentials = text("authorization").and_then(|value| value.trim().split_once(' '));
    let token = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    Asker {
        token: Some(token.map_or("", |(_, token)| token.trim()).into()),
        session_id: text("skillet-session").unwrap_or_default().into(),
        traceparent: text("traceparent").map(Into::into),
    }
}

async fn admit(State(server): State<Server>, request: Request, next: Next) -> Response {
    match server.backend.admit(&asker(request.headers())).await {
        Ok(()) => next.run(request).await,
        Err(problem) => {
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], problem.to_string())
                .into_response()
        }
    }
}

//! The middleware in front of every gRPC method.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{StatusCode, Version, header::CONTENT_TYPE},
    middleware::Next,
    response::{IntoResponse, Response},
};
use skillet_proto::{HasSubject, Rights, SessionId};
use tonic::{Code, Status};
use tracing::Instrument;

use super::status::{from_problem, from_refusal};
use crate::{
    access::{Authenticator, Caller, Operation},
    api::guard::Guard,
};

#[tonic::async_trait]
impl skillet_proto::Sessions for Authenticator {
    async fn open(&self, token: &str) -> Result<SessionId, Status> {
        self.sign_in(token).await.map(SessionId).map_err(from_problem)
    }

    async fn close(&self, SessionId(id): &SessionId) -> Result<(), Status> {
        self.sign_out(id).await.map_err(from_problem)
    }

    async fn rights(&self, SessionId(id): &SessionId) -> Result<Rights, Status> {
        let caller = self.authenticate(Some(id), None).await.map_err(from_problem)?;
        let may = |method| Operation::named(method).admit(&caller).is_ok();
        Ok(Rights {
            tickets: may("skillet.v1.Tickets/ListTickets"),
            calls: may("skillet.v1.Skills/ListInvocations"),
            skills: may("skillet.v1.Registry/ListSkills"),
            keys: may("skillet.v1.OnceKeys/GetKey"),
        })
    }
}

pub(super) async fn guard(
    State(authenticator): State<Arc<Authenticator>>,
    mut request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path().trim_start_matches('/');
    if path.starts_with("grpc.health.") || path.starts_with("grpc.reflection.") {
        return next.run(request).await;
    }
    let guard = Guard::start("grpc", Operation::named(path), request.headers());
    let session = request.extensions_mut().remove::<SessionId>().map(|SessionId(id)| id);
    let response = match guard.admit(&authenticator, session.as_deref(), request.headers()).await {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.run(request).instrument(guard.span.clone()).await
        }
        Err(refusal) => from_refusal(refusal).into_http(),
    };
    // A method that fails at once has its status in the headers. An error later in a stream is not counted.
    let status = response.headers().get("grpc-status");
    guard.finish(status.map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes())));
    response
}

/// Protects against cross-site request forgery. tonic takes any POST for gRPC, and a page on another site can send a
/// POST. Such a page cannot send one over HTTP/2 with gRPC's content type.
pub(in crate::api) async fn only_grpc(request: Request, next: Next) -> Response {
    let kind = request.headers().get(CONTENT_TYPE);
    if request.version() == Version::HTTP_2
        && kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
    {
        return next.run(request).await;
    }
    let message = "There is no page here. This is a Skillet router, which speaks gRPC, HTTP under /v1 (see /v1/openapi.json) and MCP at /mcp.";
    (StatusCode::UNSUPPORTED_MEDIA_TYPE, message).into_response()
}

/// Splits a request that has passed [`guard`] into its caller and its message.
pub(super) fn open<T>(request: tonic::Request<T>) -> Result<(Arc<Caller>, T), Status> {
    let caller = request.extensions().get::<Arc<Caller>>().cloned();
    Ok((caller.ok_or_else(|| Status::internal("the request passed no guard"))?, request.into_inner()))
}

/// As [`open`], for a message that can name a subject. The caller then acts for that end user.
pub(super) fn open_for_subject<T: HasSubject>(
    request: tonic::Request<T>,
) -> Result<(Arc<Caller>, T), Status> {
    let (caller, mut message) = open(request)?;
    Ok((caller.acting_for(message.subject_mut().take()).map_err(from_problem)?, message))
}

//! What every request passes before its method: who it is from, whether that role may ask, and its rate.
//! Which skills it may touch is for the catalogue to say.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{
        StatusCode, Version,
        header::{AUTHORIZATION, CONTENT_TYPE},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use metrics::{counter, histogram};
use skillet_proto::SessionId;
use skillet_telemetry::{SPANS, adopt, fail};
use tokio::time::Instant;
use tonic::{Code, Status};
use tracing::{Instrument, field::Empty, info_span};

use super::status::{from_problem, retry_after};
use crate::{
    Access,
    access::{Caller, Role, Sessions},
};

const AGENT: &[Role] = &[Role::Agent];
const PUBLISHER: &[Role] = &[Role::Publisher];
const EITHER: &[Role] = &[Role::Agent, Role::Publisher];
const OPERATOR: &[Role] = &[Role::Operator];

#[derive(Clone, Copy, PartialEq)]
enum Also {
    Nothing,
    /// It starts work. Reads are never limited, so a caller can always learn what became of a call.
    WithinRate,
    /// It cannot be narrowed to some skills.
    AllSkills,
}

const METHODS: [(&str, &[Role], Also); 35] = [
    ("skillet.v1.Skills/Invoke", AGENT, Also::WithinRate),
    ("skillet.v1.Skills/Route", EITHER, Also::WithinRate),
    ("skillet.v1.Skills/Describe", EITHER, Also::Nothing),
    ("skillet.v1.Skills/ReadResource", EITHER, Also::Nothing),
    ("skillet.v1.Skills/GetInvocation", AGENT, Also::Nothing),
    ("skillet.v1.Skills/ListInvocations", AGENT, Also::Nothing),
    ("skillet.v1.Skills/ReadOutput", AGENT, Also::Nothing),
    ("skillet.v1.Skills/Confirm", AGENT, Also::Nothing),
    ("skillet.v1.Skills/Cancel", AGENT, Also::Nothing),
    ("skillet.v1.Skills/Decline", AGENT, Also::Nothing),
    ("skillet.v1.Skills/GetRoute", EITHER, Also::Nothing),
    ("skillet.v1.Skills/LearnExample", AGENT, Also::WithinRate),
    ("skillet.v1.Skills/ListLearned", AGENT, Also::Nothing),
    ("skillet.v1.Skills/ForgetExample", AGENT, Also::Nothing),
    ("skillet.v1.Registry/ListSkills", EITHER, Also::Nothing),
    ("skillet.v1.Registry/Publish", PUBLISHER, Also::Nothing),
    ("skillet.v1.Registry/Release", PUBLISHER, Also::Nothing),
    ("skillet.v1.Registry/History", PUBLISHER, Also::Nothing),
    ("skillet.v1.Registry/Diff", PUBLISHER, Also::Nothing),
    ("skillet.v1.Registry/Stats", PUBLISHER, Also::Nothing),
    ("skillet.v1.Registry/GetPackage", PUBLISHER, Also::Nothing),
    ("skillet.v1.Registry/GetGoldenSet", PUBLISHER, Also::AllSkills),
    ("skillet.v1.Registry/SetGoldenSet", OPERATOR, Also::AllSkills),
    ("skillet.v1.Registry/Export", OPERATOR, Also::AllSkills),
    ("skillet.v1.Registry/Import", OPERATOR, Also::AllSkills),
    ("skillet.v1.Tickets/ListTickets", OPERATOR, Also::Nothing),
    ("skillet.v1.Tickets/GetTicket", OPERATOR, Also::Nothing),
    ("skillet.v1.Tickets/ResolveTicket", OPERATOR, Also::Nothing),
    ("skillet.v1.Fleet/ListPools", OPERATOR, Also::AllSkills),
    ("skillet.v1.Fleet/ListDeadLetters", OPERATOR, Also::AllSkills),
    ("skillet.v1.Fleet/DiscardDeadLetters", OPERATOR, Also::AllSkills),
    ("skillet.v1.Faults/InjectFault", OPERATOR, Also::AllSkills),
    ("skillet.v1.Faults/GetFault", OPERATOR, Also::AllSkills),
    ("skillet.v1.Faults/ListFaults", OPERATOR, Also::AllSkills),
    ("skillet.v1.Faults/EndFault", OPERATOR, Also::AllSkills),
];
/// So a method that is missing above is closed, and not open.
const UNLISTED: (&str, &[Role], Also) = ("_OTHER", OPERATOR, Also::AllSkills);

/// The two ways of telling who a request is from.
pub(super) struct Authenticator {
    pub access: Access,
    pub sessions: Sessions,
}

#[tonic::async_trait]
impl skillet_proto::Sessions for Authenticator {
    async fn open(&self, token: &str) -> Result<SessionId, Status> {
        self.sessions.open(token).await.map(SessionId).map_err(from_problem)
    }

    async fn close(&self, SessionId(id): &SessionId) -> Result<(), Status> {
        self.sessions.close(id).await.map_err(from_problem)
    }
}

pub(super) async fn guard(
    State(authenticator): State<Arc<Authenticator>>,
    mut request: Request,
    next: Next,
) -> Response {
    let (started, path) = (Instant::now(), request.uri().path().trim_start_matches('/'));
    if path.starts_with("grpc.health.") || path.starts_with("grpc.reflection.") {
        return next.run(request).await;
    }
    let (method, roles, also) = METHODS.into_iter().find(|(method, ..)| *method == path).unwrap_or(UNLISTED);
    let Authenticator { access, sessions } = &*authenticator;
    let session = request.extensions_mut().remove::<SessionId>().filter(|_| !access.is_open());
    let signed_in = match session {
        Some(SessionId(id)) => {
            Some(Box::pin(sessions.token(&id)).await.and_then(|token| access.holder(token)))
        }
        None => None,
    };
    let headers = request.headers();
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let span = info_span!(
        target: SPANS,
        "rpc",
        otel.name = method,
        otel.kind = "server",
        rpc.system.name = "grpc",
        rpc.method = method,
        rpc.status_code = Empty,
        skillet.caller = Empty,
    );
    let span = adopt(span, header);
    let caller = signed_in.unwrap_or_else(|| access.caller(header(AUTHORIZATION.as_str())));
    let admitted = caller.map_err(from_problem).and_then(|caller| {
        span.record("skillet.caller", &caller.name);
        admit(&caller, method, roles, also).map(|()| caller)
    });
    let response = match admitted {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.run(request).instrument(span.clone()).await
        }
        Err(status) => status.into_http(),
    };
    // A method that fails says so in its headers. The end of a stream is not waited for.
    let code =
        response.headers().get("grpc-status").map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes()));
    span.record("rpc.status_code", name(code));
    if matches!(
        code,
        Code::Unavailable | Code::DataLoss | Code::Internal | Code::Unknown | Code::Unimplemented
    ) {
        fail(&span, name(code));
    }
    counter!("skillet_rpc_requests_total", "method" => method, "status" => name(code)).increment(1);
    histogram!("skillet_rpc_duration_seconds", "method" => method).record(started.elapsed());
    response
}

/// tonic takes any POST for gRPC, and a page on another site can send one. It cannot send both of these.
pub(super) async fn only_grpc(request: Request, next: Next) -> Response {
    let kind = request.headers().get(CONTENT_TYPE);
    if request.version() == Version::HTTP_2
        && kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
    {
        return next.run(request).await;
    }
    (
        StatusCode::UNSUPPORTED_MEDIA_TYPE,
        "There is no page here. This is a Skillet router, which speaks gRPC.",
    )
        .into_response()
}

fn admit(caller: &Caller, method: &str, roles: &[Role], also: Also) -> Result<(), Status> {
    let what = format!("use {}", method.trim_start_matches("skillet.v1."));
    caller.need(roles, &what).map_err(from_problem)?;
    match also {
        Also::Nothing => Ok(()),
        Also::WithinRate => caller.spend().map_err(|(problem, wait)| retry_after(problem, wait)),
        Also::AllSkills => caller.need_all_skills(&what).map_err(from_problem),
    }
}

/// Splits a request that has passed the guard.
pub(super) fn open<T>(request: tonic::Request<T>) -> Result<(Arc<Caller>, T), Status> {
    let caller = request.extensions().get::<Arc<Caller>>().cloned();
    Ok((caller.ok_or_else(|| Status::internal("the request passed no guard"))?, request.into_inner()))
}

fn name(code: Code) -> &'static str {
    match code {
        Code::Ok => "OK",
        Code::Cancelled => "CANCELLED",
        Code::Unknown => "UNKNOWN",
        Code::InvalidArgument => "INVALID_ARGUMENT",
        Code::DeadlineExceeded => "DEADLINE_EXCEEDED",
        Code::NotFound => "NOT_FOUND",
        Code::AlreadyExists => "ALREADY_EXISTS",
        Code::PermissionDenied => "PERMISSION_DENIED",
        Code::ResourceExhausted => "RESOURCE_EXHAUSTED",
        Code::FailedPrecondition => "FAILED_PRECONDITION",
        Code::Aborted => "ABORTED",
        Code::OutOfRange => "OUT_OF_RANGE",
        Code::Unimplemented => "UNIMPLEMENTED",
        Code::Internal => "INTERNAL",
        Code::Unavailable => "UNAVAILABLE",
        Code::DataLoss => "DATA_LOSS",
        Code::Unauthenticated => "UNAUTHENTICATED",
    }
}

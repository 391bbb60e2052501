//! What every API does around a request: it authenticates the caller, asks `access` whether the caller may use the
//! operation, and records the request's span and metrics.

use std::{sync::Arc, time::Duration};

use axum::http::{HeaderMap, header::AUTHORIZATION};
use metrics::{counter, histogram};
use skillet_skill::Problem;
use skillet_telemetry::{SPANS, record_error, with_remote_parent};
use tokio::time::Instant;
use tonic::Code;
use tracing::{Span, field::Empty, info_span};

use crate::access::{Authenticator, Caller, Denial, Operation};

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// One request, from its arrival to its response.
pub(super) struct Guard {
    operation: Operation,
    started: Instant,
    pub span: Span,
}

/// A problem that is answered as an error.
pub(super) struct Refusal {
    pub problem: Problem,
    retry_after: Duration,
}

impl Guard {
    pub fn start(protocol: &'static str, operation: Operation, headers: &HeaderMap) -> Self {
        let span = info_span!(
            target: SPANS,
            "rpc",
            otel.name = operation.name(),
            otel.kind = "server",
            rpc.system.name = protocol,
            rpc.method = operation.name(),
            rpc.status_code = Empty,
            skillet.caller = Empty,
        );
        let span = with_remote_parent(span, |name: &str| headers.get(name)?.to_str().ok());
        Self { operation, started: Instant::now(), span }
    }

    pub async fn admit(
        &self,
        authenticator: &Authenticator,
        session: Option<&str>,
        headers: &HeaderMap,
    ) -> Result<Arc<Caller>, Refusal> {
        let caller = authenticator.authenticate(session, authorization(headers)).await?;
        self.span.record("skillet.caller", &caller.name);
        self.operation.admit(&caller)?;
        Ok(caller)
    }

    /// Every API reports its outcome as a gRPC code, so that one alert covers them all.
    pub fn finish(self, code: Code) {
        let (method, status) = (self.operation.name(), code_name(code));
        self.span.record("rpc.status_code", status);
        if matches!(
            code,
            Code::Unavailable | Code::DataLoss | Code::Internal | Code::Unknown | Code::Unimplemented
        ) {
            record_error(&self.span, status);
        }
        counter!("skillet_rpc_requests_total", "method" => method, "status" => status).increment(1);
        histogram!("skillet_rpc_duration_seconds", "method" => method).record(self.started.elapsed());
    }
}

impl Refusal {
    pub fn code(&self) -> Code {
        match self.problem.code.as_str() {
            "REQUEST_ID_CONFLICT" | "VERSION_CONFLICT" => Code::AlreadyExists,
            "OVERLOADED" | "RATE_LIMITED" => Code::ResourceExhausted,
            "UNAUTHENTICATED" => Code::Unauthenticated,
            "PERMISSION_DENIED" => Code::PermissionDenied,
            "UNAVAILABLE" => Code::Unavailable,
            "SKILL_NOT_FOUND"
            | "INVOCATION_NOT_FOUND"
            | "ROUTE_NOT_FOUND"
            | "EXAMPLE_NOT_FOUND"
            | "FAULT_NOT_FOUND"
            | "FILE_NOT_FOUND"
            | "KEY_NOT_FOUND"
            | "RESOURCE_NOT_FOUND"
            | "PATH_NOT_FOUND"
            | "TICKET_NOT_FOUND" => Code::NotFound,
            "NO_OUTPUT" | "LEARNING_OFF" | "TICKET_CLOSED" | "GATE_FAILED" | "RELEASE_REFUSED"
            | "IMPORT_REFUSED" | "FAULTS_OFF" | "KEY_IN_USE" | "QUOTA_EXCEEDED" => Code::FailedPrecondition,
            "DATA_UNREADABLE" => Code::DataLoss,
            _ => Code::InvalidArgument,
        }
    }

    /// How long to wait, if the same request may then succeed.
    pub fn retry_after(&self) -> Option<Duration> {
        matches!(self.code(), Code::ResourceExhausted | Code::Unavailable).then_some(self.retry_after)
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self { problem, retry_after: RETRY_AFTER }
    }
}

impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Forbidden(problem) => problem.into(),
            Denial::RateLimited { problem, retry_after } => Self { problem, retry_after },
        }
    }
}

pub(super) fn authorization(headers: &HeaderMap) -> Option<&str> {
    headers.get(AUTHORIZATION)?.to_str().ok()
}

fn code_name(code: Code) -> &'static str {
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

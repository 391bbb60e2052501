//! Problems as HTTP responses, in the form of RFC 9457.

use axum::{
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use skillet_http_api::ProblemDetails;
use skillet_skill::Problem;
use tonic::Code;

use crate::{
    api::{guard::Refusal, messages::wire},
    problems::count_refusal,
};

pub(super) const MEDIA_TYPE: &str = "application/problem+json";

pub(super) struct Error {
    status: StatusCode,
    refusal: Refusal,
}

impl Error {
    pub fn with_status(status: StatusCode, problem: Problem) -> Self {
        Self { status, refusal: problem.into() }
    }

    pub fn into_json(self) -> String {
        count_refusal(&self.refusal.problem);
        let details = ProblemDetails::new(self.status, wire::problem(self.refusal.problem));
        serde_json::to_string(&details).unwrap_or_default()
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal.code() {
            _ if refusal.problem.code == skillet_skill::Code::REQUEST_TOO_LARGE => {
                StatusCode::PAYLOAD_TOO_LARGE
            }
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::AlreadyExists | Code::FailedPrecondition => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Code::DataLoss => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        Self { status, refusal }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Refusal::from(problem).into()
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let (status, code, retry_after) = (self.status, self.refusal.code(), self.refusal.retry_after());
        let mut response = (status, [(CONTENT_TYPE, MEDIA_TYPE)], self.into_json()).into_response();
        // The guard reads the code for its metrics.
        response.extensions_mut().insert(code);
        let seconds = retry_after.map(|wait| (wait.as_secs_f64().ceil() as u64).max(1));
        response.headers_mut().extend(seconds.map(|seconds| (RETRY_AFTER, HeaderValue::from(seconds))));
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

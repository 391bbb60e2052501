//! Failures, inside a call and as the body of an error response.

use http::StatusCode;
use serde::Serialize;
use skillet_proto::v1;
use utoipa::ToSchema;

/// A failure that a model can act on.
#[derive(Serialize, ToSchema)]
pub struct Problem {
    /// A stable code, such as PARAM_MISSING. Skills may add codes of their own.
    code: String,
    /// What happened.
    message: String,
    /// What to do.
    fix: String,
    /// Whether to call again once the fix is applied: same_id, new_id or never.
    retry: String,
}

/// Why a request failed, as RFC 9457 describes.
#[derive(Serialize, ToSchema)]
pub struct ProblemDetails {
    /// Always about:blank. The code tells problems apart.
    r#type: &'static str,
    title: &'static str,
    status: u16,
    /// The same as the message.
    detail: String,
    #[serde(flatten)]
    problem: Problem,
}

impl ProblemDetails {
    pub fn new(status: StatusCode, problem: v1::Problem) -> Self {
        Self {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail: problem.message.clone(),
            problem: problem.into(),
        }
    }
}

impl From<v1::Problem> for Problem {
    fn from(problem: v1::Problem) -> Self {
        Self {
            retry: problem.retry().label(),
            code: problem.code,
            message: problem.message,
            fix: problem.fix,
        }
    }
}

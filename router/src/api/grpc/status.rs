//! Problems as gRPC errors.

use std::{collections::HashMap, time::Duration};

use skillet_proto::ERROR_DOMAIN;
use skillet_skill::{Problem, text::clip};
use tonic::{Code as Grpc, Status};
use tonic_types::{ErrorDetails, StatusExt};

use super::wire;
use crate::problems::count_refusal;

/// Errors travel in headers, and some clients accept no more than 8 KiB of headers.
const MAX_TEXT_BYTES: usize = 500;
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub(super) type Reply<T> = Result<tonic::Response<T>, Status>;

pub(super) fn from_problem(problem: impl Into<Problem>) -> Status {
    retry_after(problem.into(), RETRY_AFTER)
}

/// As [`from_problem`]. If the status invites a retry, it also says how long to `wait`.
pub(super) fn retry_after(problem: Problem, wait: Duration) -> Status {
    count_refusal(&problem);
    let code = match problem.code.as_str() {
        "REQUEST_ID_CONFLICT" | "VERSION_CONFLICT" => Grpc::AlreadyExists,
        "OVERLOADED" | "RATE_LIMITED" => Grpc::ResourceExhausted,
        "UNAUTHENTICATED" => Grpc::Unauthenticated,
        "PERMISSION_DENIED" => Grpc::PermissionDenied,
        "UNAVAILABLE" => Grpc::Unavailable,
        "SKILL_NOT_FOUND"
        | "INVOCATION_NOT_FOUND"
        | "ROUTE_NOT_FOUND"
        | "EXAMPLE_NOT_FOUND"
        | "FAULT_NOT_FOUND"
        | "KEY_NOT_FOUND"
        | "RESOURCE_NOT_FOUND"
        | "PATH_NOT_FOUND"
        | "TICKET_NOT_FOUND" => Grpc::NotFound,
        "NO_OUTPUT" | "LEARNING_OFF" | "TICKET_CLOSED" | "GATE_FAILED" | "RELEASE_REFUSED"
        | "IMPORT_REFUSED" | "FAULTS_OFF" | "KEY_IN_USE" => Grpc::FailedPrecondition,
        "DATA_UNREADABLE" => Grpc::DataLoss,
        _ => Grpc::InvalidArgument,
    };
    let fitted = |text: &str| {
        clip(text, text[..text.floor_char_boundary(MAX_TEXT_BYTES)].chars().count()).into_owned()
    };
    let problem = Problem { message: fitted(&problem.message), fix: fitted(&problem.fix), ..problem };
    let retry = wire::retry(problem.retry).label();
    let fields = [("message", problem.message.clone()), ("fix", problem.fix.clone()), ("retry", retry)];
    let metadata = HashMap::from(fields.map(|(key, value)| (key.to_owned(), value)));
    let mut details = ErrorDetails::with_error_info(problem.code.as_str(), ERROR_DOMAIN, metadata);
    if matches!(code, Grpc::ResourceExhausted | Grpc::Unavailable) {
        details.set_retry_info(Some(wait));
    }
    Status::with_error_details(code, problem.to_string(), details)
}

pub(super) fn reply<T>(result: Result<T, Problem>) -> Reply<T> {
    result.map(tonic::Response::new).map_err(from_problem)
}

//! Problems as gRPC errors.

use std::collections::HashMap;

use skillet_proto::ERROR_DOMAIN;
use skillet_skill::{Problem, text::clip};
use tonic::Status;
use tonic_types::{ErrorDetails, StatusExt};

use crate::{
    api::{guard::Refusal, messages::wire},
    problems::count_refusal,
};

/// Errors travel in headers, and some clients accept no more than 8 KiB of headers.
const MAX_TEXT_BYTES: usize = 500;

pub(super) type Reply<T> = Result<tonic::Response<T>, Status>;

pub(super) fn from_problem(problem: impl Into<Problem>) -> Status {
    from_refusal(Refusal::from(problem.into()))
}

pub(super) fn from_refusal(refusal: Refusal) -> Status {
    let (code, retry_after, problem) = (refusal.code(), refusal.retry_after(), refusal.problem);
    count_refusal(&problem);
    let fitted = |text: &str| {
        clip(text, text[..text.floor_char_boundary(MAX_TEXT_BYTES)].chars().count()).into_owned()
    };
    let problem = Problem { message: fitted(&problem.message), fix: fitted(&problem.fix), ..problem };
    let retry = wire::retry(problem.retry).label();
    let fields = [("message", problem.message.clone()), ("fix", problem.fix.clone()), ("retry", retry)];
    let metadata = HashMap::from(fields.map(|(key, value)| (key.to_owned(), value)));
    let mut details = ErrorDetails::with_error_info(problem.code.as_str(), ERROR_DOMAIN, metadata);
    if retry_after.is_some() {
        details.set_retry_info(retry_after);
    }
    Status::with_error_details(code, problem.to_string(), details)
}

pub(super) fn reply<T>(result: Result<T, Problem>) -> Reply<T> {
    result.map(tonic::Response::new).map_err(from_problem)
}

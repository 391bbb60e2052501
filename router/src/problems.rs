//! Problems that several of the router's services report.

use skillet_skill::{Code, Problem, Retry, limits};

/// A request that can be corrected and sent again under the same id.
pub(crate) fn invalid(message: impl AsRef<str>, fix: &str) -> Problem {
    Problem::new(Code::REQUEST_INVALID, message, fix, Retry::SameId)
}

/// One of the router's tasks panicked, or was dropped at shutdown.
pub(crate) fn interrupted(_: tokio::task::JoinError) -> Problem {
    Problem::new(
        Code::UNAVAILABLE,
        "The router was interrupted.",
        "Send the same request again.",
        Retry::SameId,
    )
}

/// Limits the length of an id or a name, so that a call's record fits in one message together with its result.
pub(crate) fn check_id(field: &str, id: &str) -> Result<(), Problem> {
    if id.len() <= limits::ID_BYTES {
        return Ok(());
    }
    let message = format!("`{field}` is {} bytes, over the limit of {}.", id.len(), limits::ID_BYTES);
    let fix = "Use a shorter one; for an id, a UUID or a hash will do.";
    Err(Problem::new(Code::REQUEST_TOO_LARGE, message, fix, Retry::NewId))
}

/// Counts a request that was answered with an error. Every API calls this once for each such request.
pub(crate) fn count_refusal(problem: &Problem) {
    metrics::counter!("skillet_refusals_total", "code" => problem.code.built_in_name()).increment(1);
}

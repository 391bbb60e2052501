//! Problems that several of the router's services report.

pub(crate) use skillet_registry::invalid;
use skillet_skill::{Code, Problem, Retry, limits};

/// One of the router's tasks panicked, or was dropped at shutdown.
pub(crate) fn interrupted(_: tokio::task::JoinError) -> Problem {
    let fix = "Send the same request again.";
    Problem::new(Code::UNAVAILABLE, "The router was interrupted.", fix, Retry::SameId)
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

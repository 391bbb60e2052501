//! How long a caller will wait.

use std::time::Duration;

use skillet_skill::{Code, Problem, Retry};
use tokio::time::Instant;
use tonic::Request;

const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// When to stop waiting for a result.
pub(super) fn answer_by<T>(
    request: &Request<T>,
    wait: Option<prost_types::Duration>,
    default: Duration,
) -> Result<Instant, Problem> {
    let until = Instant::now() + duration("wait", wait)?.unwrap_or(default).min(LONGEST_WAIT);
    Ok(last_moment(request).map_or(until, |last| last.min(until)))
}

/// A little before the RPC's own deadline, at which tonic would answer CANCELLED and the caller
/// would not learn that the call was accepted.
pub(super) fn last_moment<T>(request: &Request<T>) -> Option<Instant> {
    let timeout = grpc_timeout(request.metadata().get("grpc-timeout")?.to_str().ok()?)?.min(LONGEST_WAIT);
    Some(Instant::now() + timeout - (timeout / 5).min(Duration::from_secs(1)))
}

pub(super) fn duration(
    field: &str,
    value: Option<prost_types::Duration>,
) -> Result<Option<Duration>, Problem> {
    value.map(Duration::try_from).transpose().map_err(|_| {
        let fix = "Leave it out, or use a positive time.";
        Problem::new(Code::REQUEST_INVALID, format!("`{field}` is negative."), fix, Retry::SameId)
    })
}

fn grpc_timeout(header: &str) -> Option<Duration> {
    let (amount, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let nanoseconds = match unit {
        "H" => 3_600_000_000_000,
        "M" => 60_000_000_000,
        "S" => 1_000_000_000,
        "m" => 1_000_000,
        "u" => 1_000,
        "n" => 1,
        _ => return None,
    };
    Duration::from_nanos(nanoseconds).checked_mul(amount.parse().ok()?)
}

//! Reads times, durations and deadlines from requests.

use std::time::Duration;

use jiff::Timestamp;
use prost_types::{Duration as WireDuration, Timestamp as WireTimestamp};
use skillet_skill::Problem;
use tokio::time::Instant;
use tonic::{Request, Status};

use super::status::from_problem;
use crate::{calls::Wait, problems::invalid};

/// A longer timeout could overflow the clock.
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// Combines a request's `wait` field with the RPC's own deadline.
pub(super) fn wait<T>(request: &Request<T>, field: Option<WireDuration>) -> Result<Wait, Status> {
    Ok(Wait { duration: duration("wait", field).map_err(from_problem)?, reply_by: last_moment(request) })
}

/// A moment shortly before the RPC's own deadline. At the deadline, tonic would answer CANCELLED, and the caller
/// would not learn that the call was accepted.
pub(super) fn last_moment<T>(request: &Request<T>) -> Option<Instant> {
    let timeout = grpc_timeout(request.metadata().get("grpc-timeout")?.to_str().ok()?)?.min(MAX_TIMEOUT);
    Some(Instant::now() + timeout - (timeout / 5).min(Duration::from_secs(1)))
}

pub(super) fn duration(field: &str, value: Option<WireDuration>) -> Result<Option<Duration>, Problem> {
    let negative = |_| invalid(format!("`{field}` is negative."), "Leave it out, or use a positive time.");
    value.map(Duration::try_from).transpose().map_err(negative)
}

pub(super) fn moment(field: &str, at: Option<WireTimestamp>) -> Result<Option<Timestamp>, Status> {
    let out_of_range =
        |_| invalid(format!("`{field}` is out of range."), "Give a time between the years 1 and 9999.");
    at.map(|at| Timestamp::new(at.seconds, at.nanos).map_err(out_of_range)).transpose().map_err(from_problem)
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

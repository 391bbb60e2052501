//! Reads an RPC's own deadline.

use std::time::Duration;

use tokio::time::Instant;
use tonic::Request;

/// A longer timeout could overflow the clock.
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// A moment shortly before the RPC's own deadline. At the deadline, tonic would answer CANCELLED, and the caller
/// would not learn that the call was accepted.
pub(super) fn last_moment<T>(request: &Request<T>) -> Option<Instant> {
    let timeout = grpc_timeout(request.metadata().get("grpc-timeout")?.to_str().ok()?)?.min(MAX_TIMEOUT);
    Some(Instant::now() + timeout - (timeout / 5).min(Duration::from_secs(1)))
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

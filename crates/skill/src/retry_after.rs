//! The `Retry-After` header of RFC 9110.

use std::time::Duration;

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};

/// How long a server asks its client to wait. `header` gives a header of the response by its name in lower case.
pub fn retry_after<'a>(header: impl Fn(&str) -> Option<&'a str>) -> Option<Duration> {
    let date = |name| DateTimeParser::new().parse_timestamp(header(name)?).ok();
    header("retry-after")?.trim().parse().map(Duration::from_secs).ok().or_else(|| {
        // A date is on the server's clock, which may differ from this machine's.
        date("retry-after")?.duration_since(date("date").unwrap_or_else(Timestamp::now)).try_into().ok()
    })
}

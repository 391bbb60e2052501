//! Value parsers that the flags of several commands share.

use std::net::{SocketAddr, ToSocketAddrs};

use itertools::Itertools;
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use skillet_proto::v1::FaultType;
use skillet_skill::Name;
pub use skillet_skill::text::duration;

pub fn name(text: &str) -> Result<Name, &'static str> {
    text.parse().map_err(|_| Name::RULE)
}

pub fn fault_type(text: &str) -> Result<FaultType, String> {
    let all = || (1..).map_while(|number: i32| FaultType::try_from(number).ok());
    let name = |kind: FaultType| kind.as_str_name().trim_start_matches("FAULT_TYPE_").to_lowercase();
    all().find(|kind| name(*kind) == text).ok_or_else(|| format!("use one of {}", all().map(name).join(", ")))
}

pub fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| *share > 0.0 && *share <= 1.0)
        .ok_or("write a number above 0 and up to 1")
}

/// Of a host's several addresses this takes the lowest, so IPv4 comes before IPv6.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let lowest = text.to_socket_addrs().ok().and_then(Iterator::min);
    lowest.ok_or("write a host and a port, such as 127.0.0.1:PORT")
}

/// Adds `http://` if there is no scheme.
pub fn grpc_url(text: &str) -> Option<String> {
    let url = if text.contains("://") { text.trim().into() } else { format!("http://{}", text.trim()) };
    let uri = url.parse::<tonic::transport::Uri>().ok()?;
    (matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some()).then_some(url)
}

/// A date or time with no offset is in UTC, like every time that Skillet prints.
pub fn point_in_time(text: &str) -> Result<Timestamp, &'static str> {
    // A bare number is not read as seconds ago, because it could also be a date.
    let ago =
        || Timestamp::now().checked_sub(duration(text).ok().filter(|_| text.parse::<f64>().is_err())?).ok();
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let point = text.parse().ok().or_else(in_utc).or_else(ago);
    point.ok_or("write how long ago, such as 2h; or 2026-03-01; or 2026-03-01T09:00+08:00")
}

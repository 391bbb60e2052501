//! Value parsers that the flags of several commands share.

use std::net::{SocketAddr, ToSocketAddrs};

use skillet_skill::Name;
pub use skillet_skill::text::duration;

pub fn name(text: &str) -> Result<Name, &'static str> {
    text.parse().map_err(|_| Name::RULE)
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

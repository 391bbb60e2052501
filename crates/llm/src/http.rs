//! HTTP conventions that hold for any server of models.

use std::{net::IpAddr, time::Duration};

use reqwest::{Client, ClientBuilder, Url, header::HeaderMap};

/// Returns a client builder that uses no proxy for a loopback URL. A proxy cannot reach this machine's loopback, and
/// must not see what is sent there.
pub fn client_for(url: &Url) -> ClientBuilder {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    if is_loopback { Client::builder().no_proxy() } else { Client::builder() }
}

/// The wait that a response asks for, by RFC 9110's `Retry-After` or OpenAI's finer `retry-after-ms`.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let millis = text("retry-after-ms").and_then(|millis| millis.trim().parse::<f64>().ok());
    let fine = millis.and_then(|millis| Duration::try_from_secs_f64(millis / 1000.0).ok());
    fine.or_else(|| skillet_skill::retry_after(text)).filter(|wait| !wait.is_zero())
}

//! Classifies what a request may have changed, as far as its response shows.

use http::{HeaderMap, Method, StatusCode};

use crate::{Error, denial::Denial};

/// Some servers let these headers turn a GET into a write.
const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    None,
    /// The server may have acted, and the skill can tell from the response whether it did.
    Possible,
    /// The server may have acted, and not even the skill can know.
    Unknown,
}

impl Effect {
    pub fn of(is_write: bool, result: Result<StatusCode, &Error>) -> Self {
        match result {
            // This limit is reached while the response is being read.
            Err(Error::Denied(Denial::ByteLimit(_))) => Self::Unknown,
            // These errors arise before anything is sent.
            Err(
                Error::Configuration
                | Error::ConnectionRefused
                | Error::ConnectionTimeout
                | Error::HostNotFound
                | Error::Denied(_)
                | Error::Tls,
            ) => Self::None,
            // With 502 or 504, a gateway reports that it got no response from the server behind it.
            Err(_) | Ok(StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT) => Self::Unknown,
            // Servers answer 409 when a request with the same idempotency key is finished or in progress.
            Ok(StatusCode::CONFLICT) if is_write => Self::Unknown,
            Ok(status) if status.is_client_error() => Self::None,
            Ok(_) if is_write => Self::Possible,
            // Some servers act on a GET, and this one may have failed half-way.
            Ok(status) if status.is_server_error() && status != StatusCode::SERVICE_UNAVAILABLE => {
                Self::Possible
            }
            Ok(_) => Self::None,
        }
    }
}

/// Returns the method that a server may act on, or `None` if the request is certain to be a read.
pub(crate) fn write_method<'a>(method: &'a Method, headers: &'a HeaderMap) -> Option<&'a str> {
    let overridden = METHOD_OVERRIDES.iter().find_map(|name| headers.get(*name));
    overridden
        .map(|value| value.to_str().unwrap_or_default())
        .or((!is_read(method)).then_some(method.as_str()))
}

pub(crate) fn is_read(method: &Method) -> bool {
    matches!(*method, Method::GET | Method::HEAD)
}

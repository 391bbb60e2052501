//! What became of a request, as far as its answer shows. It decides whether failed irreversible work is in doubt.

use http::{HeaderMap, Method, StatusCode};
use wasmtime_wasi_http::Error;

/// Some servers let these turn a GET into a write.
const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    None,
    /// The server may have acted, and the guest can tell from the answer whether it did.
    Possible,
    /// The server may have acted, and not even the guest can know.
    Unknown,
}

impl Effect {
    pub fn of(is_write: bool, answer: Result<StatusCode, &Error>) -> Self {
        match answer {
            // These arise before anything is sent.
            Err(
                Error::ConfigurationError
                | Error::ConnectionRefused
                | Error::ConnectionTimeout
                | Error::DestinationNotFound
                | Error::HttpRequestDenied
                | Error::TlsProtocolError,
            ) => Self::None,
            // A gateway says that it got no answer itself.
            Err(_) | Ok(StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT) => Self::Unknown,
            // Servers say this of a request whose twin is done or under way.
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

/// The method that a server may take the request for, unless that is sure to be a read.
pub(super) fn written_method<'a>(method: &'a Method, headers: &'a HeaderMap) -> Option<&'a str> {
    let overridden = METHOD_OVERRIDES.iter().find_map(|name| headers.get(*name));
    overridden
        .map(|value| value.to_str().unwrap_or_default())
        .or((!is_read(method)).then_some(method.as_str()))
}

pub(super) fn is_read(method: &Method) -> bool {
    matches!(*method, Method::GET | Method::HEAD)
}

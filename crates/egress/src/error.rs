//! The reasons why a request gets no response.

use std::error::Error as _;

use bytes::Bytes;
use skillet_skill::{Failure, Redactor};
use tokio::time::error::Elapsed;
use tower::BoxError;

use crate::{denial::Denial, dns::AddressNotGranted};

/// How one request ended.
pub(crate) type Reply<T = Bytes> = Result<http::Response<T>, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("HTTP request denied")]
    Denied(Denial),
    #[error("invalid HTTP request URI")]
    InvalidUrl,
    #[error("invalid HTTP request method")]
    InvalidMethod,
    /// Reading the request's own body failed with this error.
    #[error("{0}")]
    RequestBody(BoxError),
    /// The HTTP client cannot be built, perhaps for lack of root certificates. The log has the cause.
    #[error("configuration error")]
    Configuration,
    #[error("destination not found")]
    HostNotFound,
    #[error("connection refused")]
    ConnectionRefused,
    #[error("connection timeout")]
    ConnectionTimeout,
    #[error("TLS protocol error")]
    Tls,
    #[error("connection terminated")]
    ConnectionTerminated,
    #[error("incomplete HTTP response")]
    ResponseIncomplete,
    #[error("HTTP response timeout")]
    ResponseTimeout,
    #[error("internal error: {0}")]
    Internal(String),
}

impl Error {
    /// The failure of a step whose request was refused here. [`crate::UpstreamFailure`] explains every other error.
    pub fn to_failure(&self, redactor: &Redactor) -> Failure {
        match self {
            Self::Denied(denial) => Failure::permanent(denial.to_problem(redactor)),
            invalid => Failure::of_template(invalid),
        }
    }

    pub(crate) fn is_timeout(&self) -> bool {
        matches!(self, Self::ConnectionTimeout | Self::ResponseTimeout)
    }

    /// Whether the network or the server caused the error, rather than the request or the policy.
    pub(crate) fn is_upstream(&self) -> bool {
        !matches!(self, Self::Denied(_) | Self::InvalidUrl | Self::InvalidMethod | Self::RequestBody(_))
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let causes = || std::iter::successors(error.source(), |&cause| cause.source());
        if let Some(AddressNotGranted(name, address)) = causes().find_map(|cause| cause.downcast_ref()) {
            return Self::Denied(Denial::Address(name.clone(), *address));
        }
        let mentions = |words: &str| causes().any(|cause| cause.to_string().contains(words));
        match error.is_connect() {
            true if causes().any(|cause| cause.is::<Elapsed>()) => Self::ConnectionTimeout,
            // reqwest has no public types for DNS, TCP and tunnel errors.
            true if mentions("dns error") => Self::HostNotFound,
            true if mentions("tcp connect error") || mentions("tunnel error") => Self::ConnectionRefused,
            true => Self::Tls,
            false => Self::ConnectionTerminated,
        }
    }
}

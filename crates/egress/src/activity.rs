//! The record of a run's requests, which explains a failed run and decides whether its outcome is in doubt.

use std::time::Duration;

use http::{Response, StatusCode};
use skillet_skill::{Code, Failure, Origin, retry_after};

use crate::{Error, denial::Denial, error::Reply};

#[derive(Default)]
pub struct Activity {
    /// The origin of each request that is still waiting for its response.
    pub in_flight: Vec<Origin>,
    /// Why the latest request failed, if the network or the server was the cause.
    pub upstream_failure: Option<UpstreamFailure>,
    /// Whether a response showed that its request may have changed something.
    pub may_have_written: bool,
    /// Whether a request of any method ended without showing if the server acted on it.
    has_unknown_outcome: bool,
}

/// A network error, or a response whose status invites a retry.
pub struct UpstreamFailure {
    /// A clause such as "https://shop.example answered 503 Service Unavailable".
    pub description: String,
    pub timed_out: bool,
    pub retry_after: Option<Duration>,
}

/// What a request may have changed, as far as its response shows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    None,
    /// The server may have acted, and the skill can tell from the response whether it did.
    Possible,
    /// The server may have acted, and not even the skill can know.
    Unknown,
}

impl Activity {
    /// Whether a run that failed may still have taken effect.
    ///
    /// After a write, only a deliberate failure, one that the skill's author foresaw, means that nothing happened.
    pub fn is_in_doubt(&self, failure_is_deliberate: bool) -> bool {
        self.has_unknown_outcome
            || !self.in_flight.is_empty()
            || (self.may_have_written && !failure_is_deliberate)
    }

    pub(crate) fn finish_request<T>(&mut self, origin: &Origin, effect: Effect, result: &Reply<T>) {
        if let Some(index) = self.in_flight.iter().position(|other| other == origin) {
            self.in_flight.remove(index);
        }
        self.has_unknown_outcome |= effect == Effect::Unknown;
        self.may_have_written |= effect == Effect::Possible;
        self.upstream_failure = UpstreamFailure::caused(result).then(|| match result {
            Ok(response) => UpstreamFailure {
                description: format!("{origin} answered {}", response.status()),
                timed_out: false,
                retry_after: retry_after(|name| response.headers().get(name)?.to_str().ok()),
            },
            Err(error) => UpstreamFailure {
                description: format!("its request to {origin} failed ({error})"),
                timed_out: error.is_timeout(),
                retry_after: None,
            },
        });
    }
}

impl UpstreamFailure {
    /// Whether the network or the server made this request fail.
    pub fn caused<T>(result: &Reply<T>) -> bool {
        match result.as_ref().map(Response::status) {
            Ok(StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS) => true,
            Ok(status) => status.is_server_error(),
            Err(error) => error.is_upstream(),
        }
    }

    pub fn code(&self) -> Code {
        if self.timed_out { Code::NETWORK_TIMEOUT } else { Code::SKILL_UNAVAILABLE }
    }

    /// The transient failure of a step whose request this was. `outcome` starts the message.
    pub fn to_failure(&self, outcome: &str) -> Failure {
        let failure = Failure::transient(self.code(), format!("{outcome}: {}.", self.description));
        Failure { network_timeout: self.timed_out, ..failure }.not_before(self.retry_after)
    }
}

impl Effect {
    pub fn of<T>(is_write: bool, result: &Reply<T>) -> Self {
        match result.as_ref().map(Response::status) {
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

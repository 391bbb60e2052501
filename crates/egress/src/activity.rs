//! The record of a run's requests, which explains a failed run and decides whether its outcome is in doubt.

use std::time::Duration;

use bytes::Bytes;
use http::{Response, StatusCode};
use skillet_skill::{Code, Origin, retry_after};

use crate::{Error, effect::Effect};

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

impl Activity {
    /// Whether a run that failed may still have taken effect.
    ///
    /// After a write, only a deliberate failure, one that the skill's author foresaw, means that nothing happened.
    pub fn is_in_doubt(&self, failure_is_deliberate: bool) -> bool {
        self.has_unknown_outcome
            || !self.in_flight.is_empty()
            || (self.may_have_written && !failure_is_deliberate)
    }

    pub(crate) fn finish_request(
        &mut self,
        origin: &Origin,
        effect: Effect,
        result: &Result<Response<Bytes>, Error>,
    ) {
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
    pub fn caused(result: &Result<Response<Bytes>, Error>) -> bool {
        match result.as_ref().map(Response::status) {
            Ok(StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS) => true,
            Ok(status) => status.is_server_error(),
            Err(error) => error.is_upstream(),
        }
    }

    pub fn code(&self) -> Code {
        if self.timed_out { Code::NETWORK_TIMEOUT } else { Code::SKILL_UNAVAILABLE }
    }
}

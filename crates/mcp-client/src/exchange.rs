//! One request, as its caller and its transport both see it.
//!
//! The SDK does not say whether a failed request was sent, and that decides whether work is in doubt. An exchange
//! travels through the SDK in the request's extensions, and the transport records in it what happened.

use parking_lot::Mutex;
use skillet_egress::Terms;
use skillet_skill::Failure;
use tokio_util::sync::CancellationToken;

pub(crate) struct Exchange {
    /// Whether the request is a `tools/call`. The others are listings.
    pub is_a_call: bool,
    /// Set for a call with effects.
    pub idempotency_key: Option<String>,
    /// Cancelled once nobody waits for a reply.
    pub abandoned: CancellationToken,
    state: Mutex<State>,
}

struct State {
    /// `None` once the caller has finished, so that a late transport keeps no lease or span alive.
    terms: Option<Terms>,
    was_sent: bool,
    outcome: Option<Outcome>,
}

pub(crate) enum Outcome {
    /// The whole JSON-RPC response.
    Response(String),
    Refusal(Unanswered),
    Silence {
        was_sent: bool,
    },
}

/// Why a request has no reply.
pub(crate) enum Unanswered {
    /// The session was already over, and the server did nothing. The request may be made again on a new session.
    Stale(Failure),
    Failed(Failure),
}

impl Exchange {
    pub fn new(is_a_call: bool, idempotency_key: Option<String>, terms: Terms) -> Self {
        let state = State { terms: Some(terms), was_sent: false, outcome: None };
        Self { is_a_call, idempotency_key, abandoned: CancellationToken::new(), state: state.into() }
    }

    pub fn terms(&self) -> Option<Terms> {
        self.state.lock().terms.clone()
    }

    /// Must be called just before the request leaves. After `false` it must not leave, since its caller has been told
    /// that it did not.
    pub fn begin_sending(&self) -> bool {
        let mut state = self.state.lock();
        state.was_sent = state.terms.is_some();
        state.was_sent
    }

    /// Records that the server cannot have received the request.
    pub fn undo_sending(&self) {
        self.state.lock().was_sent = false;
    }

    pub fn answer(&self, response: String) {
        self.state.lock().outcome.get_or_insert(Outcome::Response(response));
    }

    pub fn fail(&self, why: Unanswered) {
        self.state.lock().outcome.get_or_insert(Outcome::Refusal(why));
        self.abandoned.cancel();
    }

    pub fn finish(&self) -> Outcome {
        let mut state = self.state.lock();
        state.terms = None;
        if state.outcome.is_none() {
            self.abandoned.cancel();
        }
        state.outcome.take().unwrap_or(Outcome::Silence { was_sent: state.was_sent })
    }
}

impl Unanswered {
    pub fn into_failure(self) -> Failure {
        let (Self::Stale(failure) | Self::Failed(failure)) = self;
        failure
    }
}

impl From<Failure> for Unanswered {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

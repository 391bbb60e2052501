//! Sends requests on an open connection, and decides what it means when one gets no reply.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use rmcp::{
    Peer, RoleClient,
    model::{ClientRequest, GetExtensions},
};
use skillet_egress::Terms;
use tokio::time::{Instant, sleep_until};

use crate::{
    exchange::{Exchange, Outcome, Unanswered},
    inbox::Inbox,
};

/// Requests run side by side on one connection.
pub(crate) struct Connection {
    peer: Peer<RoleClient>,
    pub inbox: Arc<Inbox>,
    /// Set once a request has gone unanswered. The requests that are still running may finish, but no call may start.
    retired: AtomicBool,
}

/// When a step must give up.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    pub at: Instant,
    /// The whole time that the step had, for messages.
    pub limit: Duration,
}

impl Connection {
    pub fn new(peer: Peer<RoleClient>, inbox: Arc<Inbox>) -> Self {
        Self { peer, inbox, retired: false.into() }
    }

    pub fn is_usable(&self) -> bool {
        !self.retired.load(Relaxed) && !self.inbox.broken.initialized()
    }

    /// Sends a request at most once, and returns its whole JSON-RPC response.
    pub async fn request(
        &self,
        mut request: ClientRequest,
        idempotency_key: Option<String>,
        terms: Terms,
        deadline: Deadline,
    ) -> Result<String, Unanswered> {
        let is_a_call = matches!(request, ClientRequest::CallToolRequest(_));
        let terms = Terms { time: deadline.at.saturating_duration_since(Instant::now()), ..terms };
        let exchange = Arc::new(Exchange::new(is_a_call, idempotency_key, terms));
        request.extensions_mut().insert(exchange.clone());
        // A call that is cancelled drops this future, and the server must not go on with its work.
        let running = scopeguard::guard(&exchange, |exchange| {
            self.retired.fetch_or(matches!(exchange.finish(), Outcome::Silence { was_sent: true }), Relaxed);
        });
        let timed_out = tokio::select! {
            biased;
            _ = self.inbox.broken.wait() => false,
            () = sleep_until(deadline.at) => true,
            // Unlike the SDK's `call_tool`, this never makes a second request.
            _ = self.peer.send_request(request) => false,
            () = exchange.abandoned.cancelled() => false,
        };
        let unanswered = match scopeguard::ScopeGuard::into_inner(running).finish() {
            Outcome::Response(response) => return Ok(response),
            Outcome::Refusal(Unanswered::Failed(failure)) if !failure.network_timeout => {
                // A server that fails may be restarting. One that only asks for a pause is not.
                self.inbox.tools_may_have_changed.fetch_or(failure.retry_after_seconds.is_none(), Relaxed);
                let in_doubt = failure.in_doubt && is_a_call;
                return Err(failure.doubted(in_doubt).into());
            }
            Outcome::Refusal(unanswered) => unanswered,
            Outcome::Silence { was_sent } if timed_out => {
                self.inbox.server.timed_out("did not answer", deadline.limit).doubted(was_sent).into()
            }
            Outcome::Silence { was_sent } => {
                let lost = || self.inbox.server.unavailable("closed the connection before it had answered");
                let failure = self.inbox.broken.get().cloned().unwrap_or_else(lost);
                if was_sent && is_a_call { failure.doubted(true).into() } else { Unanswered::Stale(failure) }
            }
        };
        self.retired.store(true, Relaxed);
        match unanswered {
            Unanswered::Failed(failure) if !is_a_call => Err(failure.doubted(false).into()),
            unanswered => Err(unanswered),
        }
    }
}

impl Deadline {
    pub fn after(limit: Duration) -> Self {
        Self { at: Instant::now() + limit, limit }
    }
}

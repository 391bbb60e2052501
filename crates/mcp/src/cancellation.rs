//! What becomes of a call when the client cancels the request that made it.

use axum::http::request::Parts;
use rmcp::{RoleServer, model::ProtocolVersion, service::RequestContext};
use skillet_proto::v1::{InvokeRequest, State};
use skillet_skill::Problem;

use crate::{backend::Requester, server::Server};

impl Server {
    /// Handles a request whose cancellation token has fired. The client never sees its response.
    pub(crate) async fn abandon(
        &self,
        requester: &Requester,
        request: InvokeRequest,
        context: &RequestContext<RoleServer>,
    ) -> Result<(), Problem> {
        // The first `Invoke` may still be in flight, or its id may belong to a different request. Sending it again
        // rules out both, so the call that is cancelled is this request's own.
        let wait = std::time::Duration::ZERO.try_into().ok();
        let call = self.backend.invoke(requester, InvokeRequest { wait, ..request }).await?;
        let stoppable = match call.state() {
            State::Queued | State::NeedsConfirmation => true,
            // Stopping irreversible work undoes nothing, and would put its outcome in doubt.
            State::Running => {
                let skill = format!("{}@{}", call.skill, call.version);
                self.backend.describe(requester, &skill).await?.effects != "irreversible"
            }
            _ => false,
        };
        if stoppable && self.was_cancelled_by_the_client(context) {
            self.backend.cancel(requester, &call.request_id).await?;
        }
        Ok(())
    }

    /// A request's cancellation token also fires when this server or the session ends, and then the call must continue.
    fn was_cancelled_by_the_client(&self, context: &RequestContext<RoleServer>) -> bool {
        // From this version on, a client cancels an HTTP request by closing it.
        let cancels_by_closing = context.extensions.get::<Parts>().is_some()
            && context
                .protocol_version()
                .is_some_and(|it| it.as_str() >= ProtocolVersion::V_2026_07_28.as_str());
        !self.stop.is_cancelled() && (cancels_by_closing || !context.peer.is_transport_closed())
    }
}

//! Opens a connection, in whichever revision of the protocol the server knows.
//!
//! `initialize` is tried first. Nearly every server answers it, whereas some older ones crash on `server/discover`, or
//! ignore it. A server that refuses it gets a second connection, which starts as the revision of 2026-07-28 does.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use rmcp::{
    ClientLifecycleMode, RoleClient,
    model::{
        ClientCapabilities, ClientConfig, ClientRequest, Implementation, ProtocolVersion, SubscriptionFilter,
        SubscriptionsListenRequest, SubscriptionsListenRequestParams,
    },
    serve_client_with_lifecycle,
    service::{ClientInitializeError, PeerRequestOptions, RunningService},
};
use skillet_egress::Connector;
use skillet_skill::{Code, Failure};

use crate::{
    inbox::Inbox,
    server::{Address, Server},
    transport::{HttpClient, Process},
};

pub(crate) type Service = RunningService<RoleClient, ClientConfig>;

pub(crate) struct Handshake {
    pub server: Arc<Server>,
    pub connector: Connector,
    /// Whether to ask for notifications, which are of no use to a session that makes one call.
    pub listens: bool,
    /// The stdio server that was started last. Its owner must stop it, however the handshake ends.
    pub process: Option<Process>,
}

impl Handshake {
    pub async fn run(&mut self) -> Result<(Service, Arc<Inbox>), Failure> {
        let discovers = self.server.lacks_initialize.load(Relaxed);
        let refusal = match self.attempt(discovers).await {
            Err(failure) if failure.problem.code == Code::UPSTREAM_REJECTED => failure,
            ended => return ended,
        };
        if let Some(process) = self.process.take() {
            process.stop(false).await;
        }
        match self.attempt(!discovers).await {
            Err(failure) if failure.problem.code == Code::UPSTREAM_REJECTED => Err(refusal),
            ended => ended.inspect(|_| self.server.lacks_initialize.store(!discovers, Relaxed)),
        }
    }

    async fn attempt(&mut self, discovers: bool) -> Result<(Service, Arc<Inbox>), Failure> {
        let inbox = Arc::new(Inbox::new(self.server.clone()));
        // With no capabilities, the server is told not to ask for sampling, elicitation or roots.
        let name = Implementation::new("skillet", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(ClientCapabilities::default(), name)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let lifecycle = match discovers {
            true => ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] },
            false => ClientLifecycleMode::Initialize,
        };
        let served = match &self.server.address {
            Address::Stdio(program) => {
                let (process, pipes) = Process::start(program, inbox.clone())
                    .map_err(|error| self.server.unavailable(&format!("could not be started: {error}")))?;
                self.process = Some(process);
                serve_client_with_lifecycle(client, pipes, lifecycle).await
            }
            Address::Http(endpoint) => {
                let http = HttpClient {
                    connector: self.connector.clone(),
                    endpoint: endpoint.clone().into(),
                    inbox: inbox.clone(),
                    listens: self.listens,
                };
                serve_client_with_lifecycle(client, http.into_transport(), lifecycle).await
            }
        };
        let service =
            served.map_err(|error| inbox.broken.get().cloned().unwrap_or_else(|| self.explain(error)))?;
        if self.listens {
            subscribe(&service).await;
        }
        Ok((service, inbox))
    }

    fn explain(&self, error: ClientInitializeError) -> Failure {
        match error {
            ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::TransportError { .. } => {
                self.server.unavailable("closed the connection during the handshake")
            }
            other => self.server.misbehaved(&format!(
                "failed the handshake ({})",
                self.server.redactor.quote(&other.to_string())
            )),
        }
    }
}

/// Since 2026-07-28, a server announces a change of its tools only to a client that has asked.
async fn subscribe(service: &Service) {
    let has_to_ask = service.peer_info().is_some_and(|info| {
        let announces =
            info.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true));
        announces && !info.protocol_version.has_initialize()
    });
    if has_to_ask {
        let mut filter = SubscriptionFilter::default();
        filter.tools_list_changed = Some(true);
        let request = SubscriptionsListenRequest::new(SubscriptionsListenRequestParams::new(filter));
        let request = ClientRequest::SubscriptionsListenRequest(request);
        // The request stays open without its handle, and the inbox sees its notifications.
        let _ = service.send_cancellable_request(request, PeerRequestOptions::no_options()).await;
    }
}

//! The client's connection and credentials. Other files add its operations.

use std::{
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use http::{HeaderValue, Request, Response, header::AUTHORIZATION};
use skillet_proto::{
    HasSubject, SessionId,
    v1::{
        faults_client::FaultsClient, files_client::FilesClient, fleet_client::FleetClient,
        once_keys_client::OnceKeysClient, registry_client::RegistryClient, settings_client::SettingsClient,
        skills_client::SkillsClient, tickets_client::TicketsClient,
    },
};
use skillet_skill::Problem;
use tonic::{
    Status,
    body::Body,
    service::Routes,
    transport::{self, Channel},
};
use tower::{Service, ServiceExt, util::BoxCloneSyncService};

use crate::{options::ConnectOptions, status};

/// How long a request is retried by default: long enough for a router to restart or for NATS to elect a leader.
const RETRY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RESPONSE_BYTES: usize = 128 << 20;

/// A connection to a router, with one caller's credentials. Clones are cheap and share the connection.
#[derive(Clone)]
pub struct Client {
    /// The router's address, for error messages.
    url: Arc<str>,
    transport: Transport,
    authorization: Option<HeaderValue>,
    session: Option<SessionId>,
    traceparent: Option<HeaderValue>,
    subject: Option<Arc<str>>,
    pub(crate) retry_timeout: Duration,
}

/// A channel over the network, or services in this process.
type Transport = BoxCloneSyncService<Request<Body>, Response<Body>, transport::Error>;

impl Client {
    /// Connects now, so that a wrong address or a router that is down fails at once.
    pub async fn connect(options: &ConnectOptions) -> Result<Self, Problem> {
        let url = options.url();
        let channel =
            options.endpoint()?.connect().await.map_err(|error| status::unreachable(&url, error))?;
        Ok(Self::over(&url, channel).with_token(options.token.as_deref().unwrap_or_default()))
    }

    /// Connects at the first request.
    pub fn lazy(options: &ConnectOptions) -> Result<Self, Problem> {
        let channel = options.endpoint()?.connect_lazy();
        Ok(Self::over(&options.url(), channel).with_token(options.token.as_deref().unwrap_or_default()))
    }

    /// Uses a channel that is already set up.
    pub fn over(url: &str, channel: Channel) -> Self {
        Self::new(url, Transport::new(channel), RETRY_TIMEOUT)
    }

    /// Calls gRPC services in this process. Requests are never retried.
    pub fn in_process(services: Routes) -> Self {
        let services = ServiceExt::<Request<Body>>::map_err(services, |never| match never {});
        Self::new("this process", Transport::new(services), Duration::ZERO)
    }

    fn new(url: &str, transport: Transport, retry_timeout: Duration) -> Self {
        let url = url.into();
        Self {
            url,
            transport,
            authorization: None,
            session: None,
            traceparent: None,
            subject: None,
            retry_timeout,
        }
    }

    /// Replaces the token. With an empty or malformed one, requests carry no token.
    pub fn with_token(self, token: &str) -> Self {
        let token = token.trim();
        let mut authorization =
            HeaderValue::try_from(format!("Bearer {token}")).ok().filter(|_| !token.is_empty());
        if let Some(value) = &mut authorization {
            value.set_sensitive(true);
        }
        Self { authorization, ..self }
    }

    /// Authenticates with a console session, which only reaches services in this process.
    pub fn with_session(self, session: SessionId) -> Self {
        Self { session: Some(session), ..self }
    }

    /// Acts for this end user in every request that [`Self::send`] and the other operations make, and that can name a
    /// subject. The generated clients, such as [`Self::skills`], send their messages unchanged.
    pub fn with_subject(self, subject: &str) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    pub(crate) fn add_subject<R: HasSubject>(&self, mut request: R) -> R {
        if let Some(subject) = &self.subject {
            *request.subject_mut() = Some(subject.to_string());
        }
        request
    }

    /// Sends this W3C `traceparent` header with each request, unless it is not a valid header value.
    pub fn with_traceparent(self, traceparent: &str) -> Self {
        Self { traceparent: traceparent.parse().ok(), ..self }
    }

    /// Shortens the time for which a request is retried to `timeout`, if it was longer.
    pub fn with_max_retry_time(self, timeout: Duration) -> Self {
        Self { retry_timeout: self.retry_timeout.min(timeout), ..self }
    }

    /// Converts any failed RPC into a problem, also one that never reached a router.
    pub fn problem(&self, status: Status) -> Problem {
        status::to_problem(&self.url, status)
    }

    pub fn skills(&self) -> SkillsClient<Self> {
        SkillsClient::new(self.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn files(&self) -> FilesClient<Self> {
        FilesClient::new(self.clone())
    }

    pub fn registry(&self) -> RegistryClient<Self> {
        RegistryClient::new(self.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn tickets(&self) -> TicketsClient<Self> {
        TicketsClient::new(self.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn once_keys(&self) -> OnceKeysClient<Self> {
        OnceKeysClient::new(self.clone())
    }

    pub fn settings(&self) -> SettingsClient<Self> {
        SettingsClient::new(self.clone())
    }

    pub fn fleet(&self) -> FleetClient<Self> {
        FleetClient::new(self.clone())
    }

    pub fn faults(&self) -> FaultsClient<Self> {
        FaultsClient::new(self.clone())
    }
}

/// Makes the client the transport of the generated gRPC clients, and adds the credentials to each request.
impl Service<Request<Body>> for Client {
    type Response = Response<Body>;
    type Error = transport::Error;
    type Future = <Transport as Service<Request<Body>>>::Future;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.transport.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        if let Some(value) = &self.authorization {
            request.headers_mut().insert(AUTHORIZATION, value.clone());
        }
        if let Some(value) = &self.traceparent {
            request.headers_mut().insert("traceparent", value.clone());
        }
        if let Some(session) = &self.session {
            request.extensions_mut().insert(session.clone());
        }
        self.transport.call(request)
    }
}

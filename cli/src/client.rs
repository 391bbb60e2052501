//! The CLI's connection to a router.

use std::{path::PathBuf, time::Duration};

use skillet_proto::{
    Bearer, Connection,
    v1::{
        faults_client::FaultsClient, fleet_client::FleetClient, registry_client::RegistryClient,
        skills_client::SkillsClient, tickets_client::TicketsClient,
    },
};
use skillet_skill::{Code, Problem, Retry};
use tokio::time::{Instant, sleep};
use tonic::{
    Response, Status,
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity},
};

use crate::{network::Server, text_file};

/// Long enough for a router to restart or NATS to elect a leader.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(10);
/// So many connections in a row that are taken and then dropped mean wrong settings, and no outage.
const MOST_HANG_UPS: u32 = 4;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const MAX_ANSWER_BYTES: usize = 128 << 20;

#[derive(Clone)]
pub struct Client {
    url: String,
    channel: Channel,
    pub connection: Connection,
    outage_timeout: Duration,
}

impl Client {
    pub async fn connect(settings: &Server) -> Result<Self, Problem> {
        let (url, endpoint, bearer) = Self::configure(settings)?;
        let channel = endpoint.connect().await.map_err(|error| unreachable(&url, error))?;
        Ok(Self { url, connection: bearer.on(channel.clone()), channel, outage_timeout: OUTAGE_TIMEOUT })
    }

    /// Connects at the first request. Each is repeated through an outage for `patience` at most.
    pub fn lazy(settings: &Server, patience: Duration) -> Result<Self, Problem> {
        let (url, endpoint, bearer) = Self::configure(settings)?;
        let (channel, outage_timeout) = (endpoint.connect_lazy(), patience.min(OUTAGE_TIMEOUT));
        Ok(Self { url, connection: bearer.on(channel.clone()), channel, outage_timeout })
    }

    fn configure(settings: &Server) -> Result<(String, Endpoint, Bearer), Problem> {
        let server = settings.server.trim();
        let has_tls_settings = settings.ca.is_some() || settings.client_cert.is_some();
        let scheme = if has_tls_settings { "https" } else { "http" };
        let url = if server.contains("://") { server.into() } else { format!("{scheme}://{server}") };
        let tls = url.starts_with("https:").then(|| tls(settings)).transpose()?;
        if has_tls_settings && tls.is_none() {
            return Err(unusable(
                format!("{url} has no TLS, and --ca or --client-cert is set."),
                "Write https:// in --server.",
            ));
        }
        let token = settings.token.as_deref().filter(|token| !token.trim().is_empty());
        let bearer = token.filter(|token| token.is_ascii()).and_then(|token| Bearer::new(token).ok());
        if token.is_some() && bearer.is_none() {
            return Err(unusable("The token has characters that none has.".into(), "Copy it again."));
        }
        let endpoint = Endpoint::from_shared(url.clone()).map_err(|error| unreachable(&url, error))?;
        let endpoint = tls.into_iter().try_fold(endpoint, Endpoint::tls_config).map_err(|error| {
            let message = format!("TLS cannot be set up: {}.", anyhow::Error::from(error).root_cause());
            unusable(
                message,
                "Check that --client-cert is X.509 version 3 and goes with --client-key, and --ca.",
            )
        })?;
        let endpoint = endpoint
            .connect_timeout(Duration::from_secs(5))
            .http2_keep_alive_interval(Duration::from_secs(10))
            .keep_alive_timeout(Duration::from_secs(20));
        Ok((url, endpoint, bearer.unwrap_or_default()))
    }

    /// The same connection for another caller. An empty or malformed token is none.
    pub fn with_token(&self, token: &str) -> Self {
        let bearer = Bearer::new(token).ok().filter(|_| !token.is_empty()).unwrap_or_default();
        Self { connection: bearer.on(self.channel.clone()), ..self.clone() }
    }

    pub fn skills(&self) -> SkillsClient<Connection> {
        SkillsClient::new(self.connection.clone()).max_decoding_message_size(MAX_ANSWER_BYTES)
    }

    pub fn registry(&self) -> RegistryClient<Connection> {
        RegistryClient::new(self.connection.clone()).max_decoding_message_size(MAX_ANSWER_BYTES)
    }

    pub fn tickets(&self) -> TicketsClient<Connection> {
        TicketsClient::new(self.connection.clone()).max_decoding_message_size(MAX_ANSWER_BYTES)
    }

    pub fn fleet(&self) -> FleetClient<Connection> {
        FleetClient::new(self.connection.clone())
    }

    pub fn faults(&self) -> FaultsClient<Connection> {
        FaultsClient::new(self.connection.clone())
    }

    /// Repeats an RPC through a short outage. Every RPC is safe to repeat.
    pub async fn ask<T>(&self, rpc: impl AsyncFn() -> Result<Response<T>, Status>) -> Result<T, Problem> {
        self.repeat(|| rpc()).await
    }

    /// `ask` for a task that moves between threads, which an async closure cannot be shown to allow.
    pub async fn repeat<T, Rpc: Future<Output = Result<Response<T>, Status>>>(
        &self,
        rpc: impl Fn() -> Rpc,
    ) -> Result<T, Problem> {
        let (mut give_up, mut hang_ups) = (None, 0);
        loop {
            let asked = Instant::now();
            let status = match rpc().await {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => status,
            };
            // A refused connection, and a router's own answer, have that code.
            let hung_up = status.code() != tonic::Code::Unavailable && asked.elapsed() < OUTAGE_TIMEOUT / 10;
            hang_ups = if hung_up { hang_ups + 1 } else { 0 };
            let problem = self.problem(status);
            if problem.code != Code::UNAVAILABLE
                || hang_ups == MOST_HANG_UPS
                || Instant::now() >= *give_up.get_or_insert(Instant::now() + self.outage_timeout)
            {
                return Err(problem);
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Up to `limit` items, and whether there may be more. `page` takes a size and a token, and gives the next token.
    pub async fn pages<T>(
        &self,
        limit: u32,
        page: impl AsyncFn(u32, String) -> Result<Response<(Vec<T>, String)>, Status>,
    ) -> Result<(Vec<T>, bool), Problem> {
        let (mut all, mut token) = (Vec::new(), String::new());
        loop {
            let wanted = limit.saturating_sub(all.len() as u32);
            let (items, next) = self.ask(async || page(wanted, token.clone()).await).await?;
            all.extend(items);
            if next.is_empty() || all.len() >= limit as usize {
                return Ok((all, !next.is_empty()));
            }
            token = next;
        }
    }

    pub fn problem(&self, status: Status) -> Problem {
        skillet_router::grpc::status::to_problem(&status).unwrap_or_else(|| match status.code() {
            tonic::Code::OutOfRange => {
                Problem::new(Code::REQUEST_TOO_LARGE, status.message(), "Send less.", Retry::SameId)
            }
            _ => unreachable(&self.url, status),
        })
    }
}

fn tls(Server { ca, client_cert, client_key, .. }: &Server) -> Result<ClientTlsConfig, Problem> {
    let read = |flag: &str, path: &PathBuf, holds: &str| {
        let text =
            text_file::read(path).map_err(|error| unusable(format!("{error:#}."), "Name a PEM file."))?;
        let lacks =
            || unusable(format!("{flag} holds no {}.", holds.to_lowercase()), "Name a PEM file that does.");
        text.contains(&format!("{holds}-----")).then_some(text).ok_or_else(lacks)
    };
    let mut tls = match ca {
        Some(path) => {
            ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read("--ca", path, "CERTIFICATE")?))
        }
        None => ClientTlsConfig::new().with_native_roots(),
    };
    if let Some((certificate, key)) = client_cert.as_ref().zip(client_key.as_ref()) {
        tls = tls.identity(Identity::from_pem(
            read("--client-cert", certificate, "CERTIFICATE")?,
            read("--client-key", key, "PRIVATE KEY")?,
        ));
    }
    Ok(tls)
}

fn unusable(message: String, fix: &str) -> Problem {
    Problem::new(Code::COMMAND_FAILED, message, fix, Retry::SameId)
}

fn unreachable(url: &str, cause: impl Into<anyhow::Error>) -> Problem {
    let cause = cause.into().root_cause().to_string();
    // The transport has no types for these.
    let fix = match cause.to_lowercase() {
        said if said.contains("refused") || said.contains("lookup") => {
            "Start one with `skillet dev`, or set --server."
        }
        said if said.contains("causedasendentity") || said.contains("certversion") => {
            "The router needs an X.509 version 3 certificate with basicConstraints=CA:FALSE."
        }
        said if said.contains("peer certificate") => {
            "Give --ca the authority of its certificate, and --server a name that is in it."
        }
        _ if url.starts_with("https:") => {
            "Check --server, and that the router has TLS. If it has --client-ca, --client-cert must be from that authority; its log says more."
        }
        _ => "Check --server. If the router has TLS, write https:// there.",
    };
    Problem::new(Code::UNAVAILABLE, format!("No router answers at {url}: {cause}."), fix, Retry::SameId)
}

//! The CLI's connection to a router.

use std::time::Duration;

use skillet_proto::v1::{
    registry_client::RegistryClient, skills_client::SkillsClient, tickets_client::TicketsClient,
};
use skillet_skill::{Code, Problem, Retry};
use tokio::time::{Instant, sleep};
use tonic::{
    Response, Status,
    transport::{Channel, Endpoint},
};

use crate::settings::Server;

/// Long enough for a router to restart or NATS to elect a leader.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const MAX_ANSWER_BYTES: usize = 128 << 20;

pub struct Client {
    url: String,
    channel: Channel,
}

impl Client {
    pub async fn connect(Server { server }: &Server) -> Result<Self, Problem> {
        let url = if server.contains("://") { server.clone() } else { format!("http://{server}") };
        let connect = async {
            let endpoint = Endpoint::from_shared(url.clone())?.connect_timeout(Duration::from_secs(5));
            endpoint
                .http2_keep_alive_interval(Duration::from_secs(10))
                .keep_alive_timeout(Duration::from_secs(20))
                .connect()
                .await
        };
        let channel = connect.await.map_err(|error| unreachable(&url, error))?;
        Ok(Self { url, channel })
    }

    pub fn skills(&self) -> SkillsClient<Channel> {
        SkillsClient::new(self.channel.clone()).max_decoding_message_size(MAX_ANSWER_BYTES)
    }

    pub fn registry(&self) -> RegistryClient<Channel> {
        RegistryClient::new(self.channel.clone()).max_decoding_message_size(MAX_ANSWER_BYTES)
    }

    pub fn tickets(&self) -> TicketsClient<Channel> {
        TicketsClient::new(self.channel.clone()).max_decoding_message_size(MAX_ANSWER_BYTES)
    }

    /// Repeats an RPC through a short outage. Every RPC is safe to repeat.
    pub async fn ask<T>(&self, rpc: impl AsyncFn() -> Result<Response<T>, Status>) -> Result<T, Problem> {
        let mut give_up = None;
        loop {
            let problem = match rpc().await {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => self.problem(status),
            };
            if problem.code != Code::UNAVAILABLE
                || Instant::now() >= *give_up.get_or_insert(Instant::now() + OUTAGE_PATIENCE)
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

fn unreachable(url: &str, cause: impl Into<anyhow::Error>) -> Problem {
    let message = format!("No router answers at {url}: {}.", cause.into().root_cause());
    Problem::new(Code::UNAVAILABLE, message, "Start one with `skillet dev`, or set --server.", Retry::SameId)
}

use std::time::Duration;

use async_nats::{
    Client, ConnectOptions, Event,
    connection::State,
    jetstream::{self, Context},
};
use tokio::time::{Instant, sleep};

use crate::{
    Blobs, ConnectError, Feedback, Ledger, Queue, Registry, Roster, Routes, Trials, layout, stream::Stream,
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
/// Long enough for a cluster that starts beside us to elect its leaders.
const SETUP_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub struct Options {
    /// One URL, or several with commas between.
    pub servers: String,
    /// By default new streams get three replicas on a cluster and one elsewhere.
    pub replicas: Option<usize>,
}

/// A cheap handle on one NATS connection.
#[derive(Clone)]
pub struct Store {
    pub registry: Registry,
    pub blobs: Blobs,
    pub ledger: Ledger,
    pub queue: Queue,
    pub routes: Routes,
    pub feedback: Feedback,
    pub roster: Roster,
    pub trials: Trials,
    client: Client,
}

impl Store {
    /// Connects, and creates whichever streams are missing.
    pub async fn connect(options: &Options, client_name: &str) -> Result<Self, ConnectError> {
        let servers: Vec<&str> = options.servers.split(',').map(str::trim).collect();
        let client = ConnectOptions::new()
            .name(client_name)
            // The default takes three minutes to notice a silent partition.
            .ping_interval(Duration::from_secs(3))
            .request_timeout(Some(REQUEST_TIMEOUT))
            .reconnect_delay_callback(|attempts| {
                Duration::from_millis(100 * attempts.saturating_sub(1).min(10) as u64)
            })
            .event_callback(|event| async move {
                match event {
                    Event::Disconnected => tracing::warn!("lost the connection to NATS; reconnecting"),
                    other => tracing::debug!("NATS: {other}"),
                }
            })
            .connect(servers)
            .await
            .map_err(|error| ConnectError::Unreachable(error.to_string()))?;

        let server = client.server_info();
        if !client.is_server_compatible(2, 11, 0) {
            return Err(ConnectError::TooOld(server.version));
        }
        if !server.jetstream {
            return Err(ConnectError::NoJetStream);
        }
        if server.max_payload < 1 << 20 {
            return Err(ConnectError::SmallPayload(server.max_payload));
        }

        let context = jetstream::ContextBuilder::new().timeout(REQUEST_TIMEOUT).build(client.clone());
        let replicas = options.replicas.unwrap_or(if server.cluster.is_some() { 3 } else { 1 });
        let open = |prefix| open(&context, prefix, replicas, options.replicas.is_some());
        Ok(Self {
            registry: Registry::new(open(layout::REGISTRY).await?),
            blobs: Blobs::new(open(layout::PACKAGES).await?, open(layout::OUTPUTS).await?),
            ledger: Ledger::new(open(layout::LEDGER).await?, open(layout::WAITING).await?),
            queue: Queue::new(open(layout::JOBS).await?),
            routes: Routes::new(open(layout::ROUTES).await?),
            feedback: Feedback::new(open(layout::FEEDBACK).await?),
            roster: Roster::new(open(layout::WORKERS).await?),
            trials: Trials::new(client.clone()),
            client,
        })
    }

    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    /// Sends what is still buffered, such as acknowledgements, and ends the connection for every clone.
    pub async fn close(&self) {
        let _ = self.client.drain().await;
        let closed = async { while self.client.flush().await.is_ok() {} };
        let _ = tokio::time::timeout(REQUEST_TIMEOUT, closed).await;
    }
}

async fn open(
    context: &Context,
    prefix: &str,
    replicas: usize,
    resize: bool,
) -> Result<Stream, ConnectError> {
    let config = layout::stream(prefix, replicas);
    let attempt = async || -> Result<Stream, async_nats::Error> {
        let existing = context.get_or_create_stream(config.clone()).await?;
        let current = &existing.cached_info().config;
        if resize && current.num_replicas != replicas {
            context
                .update_stream(jetstream::stream::Config { num_replicas: replicas, ..current.clone() })
                .await?;
        }
        let stream = Stream::new(context.clone(), context.get_stream_no_info(&config.name).await?);
        // A new replicated stream exists before it has a leader, and until then answers no read.
        stream.at(1).await?;
        Ok(stream)
    };
    let give_up = Instant::now() + SETUP_PATIENCE;
    loop {
        match attempt().await {
            Ok(stream) => return Ok(stream),
            Err(_) if Instant::now() < give_up && context.client().server_info().cluster.is_some() => {
                sleep(Duration::from_millis(250)).await;
            }
            Err(cause) => {
                return Err(ConnectError::Stream {
                    stream: config.name.clone(),
                    replicas,
                    cause: cause.to_string(),
                });
            }
        }
    }
}

use std::time::Duration;

use async_nats::{
    Client, ConnectErrorKind, Event, ServerAddr,
    connection::State,
    jetstream::{self, Context, stream::Config},
};
use skillet_skill::Name;
use tokio::time::{Instant, sleep};

use crate::{
    Blobs, ConnectError, Credentials, DeadLetters, Error, Feedback, Injections, Ledger, Offers, Queue,
    Registry, Roster, Routes, Trials,
    batches::Batches,
    layout,
    stream::{Stream, bounded},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
/// Long enough for a cluster that starts beside us to elect its leaders.
const SETUP_PATIENCE: Duration = Duration::from_secs(20);
const SETUP_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Default)]
pub struct Options {
    /// One URL, or several with commas between.
    pub servers: String,
    /// By default new streams get three replicas on a cluster and one elsewhere.
    pub replicas: Option<usize>,
    pub credentials: Credentials,
    /// Whether calls' writes go in atomic batches. That is faster on a lone server that syncs every write, and
    /// much slower on one that does not. A server that has no batches gets single writes.
    pub group_commit: bool,
    /// A lost connection is then no reason for a warning.
    pub expects_outages: bool,
}

/// Who leads the two streams that every call needs.
pub struct Replication {
    pub ledger_leader: String,
    pub jobs_leader: String,
    /// Whether every copy of both is up to date.
    pub is_whole: bool,
}

/// A cheap handle on one NATS connection.
#[derive(Clone)]
pub struct Store {
    pub registry: Registry,
    pub blobs: Blobs,
    pub ledger: Ledger,
    pub queue: Queue,
    pub offers: Offers,
    pub routes: Routes,
    pub feedback: Feedback,
    pub roster: Roster,
    pub trials: Trials,
    pub dead_letters: DeadLetters,
    pub injections: Injections,
    client: Client,
}

impl Store {
    /// Connects, and creates whichever streams are missing.
    pub async fn connect(options: &Options, client_name: &str) -> Result<Self, ConnectError> {
        let servers = options.servers.split(',').map(|url| url.trim().parse::<ServerAddr>());
        let servers: Vec<_> = servers
            .collect::<Result<_, _>>()
            .map_err(|error| ConnectError::Unreachable(error.to_string()))?;
        let is_quiet = options.expects_outages;
        let client = options
            .credentials
            .options(&servers)
            .await?
            .name(client_name)
            // The default takes three minutes to notice a silent partition.
            .ping_interval(Duration::from_secs(1))
            // A frozen node still takes connections.
            .connection_timeout(Duration::from_secs(2))
            .request_timeout(Some(REQUEST_TIMEOUT))
            .reconnect_delay_callback(|attempts| {
                Duration::from_millis(100 * attempts.saturating_sub(1).min(10) as u64)
            })
            .event_callback(move |event| async move {
                match event {
                    Event::Disconnected if !is_quiet => {
                        tracing::warn!("lost the connection to NATS; reconnecting")
                    }
                    other => tracing::debug!("NATS: {other}"),
                }
            })
            .connect(servers)
            .await
            .map_err(|error| match error.kind() {
                ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                    ConnectError::Refused(error.to_string())
                }
                // The client reports a failed handshake as any other I/O error.
                kind if kind == ConnectErrorKind::Tls
                    || error.to_string().to_lowercase().contains("certificate") =>
                {
                    ConnectError::Tls(error.to_string())
                }
                _ => ConnectError::Unreachable(error.to_string()),
            })?;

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
        // A cluster groups its writes by itself.
        let batched = options.group_commit && replicas == 1 && client.is_server_compatible(2, 12, 0);
        let open = |prefix| {
            let mut config = layout::stream(prefix, replicas);
            config.allow_atomic_publish = batched && [layout::LEDGER, layout::JOBS].contains(&prefix);
            open(&context, config, options.replicas.is_some())
        };
        Ok(Self {
            registry: Registry::new(open(layout::REGISTRY).await?),
            blobs: Blobs::new(open(layout::PACKAGES).await?, open(layout::OUTPUTS).await?),
            ledger: Ledger::new(open(layout::LEDGER).await?, open(layout::WAITING).await?),
            queue: Queue::new(open(layout::JOBS).await?),
            routes: Routes::new(open(layout::ROUTES).await?),
            feedback: Feedback::new(open(layout::FEEDBACK).await?),
            roster: Roster::new(open(layout::WORKERS).await?),
            dead_letters: DeadLetters::new(open(layout::DEAD).await?),
            injections: Injections::new(open(layout::FAULTS).await?),
            offers: Offers::new(client.clone()),
            trials: Trials::new(client.clone()),
            client,
        })
    }

    /// Whether what a worker of `pool` needs, or with `None` a router, has leaders that answer. A connection
    /// alone does not say that.
    pub async fn probe(&self, pool: Option<&Name>) -> Result<(), Error> {
        if self.client.connection_state() != State::Connected {
            return Err(Error::unavailable("not connected"));
        }
        let (ledger, jobs) = (&self.ledger.stream, &self.queue.stream);
        let consumer = async {
            match pool {
                Some(pool) => jobs.backlog(&layout::pool_consumer(pool)).await,
                None => ledger.backlog(layout::SWEEPER_CONSUMER).await,
            }
        };
        tokio::try_join!(ledger.at(1), jobs.at(1), consumer).map(drop)
    }

    pub async fn replication(&self) -> Result<Replication, Error> {
        let of = async |stream: &Stream| {
            let info = bounded(async { stream.handle.get_info().await.map_err(Error::unavailable) }).await?;
            let cluster = info.cluster.unwrap_or_default();
            let is_whole = cluster.replicas.iter().all(|peer| peer.current && !peer.offline);
            Ok::<_, Error>((
                cluster.leader.ok_or_else(|| Error::unavailable("a stream has no leader"))?,
                is_whole,
            ))
        };
        let (ledger, jobs) = tokio::try_join!(of(&self.ledger.stream), of(&self.queue.stream))?;
        Ok(Replication { ledger_leader: ledger.0, jobs_leader: jobs.0, is_whole: ledger.1 && jobs.1 })
    }

    /// Sends what is still buffered, such as acknowledgements, and ends the connection for every clone.
    pub async fn close(&self) {
        let _ = self.client.drain().await;
        let closed = async { while self.client.flush().await.is_ok() {} };
        let _ = tokio::time::timeout(REQUEST_TIMEOUT, closed).await;
    }
}

/// Repeats a step of a process's start through a short outage. In a rolling restart it can meet an election.
pub async fn patiently<T, F: Future<Output = Result<T, Error>>>(step: impl Fn() -> F) -> Result<T, Error> {
    let mut first_failure = None;
    loop {
        match step().await {
            Err(outage @ Error::Unavailable(_))
                if first_failure.get_or_insert_with(Instant::now).elapsed() < SETUP_PATIENCE =>
            {
                tracing::warn!("cannot start yet: {outage}");
                sleep(SETUP_PAUSE).await;
            }
            done => return done,
        }
    }
}

async fn open(context: &Context, config: Config, resize: bool) -> Result<Stream, ConnectError> {
    let (replicas, batched) = (config.num_replicas, config.allow_atomic_publish);
    let attempt = async || -> Result<Stream, async_nats::Error> {
        let existing = context.get_or_create_stream(config.clone()).await?;
        let current = &existing.cached_info().config;
        let wanted = Config {
            num_replicas: if resize { replicas } else { current.num_replicas },
            allow_atomic_publish: batched || current.allow_atomic_publish,
            allow_direct: config.allow_direct,
            ..current.clone()
        };
        if wanted != *current {
            context.update_stream(wanted).await?;
        }
        let mut stream =
            Stream::new(context.clone(), &config.name, context.get_stream_no_info(&config.name).await?);
        // A new replicated stream exists before it has a leader, and until then answers no read.
        stream.at(1).await?;
        if batched {
            stream.batches = Some(Batches::start(stream.clone()));
        }
        Ok(stream)
    };
    let give_up = Instant::now() + SETUP_PATIENCE;
    loop {
        match attempt().await {
            Ok(stream) => return Ok(stream),
            Err(_) if Instant::now() < give_up && context.client().server_info().cluster.is_some() => {
                sleep(SETUP_PAUSE).await;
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

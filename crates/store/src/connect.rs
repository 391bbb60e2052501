use std::{sync::Arc, time::Duration};

use async_nats::{Client, ConnectErrorKind, Event, ServerAddr, connection::State, jetstream};
use futures::future::try_join_all;
use skillet_skill::Name;
use tokio::time::{Instant, sleep};

use crate::{
    Blobs, ConnectError, Credentials, DeadLetters, Error, FastPath, Feedback, Injections, Ledger,
    PackageChecks, Queue, Registry, Routes, Sessions, WorkerDirectory,
    health::{Health, Seen},
    layout,
    monitor::Monitor,
    reserve::{Part, Reserve},
    room::Room,
    setup::{SETUP_PAUSE, SETUP_TIMEOUT, Setup},
    stream::{Stream, bounded},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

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
    /// The addresses of the servers' monitoring ports.
    pub monitors: Vec<String>,
    /// Whether irreversible work is accepted on a NATS that can lose what it has acknowledged.
    pub allows_unsynced: bool,
    /// A worker accepts no calls, and so leaves it to the routers to keep room for new ones.
    pub is_worker: bool,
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
    pub fast_path: FastPath,
    pub routes: Routes,
    pub feedback: Feedback,
    pub workers: WorkerDirectory,
    pub package_checks: PackageChecks,
    pub dead_letters: DeadLetters,
    pub injections: Injections,
    pub sessions: Sessions,
    pub health: Arc<Health>,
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
        if !is_supported(&server.version) {
            return Err(ConnectError::TooOld(server.version));
        }
        if server.max_payload < 1 << 20 {
            return Err(ConnectError::SmallPayload(server.max_payload));
        }
        let context = jetstream::ContextBuilder::new().timeout(REQUEST_TIMEOUT).build(client.clone());
        // A server without JetStream of its own may lead to some that have it.
        if !server.jetstream && context.query_account().await.is_err() {
            return Err(ConnectError::NoJetStream);
        }

        let setup = Setup::new(context.clone(), options);
        let room = Arc::new(Room::new(Reserve { stream: setup.open(layout::RESERVE).await? }));
        let open = async |prefix| {
            let mut stream = setup.open(prefix).await?;
            stream.room = Some(room.clone());
            Ok::<_, ConnectError>(stream)
        };
        let registry = Registry::new(open(layout::REGISTRY).await?);
        let (packages, outputs) = (open(layout::PACKAGES).await?, open(layout::OUTPUTS).await?);
        let ledger = Ledger::new(open(layout::LEDGER).await?, open(layout::WAITING).await?);
        let queue = Queue::new(open(layout::JOBS).await?);
        let store = Self {
            routes: Routes::new(open(layout::ROUTES).await?),
            feedback: Feedback::new(open(layout::FEEDBACK).await?),
            workers: WorkerDirectory::new(open(layout::WORKERS).await?),
            dead_letters: DeadLetters::new(open(layout::DEAD).await?),
            injections: Injections::new(open(layout::FAULTS).await?),
            sessions: Sessions::new(open(layout::SESSIONS).await?),
            fast_path: FastPath::new(client.clone()),
            package_checks: PackageChecks::new(client.clone()),
            health: Arc::new(Health {
                monitor: Monitor::open(&options.monitors, &client).await?,
                streams: vec![ledger.stream.clone(), queue.stream.clone(), outputs.clone()],
                parts: if options.is_worker { &[Part::Endings] } else { &[Part::Endings, Part::Results] },
                allows_unsynced: options.allows_unsynced,
                seen: Seen::default(),
                room,
                setup,
                context,
            }),
            blobs: Blobs::new(packages, outputs),
            registry,
            ledger,
            queue,
            client,
        };
        retry_at_startup(|| store.health.start()).await?;
        Ok(store)
    }

    /// Whether what a worker of `pool` needs, or with `None` a router, has leaders that answer and store. A
    /// connection alone does not say that.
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
        self.health.check(pool.is_some())?;
        tokio::try_join!(ledger.at(1), jobs.at(1), consumer)?;
        try_join_all(self.health.streams.iter().map(Stream::probe_writes)).await.map(drop)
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
pub async fn retry_at_startup<T, F: Future<Output = Result<T, Error>>>(
    step: impl Fn() -> F,
) -> Result<T, Error> {
    let mut first_failure = None;
    loop {
        match step().await {
            Err(outage @ Error::Unavailable(_))
                if first_failure.get_or_insert_with(Instant::now).elapsed() < SETUP_TIMEOUT =>
            {
                tracing::warn!("cannot start yet: {outage}");
                sleep(SETUP_PAUSE).await;
            }
            done => return done,
        }
    }
}

/// Before 2.11.10 and in 2.12.0, a steady flow of writes keeps anything from expiring.
fn is_supported(version: &str) -> bool {
    let is_mended = |version: semver::Version| match (version.major, version.minor, version.patch) {
        (2, 12, 0) => false,
        version => version >= (2, 11, 10),
    };
    version.parse().is_ok_and(is_mended)
}

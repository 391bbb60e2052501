//! Assembles the parts of the store over a backend.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    Blobs, ConnectError, DeadLetters, FastPath, Feedback, Files, Health, Injections, Keys, Ledger, Options,
    PackageChecks, Queue, RegistryLog, Routes, Sessions, SettingsLog, WorkerDirectory,
    backend::{Backend, Bus},
    jetstream, layout, memory,
    stream::Stream,
};

/// A cheap handle on all stored state. Clones share one connection, or one memory.
#[derive(Clone)]
pub struct Store {
    pub registry: RegistryLog,
    pub blobs: Blobs,
    pub files: Files,
    pub ledger: Ledger,
    pub keys: Keys,
    pub queue: Queue,
    pub fast_path: FastPath,
    pub routes: Routes,
    pub feedback: Feedback,
    pub workers: WorkerDirectory,
    pub package_checks: PackageChecks,
    pub dead_letters: DeadLetters,
    pub injections: Injections,
    pub sessions: Sessions,
    pub settings: SettingsLog,
    pub health: Arc<dyn Health>,
    bus: Arc<dyn Bus>,
}

impl Store {
    /// Connects to NATS, and creates the streams that are missing.
    pub async fn connect(options: &Options, client_name: &str) -> Result<Self, ConnectError> {
        Ok(Self::over(jetstream::connect(options, client_name).await?))
    }

    /// An empty store that lasts as long as its clones. Its lifetimes, redeliveries and [`Self::now`] follow tokio's
    /// clock, which a test can pause.
    pub fn in_memory() -> Self {
        Self::over(memory::open())
    }

    /// The time by which deadlines are judged.
    pub fn now(&self) -> Timestamp {
        self.health.now()
    }

    /// Sends what is still buffered, such as acknowledgements, and ends the connection for every clone.
    pub async fn close(&self) {
        self.bus.close().await;
    }

    fn over(Backend { logs, bus, health }: Backend) -> Self {
        let stream = |prefix: &'static str| Stream { prefix, log: logs[prefix].clone(), bus: bus.clone() };
        let ledger = Ledger { stream: stream(layout::LEDGER), waiting: stream(layout::WAITING) };
        Self {
            registry: RegistryLog(stream(layout::REGISTRY)),
            blobs: Blobs { packages: stream(layout::PACKAGES), outputs: stream(layout::OUTPUTS) },
            files: Files {
                stream: stream(layout::FILES),
                ledger: ledger.clone(),
                clock: health.clone(),
                counting: Arc::default(),
            },
            keys: Keys { stream: stream(layout::ONCE), ledger: ledger.clone(), clock: health.clone() },
            ledger,
            queue: Queue(stream(layout::JOBS)),
            fast_path: FastPath(bus.clone()),
            routes: Routes(stream(layout::ROUTES)),
            feedback: Feedback(stream(layout::FEEDBACK)),
            workers: WorkerDirectory(stream(layout::WORKERS)),
            package_checks: PackageChecks(bus.clone()),
            dead_letters: DeadLetters(stream(layout::DEAD)),
            injections: Injections { stream: stream(layout::FAULTS), followed: Arc::default() },
            sessions: Sessions(stream(layout::SESSIONS)),
            settings: SettingsLog(stream(layout::SETTINGS)),
            health,
            bus,
        }
    }
}

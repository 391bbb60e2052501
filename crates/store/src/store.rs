//! Assembles the parts of the store over a backend.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    Blobs, ConnectError, DeadLetters, FastPath, Feedback, Health, Injections, Ledger, Options, PackageChecks,
    Queue, RegistryLog, Routes, Sessions, WorkerDirectory,
    backend::{Backend, Bus},
    clock::Clock,
    jetstream, layout, memory,
    stream::Stream,
};

/// A cheap handle on all stored state. Clones share one connection, or one memory.
#[derive(Clone)]
pub struct Store {
    pub registry: RegistryLog,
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
    pub health: Arc<dyn Health>,
    bus: Arc<dyn Bus>,
    clock: Clock,
}

impl Store {
    /// Connects to NATS, and creates the streams that are missing.
    pub async fn connect(options: &Options, client_name: &str) -> Result<Self, ConnectError> {
        Ok(Self::over(jetstream::connect(options, client_name).await?, Clock::System))
    }

    /// An empty store that lasts as long as its clones. Its lifetimes, redeliveries and [`Self::now`] follow tokio's
    /// clock, which a test can pause.
    pub fn in_memory() -> Self {
        let clock = Clock::following_tokio();
        Self::over(memory::open(clock), clock)
    }

    /// The time by which deadlines are judged.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Sends what is still buffered, such as acknowledgements, and ends the connection for every clone.
    pub async fn close(&self) {
        self.bus.close().await;
    }

    fn over(Backend { logs, bus, health }: Backend, clock: Clock) -> Self {
        let stream = |prefix: &'static str| Stream::new(prefix, logs[prefix].clone(), bus.clone());
        Self {
            registry: RegistryLog::new(stream(layout::REGISTRY)),
            blobs: Blobs::new(stream(layout::PACKAGES), stream(layout::OUTPUTS)),
            ledger: Ledger::new(stream(layout::LEDGER), stream(layout::WAITING)),
            queue: Queue::new(stream(layout::JOBS)),
            fast_path: FastPath::new(bus.clone()),
            routes: Routes::new(stream(layout::ROUTES)),
            feedback: Feedback::new(stream(layout::FEEDBACK)),
            workers: WorkerDirectory::new(stream(layout::WORKERS)),
            package_checks: PackageChecks::new(bus.clone()),
            dead_letters: DeadLetters::new(stream(layout::DEAD)),
            injections: Injections::new(stream(layout::FAULTS)),
            sessions: Sessions::new(stream(layout::SESSIONS)),
            health,
            bus,
            clock,
        }
    }
}

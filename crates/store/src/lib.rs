//! Everything Skillet keeps in NATS JetStream: the registry, blobs, the ledger, the job queue,
//! routing decisions, what was learned, which workers are live, dead letters and injected faults.
//!
//! All of it is plain streams, read from the leader, so a reader sees every acknowledged write.
//! JetStream's key-value buckets would let any replica answer.

mod batches;
mod blobs;
mod capacity;
mod connect;
mod credentials;
mod dead_letters;
mod error;
mod event;
mod fast_path;
mod feedback;
mod health;
mod history;
mod injections;
mod layout;
mod ledger;
mod mirror;
mod monitor;
mod package_checks;
mod queue;
mod registry;
mod reminders;
mod report;
mod reserve;
mod result_inbox;
mod room;
mod routes;
mod sessions;
mod setup;
mod spans;
mod stream;
mod summaries;
mod workers;
mod write;

pub use blobs::Blobs;
pub use connect::{Options, Replication, Store, retry_at_startup};
pub use credentials::Credentials;
pub use dead_letters::{Cause, DeadLetter, DeadLetters};
pub use error::{ConnectError, Error};
pub use event::{Audience, Change, Commit, Event, Override, Release};
pub use fast_path::{
    FAST_PATH_TIMEOUT, FastPath, FastPathBatch, FastPathCall, FastPathRequest, FastPathResult,
};
pub use feedback::{Example, Feedback, Lesson, RECENT};
pub use health::Health;
pub use history::{Asker, Canary, History, Stored};
pub use injections::{FaultKind, Injection, Injections, Scope};
pub use ledger::{Created, Entry, Ledger};
pub use mirror::{Mirror, Mirrored};
pub use package_checks::{PackageCheck, PackageCheckRequest, PackageChecks, Verdict};
pub use queue::{DEFAULT_ACK_WAIT, Job, JobMessage, Jobs, KEEP_ALIVE, MIN_ACK_WAIT, Queue};
pub use registry::{Registry, Unreadable};
pub use reminders::{Reminder, Reminders};
pub use result_inbox::{ResultInbox, ResultWaiter};
pub use routes::{RouteEvent, RouteId, Routes};
pub use sessions::Sessions;
pub use stream::Wakeups;
pub use summaries::{CallSummaries, Listed, Start};
pub use workers::{WorkerDirectory, WorkerInfo};

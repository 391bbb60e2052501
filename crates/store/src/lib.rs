//! Everything that Skillet stores or sends between processes: the registry, blobs, the ledger of calls, the job
//! queue, routing decisions, learned examples, live workers, dead letters and injected faults.
//!
//! Each part is written once, over the traits in `backend`. [`Store::connect`] puts NATS JetStream behind those
//! traits, and [`Store::in_memory`] puts this process's memory there, for commands with no server and for unit tests.

mod backend;
mod blobs;
mod dead_letters;
mod error;
mod fast_path;
mod feedback;
mod files;
mod injections;
mod jetstream;
mod keyring;
mod keys;
mod layout;
mod ledger;
mod memory;
mod mirror;
mod package_checks;
mod queue;
mod registry;
mod reminders;
mod result_inbox;
mod routes;
mod sessions;
mod settings;
mod store;
mod stream;
mod summaries;
mod workers;

pub use backend::Health;
pub use blobs::Blobs;
pub use dead_letters::{Cause, DeadLetter, DeadLetters};
pub use error::{ConnectError, Error, Result};
pub use fast_path::{FastPath, FastPathBatch, FastPathCall, FastPathRequest, FastPathResult};
pub use feedback::{Feedback, FeedbackEntry, LearnedExample, SUCCESS_TTL};
pub use files::{FileEntry, Files, Keep, NewFile, Owner};
pub use injections::{FaultKind, Injection, Injections, Scope};
pub use jetstream::{Credentials, Options, retry_at_startup};
pub use keyring::{KeyError, Keyring};
pub use keys::{KeyEntry, Keys};
pub use ledger::{Created, Entry, Ledger};
pub use mirror::Mirror;
pub use package_checks::{
    PackageCheck, PackageCheckOutcome, PackageCheckRequest, PackageChecks, PackageReport, Pins,
};
pub use queue::{DEFAULT_ACK_WAIT, Job, JobMessage, Jobs, KEEP_ALIVE, MIN_ACK_WAIT, Queue};
pub use registry::{RegistryLog, decode_event};
pub use reminders::{Reminder, Reminders};
pub use result_inbox::{ResultInbox, ResultWaiter};
pub use routes::{RouteEvent, RouteId, RouteLink, Routes};
pub use sessions::Sessions;
pub use settings::{SettingChange, SettingsLog, StoredChange};
pub use store::Store;
pub use stream::Wakeups;
pub use summaries::{CallSummaries, Listed, Start};
pub use workers::{WorkerDirectory, WorkerInfo};

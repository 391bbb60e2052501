//! Everything Skillet keeps in NATS JetStream: the registry, blobs, the ledger, the job queue,
//! routing decisions, what was learned, and which workers are live.
//!
//! All of it is plain streams, read from the leader, so a reader sees every acknowledged write.
//! JetStream's key-value buckets would let any replica answer.

mod blobs;
mod connect;
mod error;
mod event;
mod feedback;
mod history;
mod layout;
mod ledger;
mod mirror;
mod outlines;
mod queue;
mod registry;
mod reminders;
mod roster;
mod routes;
mod stream;
mod trials;

pub use blobs::Blobs;
pub use connect::{Options, Store};
pub use error::{ConnectError, Error};
pub use event::{Audience, Change, Commit, Event, Override, Release};
pub use feedback::{Example, Feedback, Lesson, RECENT};
pub use history::{Asker, Canary, History, Stored};
pub use ledger::{Created, Entry, Ledger};
pub use mirror::{Mirror, Mirrored};
pub use outlines::{Listed, Outlines, Start};
pub use queue::{DEFAULT_ACK_WAIT, Job, Jobs, KEEP_ALIVE, MIN_ACK_WAIT, Queue, Taken};
pub use registry::Registry;
pub use reminders::{Reminder, Reminders};
pub use roster::{Presence, Roster};
pub use routes::{RouteEvent, RouteId, Routes};
pub use stream::Wakeups;
pub use trials::{Summons, Trial, Trials, Verdict};

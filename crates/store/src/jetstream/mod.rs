//! The NATS JetStream backend.
//!
//! All data is in plain streams and is read from their leaders, so a reader sees every acknowledged write.
//! JetStream's key-value buckets would let any replica answer.

mod batches;
mod budget;
mod bus;
mod capacity;
mod connect;
mod consumer;
mod health;
mod log;
mod monitor;
mod options;
mod raw_stream;
mod reserve;
mod retry;
mod setup;

pub(crate) use connect::connect;
pub use options::{Credentials, Options};
pub use retry::retry_at_startup;

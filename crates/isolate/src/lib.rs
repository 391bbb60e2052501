//! Isolates host code whose cost depends on someone's input: schemas, templates and SQLite.
//!
//! A thread cannot be stopped or given a memory limit, and its stack overflow ends the whole process. A [`Job`]
//! therefore runs in a child process of a [`Pool`], with limits that the kernel enforces. Dropping the future of
//! [`Pool::run`] kills the child. The binary calls [`Jobs::serve_if_child`] first thing in `main`. Without that call,
//! as in unit tests, jobs run on a thread and have no limits.

mod child;
mod container;
mod job;
mod pool;
mod process;
pub mod skills;

pub use child::Jobs;
pub use container::die_before_container_fills;
pub use job::{Job, JobError, Limits};
pub use pool::{Pool, Slot};

//! The backend in memory, which gives one process the same guarantees as JetStream, except durability.

mod bus;
mod log;
mod messages;
mod subject;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::{
    Health,
    backend::{Backend, Log},
    clock::Clock,
    layout,
};

struct AlwaysHealthy;

impl Health for AlwaysHealthy {}

pub(crate) fn open(clock: Clock) -> Backend {
    let log = |prefix| -> Arc<dyn Log> { Arc::new(log::MemoryLog::new(layout::stream(prefix, 1), clock)) };
    Backend {
        logs: layout::data_streams().map(|prefix| (prefix, log(prefix))).collect(),
        bus: Arc::new(bus::MemoryBus::default()),
        health: Arc::new(AlwaysHealthy),
    }
}

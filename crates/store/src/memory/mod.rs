//! The backend in memory, which gives one process the same guarantees as JetStream, except durability.

mod bus;
mod clock;
mod log;
mod messages;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::{
    backend::{Backend, Log},
    layout,
};

pub(crate) fn open() -> Backend {
    let clock = clock::Clock(jiff::Timestamp::now(), tokio::time::Instant::now());
    let log = |prefix| -> Arc<dyn Log> { Arc::new(log::MemoryLog::new(layout::stream(prefix, 1), clock)) };
    Backend {
        logs: layout::data_streams().map(|prefix| (prefix, log(prefix))).collect(),
        bus: Arc::new(bus::MemoryBus::default()),
        health: Arc::new(clock),
    }
}

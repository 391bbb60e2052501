//! Reports on calls, queues and workers: listings, statistics and the fleet's gauges.

mod fleet;
mod listing;
mod service;
mod stats;

pub(crate) use listing::CallFilter;
pub(crate) use service::Reports;
pub(crate) use stats::{Stats, Tally};

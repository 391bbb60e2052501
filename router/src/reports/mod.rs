//! Lists and counts calls, queues and workers.

pub(crate) mod fleet;
pub(crate) mod listing;
pub(crate) mod stats;

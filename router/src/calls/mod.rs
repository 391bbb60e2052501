//! Accepts calls, and sees each through to its result.

pub(crate) mod accept;
pub(crate) mod admission;
pub(crate) mod control;
pub(crate) mod fast_path;
pub(crate) mod faults;
pub(crate) mod request_ids;
pub(crate) mod restore;
pub(crate) mod single_flight;
pub(crate) mod sweeper;
pub(crate) mod tickets;
pub(crate) mod webhook;

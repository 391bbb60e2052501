//! The APIs that a router serves.

pub mod grpc;
pub(crate) mod load_shedder;

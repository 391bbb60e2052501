//! The APIs that a router serves.

pub mod grpc;

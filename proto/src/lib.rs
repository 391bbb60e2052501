//! The `skillet.v1` gRPC API: the code generated from the `.proto` files beside this crate, and the few conventions
//! that a router and its clients must share.

pub mod pieces;
mod sent_request;
mod session;
mod subject;
pub mod v1;
mod visible;

pub use session::{Rights, SessionId, Sessions};
pub use subject::HasSubject;
pub use visible::visible_json;

/// The encoded file descriptors, for gRPC server reflection.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The `domain` of the `google.rpc.ErrorInfo` that carries a problem in a gRPC error.
pub const ERROR_DOMAIN: &str = "skillet";

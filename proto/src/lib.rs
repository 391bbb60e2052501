//! The `skillet.v1` gRPC API, generated from the `.proto` files beside this crate.

mod connection;
mod visible;

pub use connection::{Bearer, Connection};
pub use visible::visible_json;

#[allow(clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("skillet.v1");
}

/// For server reflection.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The `domain` of the `google.rpc.ErrorInfo` that carries a problem in a gRPC error.
pub const ERROR_DOMAIN: &str = "skillet";

/// `STATE_NEEDS_INPUT` as `needs_input`.
pub fn word(enum_name: &str) -> String {
    enum_name.split_once('_').map_or(enum_name, |(_, word)| word).to_lowercase()
}

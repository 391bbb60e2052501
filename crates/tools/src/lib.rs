//! Presents skills to models and to compilers: as each provider's tool definitions, and as typed signatures.

pub mod aliases;
pub mod providers;
mod root;
pub mod signatures;
mod strict;

pub use root::RootSchema;

type JsonObject = serde_json::Map<String, serde_json::Value>;

//! A file that was uploaded, or that a call has made.

use serde::Serialize;
use skillet_proto::v1;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct File {
    /// Depends only on the content.
    id: String,
    /// Text from whoever made the file. Do not use it as a path without cleaning it.
    name: String,
    bytes: u64,
    media_type: String,
}

impl From<v1::File> for File {
    fn from(v1::File { id, name, bytes, media_type }: v1::File) -> Self {
        Self { id, name, bytes, media_type }
    }
}

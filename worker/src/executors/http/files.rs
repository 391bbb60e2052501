//! The files that an `http` step sends, and the one that it saves.

use std::path::Path;

use bytes::Bytes;
use http::{Response, header::CONTENT_TYPE};
use serde_json::Value;
use skillet_skill::{Failure, FileId, json, limits};

use super::encoding::unsendable;
use crate::executors::host::{LocalFile, StepContext, label_of};

/// Fetches the files under `file` and `files`, each with the name of its field.
pub(super) async fn to_send(
    step: &StepContext<'_>,
    filled: &Value,
) -> Result<Vec<(String, LocalFile)>, Failure> {
    let mut named = vec![("file", &filled["file"])];
    for (field, ids) in json::fields(&filled["files"]) {
        named.extend(json::listed(ids).iter().map(|id| (field.as_str(), id)));
    }
    named.retain(|(_, id)| !id.is_null());
    if named.len() > limits::INPUT_FILES {
        return Err(unsendable("files", format!("it has over {} files", limits::INPUT_FILES)));
    }
    let mut files = Vec::new();
    for (field, id) in named {
        let id =
            id.as_str().and_then(FileId::parse).ok_or_else(|| unsendable(field, "it is not a file's id"))?;
        files.push((field.into(), step.attempt.fetch_file(&id).await?));
    }
    Ok(files)
}

/// Stores a response's body, which is at `path`.
pub(super) async fn save(
    step: &StepContext<'_>,
    name: &Value,
    response: &Response<Bytes>,
    path: &Path,
) -> Result<FileId, Failure> {
    let media_type = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    Ok(step.attempt.save_file(label_of(name, media_type.unwrap_or_default())?, path, false).await?.id)
}

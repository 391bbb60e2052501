//! The files of calls, as MCP resources and as a tool that uploads one.

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use futures::TryStreamExt;
use rmcp::model::{CacheScope, CallToolResult, ContentBlock, ReadResourceResult, Resource, ResourceContents};
use serde_json::{Value, json};
use skillet_proto::v1::File;
use skillet_skill::{Code, Problem, Retry, text::size};

use crate::{
    backend::Backend,
    tools::{UPLOAD, Upload},
};

const URI_PREFIX: &str = "skillet://files/";
/// A resource is one message, which the host and this server both hold in memory.
const MAX_RESOURCE_BYTES: u64 = 8 << 20;

pub fn link(file: &File) -> ContentBlock {
    let resource = Resource::new(format!("{URI_PREFIX}{}", file.id), &file.name);
    ContentBlock::resource_link(resource.with_mime_type(&file.media_type).with_size(file.bytes))
}

pub fn described(file: &File) -> Value {
    json!({"id": file.id, "name": file.name, "bytes": file.bytes, "media_type": file.media_type})
}

pub async fn upload(
    backend: &dyn Backend,
    Upload { name, text, base64 }: Upload,
) -> Result<CallToolResult, Problem> {
    let unfit = |why: String| {
        let message = format!("The arguments do not fit `{UPLOAD}`: {why}.");
        Problem::new(
            Code::PARAM_INVALID,
            message,
            "Give the content as either `text` or `base64`.",
            Retry::SameId,
        )
    };
    let content = match (text, base64) {
        (Some(text), None) => text.into_bytes(),
        (None, Some(encoded)) => STANDARD
            .decode(encoded.replace(char::is_whitespace, ""))
            .map_err(|error| unfit(error.to_string()))?,
        _ => return Err(unfit("the file has no content, or two".into())),
    };
    Ok(CallToolResult::structured(described(&backend.upload(name, content.into()).await?)))
}

pub async fn read(backend: &dyn Backend, uri: &str) -> Result<ReadResourceResult, Problem> {
    let (file, content) = backend.download(uri.strip_prefix(URI_PREFIX).unwrap_or(uri)).await?;
    if file.bytes > MAX_RESOURCE_BYTES {
        let message = format!(
            "The file has {}, and a resource can have {}.",
            size(file.bytes),
            size(MAX_RESOURCE_BYTES)
        );
        let fix = format!("Download it from the router, with GET /v1/files/{}.", file.id);
        return Err(Problem::new(Code::OUTPUT_TOO_LARGE, message, fix, Retry::Never));
    }
    let content = content.try_collect::<Vec<Bytes>>().await?.concat();
    let contents = match str::from_utf8(&content) {
        Ok(text) if file.media_type.starts_with("text/") => ResourceContents::text(text, uri),
        _ => ResourceContents::blob(STANDARD.encode(&content), uri),
    };
    let read = ReadResourceResult::new(vec![contents.with_mime_type(file.media_type)]);
    Ok(read.with_ttl_ms(0).with_cache_scope(CacheScope::Private))
}

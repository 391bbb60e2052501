//! Uploads and downloads. The handlers' comments go into the OpenAPI document.

use axum::{
    body::{Body, HttpBody},
    extract::State,
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, TryStreamExt};
use skillet_http_api::{
    File, headers,
    requests::{NoQuery, UploadQuery},
};

use super::{
    Error,
    extract::{Params, Segment, Sender, json},
};
use crate::{
    api::{messages::wire, skills::SkillsApi},
    calls::Upload,
    problems::invalid,
};

/// `curl -d` sends the first of these and drops a file's line breaks, and `curl -F` wraps the file in the second.
const FORMS: [&str; 2] = ["application/x-www-form-urlencoded", "multipart/form-data"];

/// Upload a file
///
/// Stores the request's body. Pass the file's id as an argument whose schema has `format: file`.
#[utoipa::path(
    post,
    path = "/v1/files",
    tag = "files",
    params(UploadQuery),
    request_body(description = "The file itself.", content_type = "application/octet-stream"),
    responses((status = OK, description = "The stored file.", body = File)),
)]
pub(super) async fn upload_file(
    State(api): State<SkillsApi>,
    Sender { caller, subject }: Sender,
    Params(query): Params<UploadQuery>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Error> {
    let media_type = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    if FORMS.iter().any(|form| media_type.to_ascii_lowercase().starts_with(form)) {
        let fix = "Send the file itself as the body, as in: curl -X POST -T FILE '…/v1/files?name=NAME'";
        let problem = invalid("The body is marked as a form, and not as a file.", fix);
        return Err(Error::with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE, problem));
    }
    let upload =
        Upload { name: &query.name.unwrap_or_default(), media_type, bytes: body.size_hint().exact() };
    let broken = |error| invalid(format!("The upload broke off: {error}."), "Send it again.");
    let content = body.into_data_stream().map_err(broken).boxed();
    let file = api.router.calls.upload(&*caller.acting_for(subject)?, upload, content).await?;
    Ok(json(StatusCode::OK, &File::from(wire::file(file))))
}

/// Download a file
///
/// Returns a file that you uploaded, or that one of your calls made.
#[utoipa::path(
    get,
    path = "/v1/files/{id}",
    tag = "files",
    params(("id" = String, Path, description = "The file's id.")),
    responses((status = OK, description = "The file.", content_type = "application/octet-stream")),
)]
pub(super) async fn download_file(
    State(api): State<SkillsApi>,
    Sender { caller, subject }: Sender,
    Segment(id): Segment,
    _: Params<NoQuery>,
) -> Result<Response, Error> {
    let (file, content) = api.router.calls.download(&*caller.acting_for(subject)?, &id, 0).await?;
    Ok((headers::attachment(&file.name, file.bytes), Body::from_stream(content)).into_response())
}

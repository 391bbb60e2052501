//! Links to a call's files, and their download. The console never shows a file's content.

use axum::{
    body::Body,
    extract::Path,
    response::{IntoResponse, Response},
};
use itertools::Itertools;
use maud::{Markup, html};
use skillet_http_api::headers;
use skillet_proto::{
    v1::{DownloadRequest, Invocation},
    visible_json,
};
use skillet_skill::{FileId, text::size};

use crate::{layout::Section, visitor::Visitor};

pub async fn download(visitor: Visitor, Path(id): Path<String>) -> Response {
    match visitor.send(DownloadRequest { id, ..Default::default() }).await {
        Ok((file, content)) => {
            (headers::attachment(&file.name, file.bytes), Body::from_stream(content)).into_response()
        }
        Err(status) => visitor.page(Section::Calls, "File", Err(status)),
    }
}

/// Rows for a description list.
pub fn links(call: &Invocation) -> Markup {
    html! {
        @for id in FileId::all_in(&call.arguments_json).unique() {
            dt { "File given" } dd { a href={ "/console/files/" (id) } { (id) } }
        }
        @for file in &call.files {
            dt { "File made" }
            dd { a href={ "/console/files/" (file.id) } { (visible_json(&file.name)) } " " span.muted { (size(file.bytes)) } }
        }
    }
}

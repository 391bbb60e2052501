//! The console's home page, and the page for an unknown URL.

use axum::response::{IntoResponse, Redirect, Response};
use skillet_proto::v1::ListTicketsRequest;
use tonic::{Code, Status};

use crate::{layout::Section, visitor::Visitor};

/// Redirects to the tickets if the visitor may see them, and otherwise to the skills.
pub async fn show(visitor: Visitor) -> Response {
    match visitor.send(ListTicketsRequest { page_size: 1, ..Default::default() }).await {
        Ok(_) => Redirect::to("/console/waiting").into_response(),
        Err(status) if status.code() == Code::PermissionDenied => {
            Redirect::to("/console/skills").into_response()
        }
        Err(status) => visitor.page(Section::Waiting, "Waiting", Err(status)),
    }
}

pub async fn not_found(visitor: Visitor) -> Response {
    let status = Status::not_found("The console has no page at this address.");
    visitor.page(Section::Waiting, "Not found", Err(status))
}

pub mod call;
pub mod calls;
pub mod playground;
pub mod release;
pub mod sign_in;
pub mod skill;
pub mod skills;
pub mod ticket;
pub mod waiting;

use axum::response::{IntoResponse, Redirect, Response};
use skillet_proto::v1::ListTicketsRequest;
use tonic::{Code, Status};

use crate::{layout::Section, visitor::Visitor};

/// Tickets for those who may see them, and skills for the rest.
pub async fn home(visitor: Visitor) -> Response {
    match visitor.tickets().list_tickets(ListTicketsRequest { page_size: 1, ..Default::default() }).await {
        Ok(_) => Redirect::to("/console/waiting").into_response(),
        Err(status) if status.code() == Code::PermissionDenied => {
            Redirect::to("/console/skills").into_response()
        }
        Err(status) => visitor.page(Section::Waiting, "Waiting", Err(status)),
    }
}

pub async fn unknown(visitor: Visitor) -> Response {
    visitor.page(
        Section::Waiting,
        "Not found",
        Err(Status::not_found("The console has no page at this address.")),
    )
}

/// The query of a page that lists things.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct Listing {
    page: String,
    skill: String,
    state: String,
    caller: String,
    domain: String,
}

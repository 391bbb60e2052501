//! What waits for the person on call.

use axum::{extract::Query, response::Response};
use maud::{Markup, html};
use skillet_proto::v1::{ListTicketsRequest, ListTicketsResponse};

use super::Listing;
use crate::{
    layout::Section,
    parts::{call_link, next_page, time},
    visitor::Visitor,
};

pub async fn show(visitor: Visitor, Query(listing): Query<Listing>) -> Response {
    let listed =
        visitor.tickets().list_tickets(ListTicketsRequest { page_size: 0, page_token: listing.page }).await;
    visitor.page(Section::Waiting, "Waiting", listed.map(|listed| content(listed.get_ref())))
}

fn content(ListTicketsResponse { tickets, confirmations, next_page_token }: &ListTicketsResponse) -> Markup {
    html! {
        h1 { "Waiting for a person" }
        h2 { "Tickets" }
        @if tickets.is_empty() { div.empty { "No ticket is open." } } @else {
            table {
                tr { th { "Skill" } th { "Cause" } th { "Caller" } th { "Opened" } }
                @for ticket in tickets {
                    tr {
                        td { a href={ "/console/tickets/" (ticket.ticket_id) } { (ticket.invocation.as_ref().map_or("Ticket", |call| &call.skill)) } }
                        td { @if let Some(cause) = &ticket.cause { b { (cause.code) } " " (cause.message) } }
                        td { (ticket.caller) }
                        td { (time(ticket.opened_at)) }
                    }
                }
            }
        }
        h2 { "Confirmations" }
        @if confirmations.is_empty() { div.empty { "No call waits for an operator's confirmation." } } @else {
            table {
                tr { th { "Skill" } th { "Caller" } th { "Asked" } th { "Expires" } }
                @for call in confirmations {
                    tr {
                        td { (call_link(call)) }
                        td { (call.caller) }
                        td { (time(call.accepted_at)) }
                        td { (time(call.confirmation.as_ref().and_then(|asked| asked.expires_at))) }
                    }
                }
            }
        }
        (next_page(&[], next_page_token))
    }
}

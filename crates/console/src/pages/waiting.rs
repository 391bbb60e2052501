//! The open tickets, and the calls that wait for an operator to confirm them.

use axum::{extract::Query, response::Response};
use maud::{Markup, html};
use serde::Deserialize;
use skillet_proto::v1::{ListTicketsRequest, ListTicketsResponse, Waiting};

use crate::{
    layout::Section,
    visitor::Visitor,
    widgets::{call_link, caller, time},
};

/// The page token of each list. The lists are paged separately, so that a backlog in one cannot hide the other.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PageTokens {
    tickets: String,
    confirmations: String,
}

pub async fn show(visitor: Visitor, Query(pages): Query<PageTokens>) -> Response {
    let list = |only: Waiting, page_token| {
        visitor.send(ListTicketsRequest { page_size: 0, page_token, only: only.into() })
    };
    let listed = tokio::try_join!(
        list(Waiting::Tickets, pages.tickets),
        list(Waiting::Confirmations, pages.confirmations)
    );
    let shown = listed.map(|(tickets, confirmations)| content(&tickets, &confirmations));
    visitor.page(Section::Waiting, "Waiting", shown)
}

fn more(list: &str, page: &ListTicketsResponse) -> Markup {
    let query = url::form_urlencoded::Serializer::new(String::new())
        .append_pair(list, &page.next_page_token)
        .finish();
    html! { @if !page.next_page_token.is_empty() { p { a href={ "?" (query) } { "More " (list) } } } }
}

fn content(of_tickets: &ListTicketsResponse, of_confirmations: &ListTicketsResponse) -> Markup {
    let (tickets, confirmations) = (&of_tickets.tickets, &of_confirmations.confirmations);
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
                        td { @if let Some(call) = &ticket.invocation { (caller(call)) } }
                        td { (time(ticket.opened_at)) }
                    }
                }
            }
        }
        (more("tickets", of_tickets))
        @if tickets.len() > 1 { p { a href="/console/tickets" { "Resolve several at once" } } }
        h2 { "Confirmations" }
        @if confirmations.is_empty() { div.empty { "No call waits for an operator's confirmation." } } @else {
            table {
                tr { th { "Skill" } th { "Caller" } th { "Asked" } th { "Expires" } }
                @for call in confirmations {
                    tr {
                        td { (call_link(call)) @if let Some(asked) = call.confirmation.as_ref().filter(|it| !it.step.is_empty()) { ", step " (asked.step) } }
                        td { (caller(call)) }
                        td { (time(call.confirmation.as_ref().and_then(|asked| asked.asked_at))) }
                        td { (time(call.confirmation.as_ref().and_then(|asked| asked.expires_at))) }
                    }
                }
            }
        }
        (more("confirmations", of_confirmations))
    }
}

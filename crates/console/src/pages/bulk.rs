//! Resolves the tickets that a visitor has ticked, all in the same way.

use axum::{Form, extract::Query, response::Response};
use maud::{Markup, html};
use serde::Deserialize;
use skillet_proto::v1::{
    ListTicketsRequest, ListTicketsResponse, ResolveTicketRequest, ResolveTicketsRequest, Ticket,
    TicketResult, Waiting, resolve_ticket_request::Resolution,
};

use crate::{
    layout::Section,
    visitor::Visitor,
    widgets::{self, call_link, time},
};

const TITLE: &str = "Resolve several tickets";
/// As many as one request can resolve.
const PAGE_SIZE: u32 = 200;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Selection {
    page: String,
    /// With a skill and a cause, the tickets that have both are ticked.
    skill: String,
    cause: String,
}

pub async fn show(visitor: Visitor, Query(selection): Query<Selection>) -> Response {
    let request = ListTicketsRequest {
        page_size: PAGE_SIZE,
        page_token: selection.page.clone(),
        only: Waiting::Tickets.into(),
    };
    let listed = visitor.send(request).await;
    visitor.page(Section::Waiting, TITLE, listed.map(|listed| form(&listed, &selection)))
}

/// The form names each ticket, so one that has opened since the page was shown is left alone.
pub async fn resolve(visitor: Visitor, Form(fields): Form<Vec<(String, String)>>) -> Response {
    let field = |wanted: &str| fields.iter().find(|(name, _)| name == wanted).map_or("", |(_, value)| value);
    let resolution = match field("action") {
        "fail" => Some(Resolution::Fail(field("message").into())),
        "rerun" => Some(Resolution::Rerun(())),
        _ => None,
    };
    let resolutions =
        fields.iter().filter(|(name, _)| name == "ticket").map(|(_, id)| ResolveTicketRequest {
            ticket_id: id.clone(),
            resolution: resolution.clone(),
            note: field("note").into(),
        });
    let request = ResolveTicketsRequest { resolutions: resolutions.collect(), dry_run: false };
    let response = visitor.send(request).await;
    visitor.page(Section::Waiting, TITLE, response.map(|response| outcomes(&response.results)))
}

fn form(listed: &ListTicketsResponse, selection: &Selection) -> Markup {
    let mut kinds: Vec<(&str, &str)> = listed.tickets.iter().map(kind).collect();
    kinds.sort_unstable();
    let query = |(skill, cause): (&str, &str)| {
        let pairs = [("page", selection.page.as_str()), ("skill", skill), ("cause", cause)];
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    };
    let chosen = (selection.skill.as_str(), selection.cause.as_str());
    html! {
        h1 { (TITLE) }
        @if listed.tickets.is_empty() { div.empty { "No ticket is open." } } @else {
            @for same in kinds.chunk_by(|one, other| one == other) {
                @let (skill, cause) = same[0];
                p { a href={ "?" (query(same[0])) } { "Tick the " (same.len()) " of " (skill) " with " (cause) } }
            }
            form method="post" {
                (widgets::no_default_button())
                table {
                    tr { th {} th { "Skill" } th { "Cause" } th { "Caller" } th { "Opened" } }
                    @for ticket in &listed.tickets {
                        @let (skill, cause) = kind(ticket);
                        tr {
                            td { input type="checkbox" name="ticket" value=(ticket.ticket_id) aria-label=(ticket.ticket_id) checked[(skill, cause) == chosen]; }
                            td { a href={ "/console/tickets/" (ticket.ticket_id) } { (skill) } }
                            td { b { (cause) } }
                            td { @if let Some(call) = &ticket.invocation { (widgets::caller(call)) } }
                            td { (time(ticket.opened_at)) }
                        }
                    }
                }
                label { "Note, kept with each ticket" input name="note" maxlength="1000"; }
                label { "If they are failed, tell the callers" input name="message" maxlength="1000"; }
                p.muted { "Running again repeats even irreversible work that may have taken effect. Check first that it has not." }
                div.row {
                    button name="action" value="fail" { "Fail the ticked calls" }
                    button name="action" value="rerun" { "Run the ticked calls again" }
                }
            }
        }
        (widgets::next_page(&[], &listed.next_page_token))
    }
}

/// A ticket's skill and the code of its cause.
fn kind(ticket: &Ticket) -> (&str, &str) {
    let skill = ticket.invocation.as_ref().map_or("", |call| &call.skill);
    (skill, ticket.cause.as_ref().map_or("", |cause| &cause.code))
}

fn outcomes(results: &[TicketResult]) -> Markup {
    let failed = results.iter().filter(|result| result.problem.is_some()).count();
    html! {
        h1 { (results.len() - failed) " resolved, " (failed) " not resolved" }
        @if results.is_empty() { div.empty { "No ticket was ticked." } } @else {
            table {
                tr { th { "Ticket" } th { "Outcome" } }
                @for result in results {
                    tr {
                        td { a href={ "/console/tickets/" (result.ticket_id) } { (result.ticket_id) } }
                        td {
                            @if let Some(problem) = &result.problem { b { (problem.code) } " " (problem.message) " " (problem.fix) }
                            @if let Some(call) = &result.invocation { (call_link(call)) " " (widgets::state(call)) }
                        }
                    }
                }
            }
        }
        p { a href="/console/tickets" { "Resolve more" } }
    }
}

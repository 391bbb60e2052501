//! One call: its timeline and data, and its confirmation.

use axum::{Form, extract::Path, response::Response};
use maud::{Markup, html};
use serde::Deserialize;
use skillet_proto::v1::{
    CancelRequest, ConfirmRequest, GetInvocationRequest, GetRouteRequest, GetRouteResponse, Invocation,
    State, cancel_request, confirm_request, get_invocation_request,
};

use crate::{
    chart,
    layout::Section,
    parts::{self, json, skill_link, time},
    visitor::Visitor,
};

/// So that the next page usually shows the result.
const WAIT_AFTER_CONFIRMING: prost_types::Duration = prost_types::Duration { seconds: 2, nanos: 0 };

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Decision {
    Confirm,
    Cancel,
}

pub async fn show(visitor: Visitor, Path(id): Path<String>) -> Response {
    let request = GetInvocationRequest {
        id: Some(get_invocation_request::Id::InvocationId(id)),
        wait: None,
        include_arguments: true,
    };
    let shown = async {
        let call = visitor.skills().get_invocation(request).await?.into_inner();
        // A decision may have expired before its call.
        let route = match call.route_id.clone() {
            route_id if route_id.is_empty() => None,
            route_id => visitor.skills().get_route(GetRouteRequest { route_id }).await.ok(),
        };
        Ok(content(&call, route.as_ref().map(tonic::Response::get_ref)))
    };
    visitor.page(Section::Calls, "Call", shown.await)
}

pub async fn decide(visitor: Visitor, Path(id): Path<String>, Form(decision): Form<Decision>) -> Response {
    let decided = match decision {
        Decision::Confirm => {
            let id = Some(confirm_request::Id::InvocationId(id));
            visitor.skills().confirm(ConfirmRequest { id, wait: Some(WAIT_AFTER_CONFIRMING) }).await
        }
        Decision::Cancel => {
            visitor.skills().cancel(CancelRequest { id: Some(cancel_request::Id::InvocationId(id)) }).await
        }
    };
    decided.map_or_else(|status| visitor.page(Section::Calls, "Call", Err(status)), |_| visitor.back())
}

fn content(call: &Invocation, route: Option<&GetRouteResponse>) -> Markup {
    html! {
        h1 { (skill_link(&call.skill)) " " span.muted { (call.version) } " " (parts::state(call)) }
        @if call.summary != call.output_json { p { (call.summary) } }
        @if let Some(problem) = &call.problem { (parts::problem(problem)) }
        dl {
            dt { "Caller" } dd { (call.caller) }
            dt { "Request id" } dd { code { (call.request_id) } }
            dt { "Accepted" } dd { (time(call.accepted_at)) }
            @if let Some(route) = route { dt { "Routed from" } dd { a href={ "/console/routes/" (call.route_id) } { (route.query) } } }
            @if !call.ticket_id.is_empty() { dt { "Ticket" } dd { a href={ "/console/tickets/" (call.ticket_id) } { (call.ticket_id) } } }
            @for repair in &call.repairs { dt { "Repaired" } dd { code { (repair.path) } " " (repair.change) } }
        }
        @if let Some(asked) = &call.confirmation {
            form.card method="post" {
                h3 { "Run it with these arguments?" }
                (json(&asked.arguments_json))
                p.muted { "It is for the " (asked.by) " to confirm, until " (time(asked.expires_at)) "." }
                div.row { button.primary name="action" value="confirm" { "Confirm" } button name="action" value="cancel" { "Cancel the call" } }
            }
        } @else {
            @if matches!(call.state(), State::Queued | State::Running) {
                form.row method="post" { button name="action" value="cancel" { "Cancel the call" } }
            }
            h2 { "Timeline" }
            (chart::timeline(call, route))
            div.beside {
                div { h2 { "Arguments" } (json(&call.arguments_json)) }
                @if !call.output_json.is_empty() {
                    div {
                        h2 { "Output" @if let Some(whole) = &call.shortened { span.muted { ", cut short from " (whole.total_bytes) " bytes" } } }
                        (json(&call.output_json))
                    }
                }
            }
        }
        @if !call.logs.is_empty() { h2 { "Logs" } pre { (call.logs) } }
    }
}

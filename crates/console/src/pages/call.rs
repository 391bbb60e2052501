//! One call: its timeline and data, and its confirmation.

use axum::{
    Form,
    extract::Path,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use maud::{Markup, html};
use serde::Deserialize;
use skillet_proto::v1::{
    CancelRequest, ConfirmRequest, DeclineRequest, GetInvocationRequest, GetRouteRequest, GetRouteResponse,
    Invocation, State, cancel_request, confirm_request, get_invocation_request,
};

use crate::{
    chart,
    layout::Section,
    visitor::Visitor,
    widgets::{self, json, skill_link, time},
};

/// Long enough that the next page usually shows the result.
const WAIT_AFTER_CONFIRMING: prost_types::Duration = prost_types::Duration { seconds: 2, nanos: 0 };

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Button {
    Confirm,
    /// Cancels the call only if it still waits for its confirmation.
    Decline,
    Cancel,
}

pub async fn show(visitor: Visitor, Path(id): Path<String>) -> Response {
    page(&visitor, id, None).await
}

/// `notice` says why a button did not do what it promised.
async fn page(visitor: &Visitor, id: String, notice: Option<&str>) -> Response {
    let request = GetInvocationRequest {
        id: Some(get_invocation_request::Id::InvocationId(id)),
        include_arguments: true,
        ..Default::default()
    };
    let shown = async {
        let call = visitor.send(request).await?;
        // A routing decision can expire before its call does.
        let route = match call.route_id.clone() {
            route_id if route_id.is_empty() => None,
            route_id => visitor.send(GetRouteRequest { route_id, subject: None }).await.ok(),
        };
        Ok(content(&call, route.as_ref(), notice))
    };
    visitor.page(Section::Calls, "Call", shown.await)
}

pub async fn decide(visitor: Visitor, Path(id): Path<String>, Form(button): Form<Button>) -> Response {
    let call = id.clone();
    let decided = match button {
        Button::Confirm => {
            let id = Some(confirm_request::Id::InvocationId(call));
            visitor.send(ConfirmRequest { id, wait: Some(WAIT_AFTER_CONFIRMING), ..Default::default() }).await
        }
        Button::Decline => visitor.send(DeclineRequest { invocation_id: call, ..Default::default() }).await,
        Button::Cancel => {
            visitor
                .send(CancelRequest {
                    id: Some(cancel_request::Id::InvocationId(call)),
                    ..Default::default()
                })
                .await
        }
    };
    match decided.map(|call| button.conflict(&call)) {
        Ok(None) => visitor.back(),
        Ok(Some(notice)) => (StatusCode::CONFLICT, page(&visitor, id, Some(&notice)).await).into_response(),
        Err(status) => visitor.page(Section::Calls, "Call", Err(status)),
    }
}

impl Button {
    /// Explains why the button had no effect, if the page was out of date. `call` is the state after the request.
    fn conflict(&self, call: &Invocation) -> Option<String> {
        let who = |action: &str| call.interventions.iter().find(|it| it.action == action).map(|it| &it.by);
        Some(match (self, call.state(), who("confirm")) {
            (Self::Confirm, _, Some(_)) | (Self::Decline | Self::Cancel, State::Cancelled, _) => return None,
            (Self::Confirm, _, None) => match who("cancel") {
                Some(by) => format!("Not confirmed: {by} had already cancelled the call."),
                None => "Not confirmed: the call no longer waits for that.".into(),
            },
            (Self::Decline, _, Some(by)) => format!("Not cancelled: {by} had already confirmed the call."),
            (_, State::AwaitingHuman, _) => "Not cancelled: only its ticket can end this call.".into(),
            _ => "Not cancelled: the call had already finished.".into(),
        })
    }
}

fn content(call: &Invocation, route: Option<&GetRouteResponse>, notice: Option<&str>) -> Markup {
    html! {
        h1 { (skill_link(&call.skill)) " " span.muted { (call.version) } " " (widgets::state(call)) }
        @if let Some(notice) = notice { div.problem role="alert" { (notice) } }
        @if call.summary != call.output_json { p { (call.summary) } }
        @if let Some(problem) = &call.problem { (widgets::problem(problem)) }
        dl {
            dt { "Caller" } dd { (call.caller) }
            @if !call.subject.is_empty() { dt { "Subject" } dd { (call.subject) } }
            dt { "Request id" } dd { code { (call.request_id) } }
            dt { "Accepted" } dd { (time(call.accepted_at)) }
            @if let Some(route) = route { dt { "Routed from" } dd { a href={ "/console/routes/" (call.route_id) } { (route.query) } } }
            @if !call.ticket_id.is_empty() { dt { "Ticket" } dd { a href={ "/console/tickets/" (call.ticket_id) } { (call.ticket_id) } } }
            @for intervention in &call.interventions { dt { (chart::action_label(intervention)) } dd { "by " (intervention.by) ", " (time(intervention.at)) } }
            @for once in &call.once_keys { dt { "Once for" } dd { code { (once.key) } @if once.kept { " (kept)" } } }
            @for repair in &call.repairs { dt { "Repaired" } dd { code { (repair.path) } " " (repair.change) } }
        }
        @if let Some(confirmation) = &call.confirmation {
            form.card method="post" {
                h3 { "Run it with these arguments?" }
                (json(&confirmation.arguments_json))
                p.muted { "It is for the " (confirmation.by) " to confirm, until " (time(confirmation.expires_at)) "." }
                // The console acts as staff, who cannot agree in an end user's place.
                @let is_the_end_users = confirmation.by == "caller" && !call.subject.is_empty();
                @if is_the_end_users { p.muted { "Only its subject can confirm it." } }
                div.row { @if !is_the_end_users { button.primary name="action" value="confirm" { "Confirm" } } button name="action" value="decline" { "Cancel the call" } }
            }
        } @else {
            @if call.state().is_in_progress() {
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

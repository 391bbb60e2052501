//! One call: its timeline and data, and its confirmation.

use axum::{
    Form,
    extract::Path,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use maud::{Markup, html};
use serde::Deserialize;
use skillet_proto::{
    Rights,
    v1::{
        CancelRequest, ConfirmRequest, Confirmation, DeclineRequest, GetInvocationRequest, GetRouteRequest,
        GetRouteResponse, Invocation, State, cancel_request, confirm_request, get_invocation_request,
    },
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
pub struct DecisionForm {
    action: Button,
    /// The number of the request for confirmation that the page showed.
    #[serde(default = "first")]
    number: u32,
    #[serde(default)]
    reason: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Button {
    Confirm,
    /// Cancels the call only if it still waits for its confirmation.
    Decline,
    Cancel,
}

fn first() -> u32 {
    1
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
            route_id => visitor.send(GetRouteRequest { route_id, ..Default::default() }).await.ok(),
        };
        Ok(content(&call, route.as_ref(), notice, visitor.rights))
    };
    visitor.page(Section::Calls, "Call", shown.await)
}

pub async fn decide(visitor: Visitor, Path(id): Path<String>, Form(form): Form<DecisionForm>) -> Response {
    let DecisionForm { action: button, number, reason } = form;
    let call = id.clone();
    let decided = match button {
        Button::Confirm => {
            let id = Some(confirm_request::Id::InvocationId(call));
            visitor
                .send(ConfirmRequest { id, wait: Some(WAIT_AFTER_CONFIRMING), number, reason, subject: None })
                .await
        }
        Button::Decline => {
            visitor.send(DeclineRequest { invocation_id: call, number, reason, subject: None }).await
        }
        Button::Cancel => {
            visitor
                .send(CancelRequest {
                    id: Some(cancel_request::Id::InvocationId(call)),
                    reason,
                    subject: None,
                })
                .await
        }
    };
    match decided.map(|call| button.conflict(number, &call)) {
        Ok(None) => visitor.back(),
        Ok(Some(notice)) => (StatusCode::CONFLICT, page(&visitor, id, Some(&notice)).await).into_response(),
        Err(status) => visitor.page(Section::Calls, "Call", Err(status)),
    }
}

impl Button {
    /// Explains why the button had no effect, if the page was out of date. `call` is the state after the request.
    fn conflict(self, number: u32, call: &Invocation) -> Option<String> {
        let confirmed = call.interventions.iter().find(|it| it.action == "confirm" && it.number == number);
        let stopped = call.interventions.iter().rfind(|it| it.action == "cancel" || it.action == "decline");
        Some(match (self, call.state(), confirmed.map(|it| &it.by)) {
            (Self::Confirm, _, Some(_)) | (Self::Decline | Self::Cancel, State::Cancelled, _) => return None,
            (Self::Confirm, _, None) => match stopped {
                Some(it) => format!("Not confirmed: {} had already cancelled the call.", it.by),
                None => "Not confirmed: the call no longer waits for that.".into(),
            },
            (Self::Decline, _, Some(by)) => format!("Not cancelled: {by} had already confirmed the call."),
            (Self::Decline, _, None) if stopped.is_some_and(|it| it.number == number) => return None,
            (_, State::NeedsConfirmation, _) => {
                "Not cancelled: the call now waits for another confirmation.".into()
            }
            (_, State::AwaitingHuman, _) => "Not cancelled: only its ticket can end this call.".into(),
            _ => "Not cancelled: the call had already finished.".into(),
        })
    }
}

fn content(
    call: &Invocation,
    route: Option<&GetRouteResponse>,
    notice: Option<&str>,
    rights: Rights,
) -> Markup {
    html! {
        h1 { @if rights.skills { (skill_link(&call.skill)) } @else { (call.skill) } " " span.muted { (call.version) } " " (widgets::state(call)) }
        @if let Some(notice) = notice { div.problem role="alert" { (notice) } }
        @if call.summary != call.output_json { p { (call.summary) } }
        @if let Some(problem) = &call.problem { (widgets::problem(problem)) }
        dl {
            dt { "Caller" } dd { (call.caller) }
            @if !call.subject.is_empty() { dt { "Subject" } dd { (call.subject) } }
            dt { "Request id" } dd { code { (call.request_id) } }
            dt { "Accepted" } dd { (time(call.accepted_at)) }
            @if let Some(route) = route { dt { "Routed from" } dd { a href={ "/console/routes/" (call.route_id) } { (route.query) } } }
            @if !call.ticket_id.is_empty() { dt { "Ticket" } dd { @if rights.tickets { a href={ "/console/tickets/" (call.ticket_id) } { (call.ticket_id) } } @else { (call.ticket_id) } } }
            @for intervention in &call.interventions { dt { (chart::action_label(intervention)) } dd { "by " (intervention.by) ", " (time(intervention.at)) @if !intervention.reason.is_empty() { ": " (intervention.reason) } } }
            @if !call.settings_json.is_empty() { dt { "Settings" } dd { code { (skillet_proto::visible_json(&call.settings_json)) } } }
            (widgets::once_keys(call, rights))
            (super::file::links(call))
            @for repair in &call.repairs { dt { "Repaired" } dd { code { (repair.path) } " " (repair.change) } }
        }
        @if let Some(confirmation) = &call.confirmation { (question(confirmation, &call.subject)) }
        @if call.confirmation.as_ref().is_none_or(|confirmation| !confirmation.step.is_empty()) {
            @if call.state().is_in_progress() && rights.calls {
                form.row method="post" { (widgets::no_default_button()) (reason_field()) button name="action" value="cancel" { "Cancel the call" } }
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

fn question(asked: &Confirmation, subject: &str) -> Markup {
    // The console acts as staff, who cannot agree in an end user's place.
    let is_the_end_users = asked.by == "caller" && !subject.is_empty();
    html! {
        form.card method="post" {
            (widgets::no_default_button())
            @if asked.step.is_empty() { h3 { "Run it with these arguments?" } } @else {
                h3 { "Run " (asked.skill) " " (asked.version) ", the step " (asked.step) ", with these arguments?" }
            }
            (json(&asked.arguments_json))
            @if !asked.why.is_empty() { p { (widgets::with_code(&asked.why)) } }
            p.muted { "It is for the " (asked.by) " to confirm, until " (time(asked.expires_at)) "." }
            input type="hidden" name="number" value=(asked.number);
            (reason_field())
            @if is_the_end_users { p.muted { "Only its subject can confirm it." } }
            div.row { @if !is_the_end_users { button.primary name="action" value="confirm" { "Confirm" } } button name="action" value="decline" { "Cancel the call" } }
        }
    }
}

fn reason_field() -> Markup {
    html! { label { "Reason, kept with the call" input name="reason" maxlength="1000"; } }
}

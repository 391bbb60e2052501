//! One ticket, and the forms that resolve it.

use axum::{
    Form,
    extract::Path,
    response::{IntoResponse, Response},
};
use maud::{Markup, html};
use serde::Deserialize;
use skillet_proto::{
    Rights,
    v1::{
        GetTicketRequest, ResolveTicketRequest, StepOutput, Ticket, get_ticket_request::Id,
        resolve_ticket_request::Resolution,
    },
};
use tonic::Status;

use super::evidence;
use crate::{
    chart,
    layout::Section,
    visitor::{Visitor, http_status},
    widgets::{self, call_link, json, time},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ResolutionForm {
    action: String,
    output: String,
    /// Empty if the output is the whole call's.
    step: String,
    /// Whether the page also offered single steps, and so warned of what an output for the whole call would skip.
    had_a_choice: bool,
    message: String,
    note: String,
}

pub async fn show(visitor: Visitor, Path(id): Path<String>) -> Response {
    page(&visitor, id, &ResolutionForm::default(), None).await
}

pub async fn resolve(visitor: Visitor, Path(id): Path<String>, Form(form): Form<ResolutionForm>) -> Response {
    let resolution = match form.action.as_str() {
        "output" if form.step.is_empty() && form.had_a_choice => {
            Some(Resolution::WholeOutputJson(form.output.clone()))
        }
        "output" if form.step.is_empty() => Some(Resolution::OutputJson(form.output.clone())),
        "output" => Some(Resolution::StepOutput(StepOutput {
            path: form.step.clone(),
            output_json: form.output.clone(),
        })),
        "fail" => Some(Resolution::Fail(form.message.clone())),
        "rerun" => Some(Resolution::Rerun(())),
        _ => None,
    };
    let request = ResolveTicketRequest { ticket_id: id.clone(), resolution, note: form.note.clone() };
    match visitor.send(request).await {
        Ok(_) => visitor.back(),
        Err(status) => (http_status(&status), page(&visitor, id, &form, Some(&status)).await).into_response(),
    }
}

async fn page(visitor: &Visitor, id: String, form: &ResolutionForm, refusal: Option<&Status>) -> Response {
    let ticket = visitor.send(GetTicketRequest { id: Some(Id::TicketId(id)) }).await;
    visitor.page(
        Section::Waiting,
        "Ticket",
        ticket.map(|ticket| content(ticket, form, refusal, visitor.rights)),
    )
}

fn content(mut ticket: Ticket, form: &ResolutionForm, refusal: Option<&Status>, rights: Rights) -> Markup {
    let call = ticket.invocation.take().unwrap_or_default();
    let note = |action: &str| html! { label { "Note, kept with the ticket" input name="note" maxlength="1000" value=[(form.action == action).then_some(&form.note)]; } };
    html! {
        h1 { "Ticket for " (call.skill) " " (widgets::state(&call)) }
        @if let Some(status) = refusal { (widgets::refusal(status)) }
        @if let Some(cause) = &ticket.cause { div.problem { b { (cause.code) } " " (cause.message) } }
        dl {
            dt { "Call" } dd { (call_link(&call)) }
            dt { "Caller" } dd { (ticket.caller) }
            @if !call.subject.is_empty() { dt { "Subject" } dd { (call.subject) } }
            @if !ticket.query.is_empty() { dt { "Request" } dd { (ticket.query) } }
            (widgets::once_keys(&call, rights))
            dt { "Opened" } dd { (time(ticket.opened_at)) }
            @if let Some(webhook) = &ticket.webhook { dt { "Notification" } dd { (webhook.state.replace('_', " ")) " " (webhook.last_error) } }
            (resolution(&ticket))
            @if !ticket.steps_in_doubt.is_empty() { dt { "In doubt" } dd { (ticket.steps_in_doubt.join(", ")) } }
            @if !ticket.steps_to_come.is_empty() { dt { "Still to come" } dd { (ticket.steps_to_come.join(", ")) } }
            @if call.ticket_id != ticket.ticket_id { dt { "Latest ticket" } dd { (link(&call.ticket_id)) } }
        }
        @if !ticket.earlier.is_empty() { h2 { "Earlier tickets of this call" } }
        @for earlier in &ticket.earlier {
            div.card {
                dl {
                    dt { "Ticket" } dd { (link(&earlier.ticket_id)) }
                    @if let Some(cause) = &earlier.cause { dt { "Cause" } dd { b { (cause.code) } " " (cause.message) } }
                    (resolution(earlier))
                }
                @if !earlier.logs.is_empty() { pre { (earlier.logs) } }
            }
        }
        h2 { "Arguments" }
        (json(&ticket.arguments_json))
        (evidence::requests(&ticket))
        (evidence::outputs(&call.steps))
        @if ticket.resolution.is_none() {
            h2 { "Resolve" }
            div.beside {
                form.card method="post" {
                    (widgets::no_default_button())
                    h3 { "It is done" }
                    label { "Output, as JSON" textarea name="output" rows="3" required { (form.output) } }
                    (step_selector(&ticket, form))
                    (note("output"))
                    button.primary name="action" value="output" { "Give this output" }
                }
                form.card method="post" {
                    (widgets::no_default_button())
                    h3 { "It will not be done" }
                    label { "Tell the caller" input name="message" value=(form.message); }
                    (note("fail"))
                    button name="action" value="fail" { "Fail the call" }
                }
                form.card method="post" {
                    (widgets::no_default_button())
                    h3 { "Try again" }
                    p.muted { "Runs what is not done, even irreversible work that may have taken effect. Check first that it has not." }
                    (note("rerun"))
                    button name="action" value="rerun" { "Run again" }
                }
            }
        }
        h2 { "Timeline" }
        (chart::timeline(&call, None))
        @if !ticket.logs.is_empty() { h2 { "Logs" } pre { (ticket.logs) } }
    }
}

/// Lets the visitor choose whether an output is that of a step or of the whole call. The whole call is the default
/// only if that skips no step.
fn step_selector(ticket: &Ticket, form: &ResolutionForm) -> Markup {
    let stopped_at = ticket.unfinished_steps.last().filter(|_| !ticket.steps_to_come.is_empty());
    let likeliest = ticket.steps_in_doubt.first().or(stopped_at).map_or("", String::as_str);
    let chosen = if form.action == "output" { &form.step } else { likeliest };
    html! {
        @if !ticket.unfinished_steps.is_empty() {
            input type="hidden" name="had_a_choice" value="true";
            label { "Of" select name="step" {
                @for step in &ticket.unfinished_steps {
                    option value=(step) selected[chosen == step] { "the step " (step) "; run the rest" }
                }
                option value="" selected[chosen.is_empty()] {
                    "the whole call"
                    @if !ticket.steps_to_come.is_empty() { "; never run " (ticket.steps_to_come.join(", ")) }
                }
            } }
        }
    }
}

fn resolution(ticket: &Ticket) -> Markup {
    html! {
        @if let Some(done) = &ticket.resolution {
            dt { "Resolved" } dd {
                "with " (done.action.replace('_', " ")) @if !done.step.is_empty() { " for " (done.step) }
                " by " (done.by) ", " (time(done.at))
            }
            @if !done.note.is_empty() { dt { "Note" } dd { (done.note) } }
        }
    }
}

fn link(ticket_id: &str) -> Markup {
    html! { a href={ "/console/tickets/" (ticket_id) } { (ticket_id) } }
}

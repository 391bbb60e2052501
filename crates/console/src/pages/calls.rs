//! The list of calls.

use axum::{extract::Query, response::Response};
use maud::{Markup, html};
use serde::Deserialize;
use skillet_proto::v1::{Invocation, ListInvocationsRequest, ListInvocationsResponse, State};

use crate::{
    layout::Section,
    visitor::Visitor,
    widgets::{self, call_link, duration, next_page, time, timestamp},
};

const STATES: [State; 9] = [
    State::Succeeded,
    State::Degraded,
    State::Failed,
    State::Cancelled,
    State::NeedsInput,
    State::Queued,
    State::Running,
    State::NeedsConfirmation,
    State::AwaitingHuman,
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    skill: String,
    state: String,
    caller: String,
    subject: String,
    page: String,
}

pub async fn show(visitor: Visitor, Query(filter): Query<Filter>) -> Response {
    let request = ListInvocationsRequest {
        skill: filter.skill.trim().into(),
        caller: filter.caller.trim().into(),
        subject: Some(filter.subject.clone()).filter(|subject| !subject.trim().is_empty()),
        as_staff: true,
        states: STATES.into_iter().filter(|state| state.label() == filter.state).map(Into::into).collect(),
        page_token: filter.page.clone(),
        ..Default::default()
    };
    let listed = visitor.send(request).await;
    visitor.page(Section::Calls, "Calls", listed.map(|listed| content(&filter, &listed)))
}

fn content(filter: &Filter, listed: &ListInvocationsResponse) -> Markup {
    html! {
        h1 { "Calls" }
        form.row {
            input name="skill" placeholder="Skill" aria-label="Skill" value=(filter.skill);
            input name="caller" placeholder="Caller" aria-label="Caller" value=(filter.caller);
            input name="subject" placeholder="Subject" aria-label="Subject" value=(filter.subject);
            select name="state" aria-label="State" {
                option value="" { "any state" }
                @for state in STATES.map(State::label) {
                    option value=(state) selected[state == filter.state] { (state.replace('_', " ")) }
                }
            }
            button { "Filter" }
        }
        @if listed.invocations.is_empty() { div.empty { "There is no such call." } } @else {
            table {
                tr { th { "Skill" } th { "State" } th { "Caller" } th { "Accepted" } th.number { "Took" } }
                @for call in &listed.invocations {
                    tr {
                        td { (call_link(call)) }
                        td { (widgets::state(call)) " " @if let Some(problem) = &call.problem { span.muted { (problem.code) } } }
                        td { (widgets::caller(call)) }
                        td { (time(call.accepted_at)) }
                        td.number { (took(call).unwrap_or_default()) }
                    }
                }
            }
        }
        (next_page(&[("skill", &filter.skill), ("caller", &filter.caller), ("subject", &filter.subject), ("state", &filter.state)], &listed.next_page_token))
    }
}

fn took(call: &Invocation) -> Option<String> {
    Some(duration(timestamp(call.finished_at)?.duration_since(timestamp(call.accepted_at)?).as_secs_f64()))
}

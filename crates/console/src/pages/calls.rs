use axum::{extract::Query, response::Response};
use maud::{Markup, html};
use skillet_proto::v1::{Invocation, ListInvocationsRequest, ListInvocationsResponse, State};

use super::Listing;
use crate::{
    layout::Section,
    parts::{self, call_link, moment, next_page, span, time, word},
    visitor::Visitor,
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

pub async fn show(visitor: Visitor, Query(listing): Query<Listing>) -> Response {
    let request = ListInvocationsRequest {
        skill: listing.skill.trim().into(),
        caller: listing.caller.trim().into(),
        states: STATES
            .into_iter()
            .filter(|state| word(state.as_str_name()) == listing.state)
            .map(Into::into)
            .collect(),
        page_token: listing.page.clone(),
        ..Default::default()
    };
    let listed = visitor.skills().list_invocations(request).await;
    visitor.page(Section::Calls, "Calls", listed.map(|listed| content(&listing, listed.get_ref())))
}

fn content(listing: &Listing, listed: &ListInvocationsResponse) -> Markup {
    html! {
        h1 { "Calls" }
        form.row {
            input name="skill" placeholder="Skill" aria-label="Skill" value=(listing.skill);
            input name="caller" placeholder="Caller" aria-label="Caller" value=(listing.caller);
            select name="state" aria-label="State" {
                option value="" { "any state" }
                @for state in STATES.map(|state| word(state.as_str_name())) {
                    option value=(state) selected[state == listing.state] { (state.replace('_', " ")) }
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
                        td { (parts::state(call)) " " @if let Some(problem) = &call.problem { span.muted { (problem.code) } } }
                        td { (call.caller) }
                        td { (time(call.accepted_at)) }
                        td.number { (took(call).unwrap_or_default()) }
                    }
                }
            }
        }
        (next_page(&[("skill", &listing.skill), ("caller", &listing.caller), ("state", &listing.state)], &listed.next_page_token))
    }
}

fn took(call: &Invocation) -> Option<String> {
    Some(span(moment(call.finished_at)?.duration_since(moment(call.accepted_at)?).as_secs_f64()))
}

//! What a ticket shows of its call's work: the requests that went out, and the outputs of the finished steps.

use maud::{Markup, html};
use skillet_proto::v1::{Step, Ticket};

use crate::widgets::{json, time};

pub fn requests(ticket: &Ticket) -> Markup {
    html! {
        @if !ticket.requests.is_empty() { h2 { "Requests that went out" } }
        @for request in &ticket.requests {
            div.card {
                p { code { (request.shown_destination()) } }
                dl {
                    @if !request.step.is_empty() { dt { "Step" } dd { (request.step) } }
                    dt { "Sent" } dd { (time(request.at)) }
                    @if !request.idempotency_key.is_empty() { dt { "Idempotency key" } dd { code { (request.idempotency_key) } } }
                    @let headers = request.header_lines();
                    @if !headers.is_empty() { dt { "Headers" } dd { @for header in headers { div { (header) } } } }
                    dt { "Result" } dd { (request.shown_result()) }
                }
                @if request.body_bytes > 0 { pre { (skillet_proto::visible_json(&request.shown_body())) } }
            }
        }
        @if ticket.requests_left_out > 0 { p.muted { (ticket.requests_left_out) " more requests were not kept." } }
    }
}

pub fn outputs(steps: &[Step]) -> Markup {
    let finished: Vec<&Step> = steps.iter().filter(|step| step.output_bytes > 0).collect();
    html! {
        @if !finished.is_empty() { h2 { "Outputs of the finished steps" } }
        @for step in finished {
            h3 { (step.path) }
            @if step.output_json.is_empty() {
                (json(&step.output_start))
                p.muted { "This is only the start. The whole has " (step.output_bytes) " bytes." }
            } @else { (json(&step.output_json)) }
        }
    }
}

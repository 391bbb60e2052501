//! The `Tickets` service.

use skillet_engine::{Notification, Record, StepOutput, StepState, Target, Ticket, TicketId};
use skillet_proto::v1::{
    self, get_ticket_request::Id, resolve_ticket_request::Resolution, tickets_server::Tickets,
};
use skillet_skill::{Problem, hide_credentials};
use tonic::Request;

use super::{
    guard::open,
    sent_requests,
    status::{Reply, from_problem, reply},
};
use crate::api::messages::{invocation, wire};
use crate::{
    Router,
    calls::{AskedResolution, TicketAction, TicketDetails, TicketRef, WaitingFor},
    paging::{Page, PageRequest},
    problems::invalid,
};

#[tonic::async_trait]
impl Tickets for Router {
    async fn list_tickets(&self, request: Request<v1::ListTicketsRequest>) -> Reply<v1::ListTicketsResponse> {
        let (caller, request) = open(request)?;
        let only = match request.only() {
            v1::Waiting::Tickets => WaitingFor::Resolution,
            v1::Waiting::Confirmations => WaitingFor::Confirmation,
            v1::Waiting::Unspecified => WaitingFor::Anything,
        };
        let page = PageRequest { size: request.page_size, token: request.page_token };
        reply(self.tickets.list(&caller, only, page).await.map(list))
    }

    async fn get_ticket(&self, request: Request<v1::GetTicketRequest>) -> Reply<v1::Ticket> {
        let (caller, request) = open(request)?;
        let fix = "Set `ticket_id`, `invocation_id` or `request_id`.";
        let named = match request.id {
            Some(Id::TicketId(id)) => TicketRef::Ticket(id),
            Some(Id::InvocationId(id)) => TicketRef::Invocation(id),
            Some(Id::RequestId(id)) => TicketRef::Request(id),
            None => return reply(Err(invalid("No ticket is named.", fix))),
        };
        reply(self.tickets.get(&caller, named).await.map(in_full))
    }

    async fn resolve_ticket(&self, request: Request<v1::ResolveTicketRequest>) -> Reply<v1::Ticket> {
        let (caller, request) = open(request)?;
        let AskedResolution { ticket_id, action, note } = asked(request);
        let action = action.map_err(from_problem)?;
        reply(self.tickets.resolve(&caller, &ticket_id, action, note, false).await.map(in_full))
    }

    async fn resolve_tickets(
        &self,
        request: Request<v1::ResolveTicketsRequest>,
    ) -> Reply<v1::ResolveTicketsResponse> {
        let (caller, v1::ResolveTicketsRequest { resolutions, dry_run }) = open(request)?;
        let ids: Vec<String> = resolutions.iter().map(|request| request.ticket_id.clone()).collect();
        let results =
            self.tickets.resolve_all(&caller, resolutions.into_iter().map(asked).collect(), dry_run).await;
        reply(results.map(|results| v1::ResolveTicketsResponse {
            results: ids.into_iter().zip(results).map(result).collect(),
        }))
    }
}

fn asked(
    v1::ResolveTicketRequest { ticket_id, resolution, note }: v1::ResolveTicketRequest,
) -> AskedResolution {
    let action = match resolution {
        Some(Resolution::OutputJson(output)) => Ok(TicketAction::Output(output)),
        Some(Resolution::WholeOutputJson(output)) => Ok(TicketAction::WholeOutput(output)),
        Some(Resolution::Fail(message)) => Ok(TicketAction::Fail(message)),
        Some(Resolution::Rerun(())) => Ok(TicketAction::Rerun),
        Some(Resolution::StepOutput(step)) => {
            Ok(TicketAction::StepOutput { path: step.path, output: step.output_json })
        }
        None => {
            Err(invalid("No resolution is given.", "Set `output_json`, `fail`, `rerun` or `step_output`."))
        }
    };
    AskedResolution { ticket_id, action, note }
}

fn result((ticket_id, result): (String, Result<Record, Problem>)) -> v1::TicketResult {
    match result {
        Ok(record) => {
            let summary = invocation::summary(record.summary());
            let v1::Invocation { ticket_id: latest, once_keys, .. } = invocation::of(record);
            let call = v1::Invocation { ticket_id: latest, once_keys, problem: None, ..summary };
            v1::TicketResult { ticket_id, problem: None, invocation: Some(call) }
        }
        Err(problem) => {
            v1::TicketResult { ticket_id, problem: Some(wire::problem(problem)), invocation: None }
        }
    }
}

/// One ticket in full, with its call.
fn in_full(TicketDetails { record, number, plan, mut outputs }: TicketDetails) -> v1::Ticket {
    let Some(ticket) = record.tickets().find(|ticket| ticket.number == number) else {
        return v1::Ticket::default();
    };
    let earlier = record.tickets().take_while(|other| other.number < number);
    let mut shown = v1::Ticket {
        earlier: earlier.map(|ticket| own_fields(&record, ticket)).collect(),
        caller: record.call.caller.clone(),
        query: if let Target::Query(query) = &record.call.target { query.clone() } else { String::new() },
        arguments_json: record.call.arguments.as_str().into(),
        ..own_fields(&record, ticket)
    };
    let is_open = record.resolution_of(number).is_none();
    let progress = record.progress.clone();
    let sent = record.requests.clone();
    let mut invocation = invocation::of(record);
    if is_open {
        invocation.logs.clone_from(&shown.logs);
        shown.unfinished_steps = progress.unfinished_steps().into_iter().map(Into::into).collect();
        shown.steps_in_doubt = progress.steps_in_doubt().into_iter().map(Into::into).collect();
        shown.requests = sent.entries.into_iter().map(sent_requests::of).collect();
        shown.requests_left_out = sent.left_out;
        let to_come = plan.iter().flat_map(|plan| progress.steps_to_come(plan));
        shown.steps_to_come = to_come.map(|step| step.path).collect();
    }
    for (shown, step) in invocation.steps.iter_mut().zip(progress.steps) {
        (shown.output_json, shown.output_bytes) = match step.state {
            StepState::Done { output: Some(StepOutput::Inline(json)), .. } => {
                (hide_credentials(json.as_str()), json.as_str().len() as u64)
            }
            StepState::Done { output: Some(StepOutput::Blob(file)), .. } => {
                let start = outputs.remove(&step.path).unwrap_or_default();
                if start.len() as u64 == file.bytes {
                    (hide_credentials(&start), file.bytes)
                } else {
                    shown.output_start = hide_credentials(&start);
                    (String::new(), file.bytes)
                }
            }
            _ => continue,
        };
    }
    v1::Ticket { invocation: Some(invocation), ..shown }
}

/// A page of waiting calls. It holds only their small fields, so its size is bounded whatever the calls hold.
fn list(page: Page<Record>) -> v1::ListTicketsResponse {
    let mut list = v1::ListTicketsResponse { next_page_token: page.next_token, ..Default::default() };
    for record in page.items {
        let ticket = record.open_ticket().map(|ticket| own_fields(&record, ticket));
        let call = small_fields(record);
        match ticket {
            Some(ticket) => list.tickets.push(v1::Ticket {
                caller: call.caller.clone(),
                logs: String::new(),
                invocation: Some(call),
                ..ticket
            }),
            None => list.confirmations.push(call),
        }
    }
    list
}

fn small_fields(record: Record) -> v1::Invocation {
    let summary = invocation::summary(record.summary());
    let v1::Invocation { ticket_id, confirmation, .. } = invocation::of(record);
    let confirmation = confirmation.map(|asked| v1::Confirmation { arguments_json: String::new(), ..asked });
    v1::Invocation { ticket_id, confirmation, problem: None, ..summary }
}

fn own_fields(record: &Record, ticket: &Ticket) -> v1::Ticket {
    let Ticket { number, opened_at, cause, logs, notification } = ticket.clone();
    let resolution = record.resolution_of(number).cloned();
    v1::Ticket {
        ticket_id: TicketId { invocation: record.call.id.clone(), number }.to_string(),
        opened_at: Some(wire::timestamp(opened_at)),
        cause: Some(wire::problem(cause)),
        logs,
        webhook: Some(webhook(notification, resolution.is_none())),
        resolution: resolution.map(|closed| v1::Resolution {
            action: closed.action,
            step: closed.step.unwrap_or_default(),
            note: closed.note,
            by: closed.by,
            at: Some(wire::timestamp(closed.at)),
        }),
        ..Default::default()
    }
}

fn webhook(notification: Notification, open: bool) -> v1::Webhook {
    let state = match notification {
        Notification { delivered_at: Some(_), .. } => "delivered",
        Notification { last_error: Some(_), .. } => "failing",
        Notification { attempts: 1.., .. } => "sending",
        _ => "not_sent",
    };
    v1::Webhook {
        state: state.into(),
        attempts: notification.attempts,
        last_error: notification.last_error.unwrap_or_default(),
        next_attempt_at: notification.next_at.filter(|_| open).map(wire::timestamp),
        delivered_at: notification.delivered_at.map(wire::timestamp),
    }
}

use std::sync::Arc;

use skillet_engine::{InvocationId, Kept, Notice, Record, StepState, Target, TicketId};
use skillet_proto::v1::{
    self, get_ticket_request::Id, resolve_ticket_request::Resolution, tickets_server::Tickets,
};
use skillet_skill::Confirm;
use tonic::{Request, Response, Status};

use super::{guard::open, invocation, status::from_problem, wire};
use crate::{
    Router,
    router::invalid,
    tickets::{Answer, no_ticket},
};

const DEFAULT_PAGE_SIZE: u32 = 100;
const MOST_PAGE_SIZE: u32 = 200;

pub(super) struct Service(pub Arc<Router>);

#[tonic::async_trait]
impl Tickets for Service {
    async fn list_tickets(
        &self,
        request: Request<v1::ListTicketsRequest>,
    ) -> Result<Response<v1::ListTicketsResponse>, Status> {
        let (caller, v1::ListTicketsRequest { page_size, page_token }) = open(request)?;
        let page_size =
            if page_size == 0 { DEFAULT_PAGE_SIZE } else { page_size.min(MOST_PAGE_SIZE) } as usize;
        let mut position = wire::start(&page_token).map_err(from_problem)?;
        let mut page = v1::ListTicketsResponse::default();
        while let Some((at, record)) =
            self.0.store.ledger.next_waiting(position).await.map_err(|error| from_problem(error.into()))?
        {
            if page.tickets.len() + page.confirmations.len() == page_size {
                page.next_page_token = position.to_string();
                break;
            }
            position = at;
            if self.0.check_reader(&caller, &record.call).is_err() {
                continue;
            }
            if record.open_ticket().is_some() {
                let ticket = ticket(record);
                let invocation = ticket.invocation.map(outline);
                page.tickets.push(v1::Ticket {
                    invocation,
                    arguments_json: String::new(),
                    query: String::new(),
                    ..ticket
                });
            } else if record.call.pin.confirm == Confirm::Operator {
                page.confirmations.push(outline(invocation::of(record, false)));
            }
        }
        Ok(Response::new(page))
    }

    async fn get_ticket(
        &self,
        request: Request<v1::GetTicketRequest>,
    ) -> Result<Response<v1::Ticket>, Status> {
        let (caller, request) = open(request)?;
        let named = match &request.id {
            Some(Id::TicketId(id)) => TicketId::parse(id).map(|id| (id.invocation, Some(id.number))),
            Some(Id::InvocationId(id)) => InvocationId::parse(id).map(|id| (id, None)),
            None => {
                return Err(from_problem(invalid(
                    "No ticket is named.",
                    "Set `ticket_id` or `invocation_id`.",
                )));
            }
        };
        let (id, number) = named.ok_or_else(|| from_problem(no_ticket()))?;
        Ok(Response::new(ticket(self.0.ticket(&caller, &id, number).await.map_err(from_problem)?.record)))
    }

    async fn resolve_ticket(
        &self,
        request: Request<v1::ResolveTicketRequest>,
    ) -> Result<Response<v1::Ticket>, Status> {
        let (caller, request) = open(request)?;
        let id = TicketId::parse(&request.ticket_id).ok_or_else(|| from_problem(no_ticket()))?;
        let answer = match request.resolution {
            Some(Resolution::OutputJson(output)) => Answer::Output(output),
            Some(Resolution::Fail(message)) => Answer::Fail(message),
            Some(Resolution::Rerun(())) => Answer::Rerun,
            Some(Resolution::StepOutput(step)) => {
                Answer::StepOutput { path: step.path, output: step.output_json }
            }
            None => {
                return Err(from_problem(invalid(
                    "No resolution is given.",
                    "Set `output_json`, `fail`, `rerun` or `step_output`.",
                )));
            }
        };
        Ok(Response::new(ticket(
            self.0.resolve(&id, answer, request.note, &caller).await.map_err(from_problem)?,
        )))
    }
}

fn ticket(record: Record) -> v1::Ticket {
    let Some((id, ticket)) = record.ticket_id().zip(record.ticket.clone()) else {
        return v1::Ticket::default();
    };
    let (call, journal) = (record.call.clone(), record.progress.steps.clone());
    let mut invocation = invocation::of(record, false);
    invocation.logs.push_str(&ticket.logs);
    for (shown, step) in invocation.steps.iter_mut().zip(journal) {
        (shown.output_json, shown.output_bytes) = match step.state {
            StepState::Done { output: Some(Kept::Inline(json)), .. } => {
                (json.as_str().into(), json.as_str().len() as u64)
            }
            StepState::Done { output: Some(Kept::Blob(file)), .. } => (String::new(), file.bytes),
            _ => continue,
        };
    }
    v1::Ticket {
        ticket_id: id.to_string(),
        opened_at: Some(wire::timestamp(ticket.opened_at)),
        cause: Some(wire::problem(ticket.cause)),
        invocation: Some(invocation),
        caller: call.caller.clone(),
        query: if let Target::Query(query) = &call.target { query.clone() } else { String::new() },
        arguments_json: call.arguments.as_str().into(),
        webhook: Some(webhook(ticket.notice, ticket.resolution.is_none())),
        resolution: ticket.resolution.map(|closed| v1::Resolution {
            action: closed.action,
            note: closed.note,
            by: closed.by,
            at: Some(wire::timestamp(closed.at)),
        }),
    }
}

fn webhook(notice: Notice, open: bool) -> v1::Webhook {
    let state = match notice {
        Notice { delivered_at: Some(_), .. } => "delivered",
        Notice { last_error: Some(_), .. } => "failing",
        Notice { attempts: 1.., .. } => "sending",
        _ => "not_sent",
    };
    v1::Webhook {
        state: state.into(),
        attempts: notice.attempts,
        last_error: notice.last_error.unwrap_or_default(),
        next_attempt_at: notice.next_at.filter(|_| open).map(wire::timestamp),
        delivered_at: notice.delivered_at.map(wire::timestamp),
    }
}

/// Only what is small, whatever the call holds.
fn outline(call: v1::Invocation) -> v1::Invocation {
    v1::Invocation {
        invocation_id: call.invocation_id,
        request_id: call.request_id,
        caller: call.caller,
        skill: call.skill,
        version: call.version,
        state: call.state,
        attempts: call.attempts,
        accepted_at: call.accepted_at,
        ticket_id: call.ticket_id,
        confirmation: call
            .confirmation
            .map(|asked| v1::Confirmation { arguments_json: String::new(), ..asked }),
        ..Default::default()
    }
}

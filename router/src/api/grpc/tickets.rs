use std::sync::Arc;

use skillet_engine::{InvocationId, Record, TicketId};
use skillet_proto::v1::{
    self, get_ticket_request::Id, resolve_ticket_request::Resolution, tickets_server::Tickets,
};
use skillet_skill::Confirm;
use tonic::{Request, Response, Status};

use super::{guard::open, invocation, status::from_problem, ticket, wire};
use crate::{
    Router,
    calls::tickets::{Answer, no_ticket},
    router::invalid,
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
        let only = request.get_ref().only();
        let (caller, v1::ListTicketsRequest { page_size, page_token, .. }) = open(request)?;
        let page_size =
            if page_size == 0 { DEFAULT_PAGE_SIZE } else { page_size.min(MOST_PAGE_SIZE) } as usize;
        let mut position = wire::start(&page_token).map_err(from_problem)?;
        let mut page = v1::ListTicketsResponse::default();
        while let Some((at, record)) =
            self.0.store.ledger.next_waiting(position).await.map_err(|error| from_problem(error.into()))?
        {
            let ticket = ticket::listed(&record);
            let is_wanted = match ticket {
                Some(_) => only != v1::Waiting::Confirmations,
                None => only != v1::Waiting::Tickets && record.call.pin.confirm == Confirm::Operator,
            };
            if !is_wanted || self.0.check_reader(&caller, &record.call).is_err() {
                position = at;
                continue;
            }
            if page.tickets.len() + page.confirmations.len() == page_size {
                page.next_page_token = position.to_string();
                break;
            }
            position = at;
            let call = outline(invocation::of(record, false));
            match ticket {
                Some(ticket) => page.tickets.push(v1::Ticket { invocation: Some(call), ..ticket }),
                None => page.confirmations.push(call),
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
            Some(Id::RequestId(id)) => {
                Some((self.0.call_with_a_ticket(&caller, id).await.map_err(from_problem)?, None))
            }
            None => {
                return Err(from_problem(invalid(
                    "No ticket is named.",
                    "Set `ticket_id`, `invocation_id` or `request_id`.",
                )));
            }
        };
        let (id, number) = named.ok_or_else(|| from_problem(no_ticket()))?;
        let (entry, number) = self.0.ticket(&caller, &id, number).await.map_err(from_problem)?;
        Ok(self.whole(entry.record, number).await)
    }

    async fn resolve_ticket(
        &self,
        request: Request<v1::ResolveTicketRequest>,
    ) -> Result<Response<v1::Ticket>, Status> {
        let (caller, request) = open(request)?;
        let id = TicketId::parse(&request.ticket_id).ok_or_else(|| from_problem(no_ticket()))?;
        let answer = match request.resolution {
            Some(Resolution::OutputJson(output)) => Answer::Output(output),
            Some(Resolution::WholeOutputJson(output)) => Answer::WholeOutput(output),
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
        let record = self.0.resolve(&id, answer, request.note, &caller).await.map_err(from_problem)?;
        Ok(self.whole(record, id.number).await)
    }
}

impl Service {
    async fn whole(&self, record: Record, number: u32) -> Response<v1::Ticket> {
        let has_steps_left = record.open_ticket().is_some() && !record.progress.steps.is_empty();
        // A ticket must be readable even if its skills' files are not.
        let plan = if has_steps_left { self.0.plan_of(&record.call).await.ok() } else { None };
        Response::new(ticket::of(record, number, plan.as_ref()))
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

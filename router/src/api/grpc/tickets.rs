//! The `Tickets` service.

use std::sync::Arc;

use skillet_proto::v1::{
    self, get_ticket_request::Id, resolve_ticket_request::Resolution, tickets_server::Tickets,
};
use tonic::Request;

use super::{
    guard::open,
    status::{Reply, answer},
    ticket,
};
use crate::{
    Router,
    calls::{TicketAction, TicketRef, WaitingFor},
    paging::PageRequest,
    problems::invalid,
};

pub(super) struct Service(pub Arc<Router>);

#[tonic::async_trait]
impl Tickets for Service {
    async fn list_tickets(&self, request: Request<v1::ListTicketsRequest>) -> Reply<v1::ListTicketsResponse> {
        let (caller, request) = open(request)?;
        let only = match request.only() {
            v1::Waiting::Tickets => WaitingFor::Resolution,
            v1::Waiting::Confirmations => WaitingFor::Confirmation,
            v1::Waiting::Unspecified => WaitingFor::Anything,
        };
        let page = PageRequest { size: request.page_size, token: request.page_token };
        answer(async { self.0.tickets.list(&caller, only, page).await.map(ticket::list) }).await
    }

    async fn get_ticket(&self, request: Request<v1::GetTicketRequest>) -> Reply<v1::Ticket> {
        let (caller, request) = open(request)?;
        answer(async {
            let named = match request.id {
                Some(Id::TicketId(id)) => TicketRef::Ticket(id),
                Some(Id::InvocationId(id)) => TicketRef::Invocation(id),
                Some(Id::RequestId(id)) => TicketRef::Request(id),
                None => {
                    return Err(invalid(
                        "No ticket is named.",
                        "Set `ticket_id`, `invocation_id` or `request_id`.",
                    ));
                }
            };
            self.0.tickets.get(&caller, named).await.map(ticket::of)
        })
        .await
    }

    async fn resolve_ticket(&self, request: Request<v1::ResolveTicketRequest>) -> Reply<v1::Ticket> {
        let (caller, request) = open(request)?;
        answer(async {
            let action = match request.resolution {
                Some(Resolution::OutputJson(output)) => TicketAction::Output(output),
                Some(Resolution::WholeOutputJson(output)) => TicketAction::WholeOutput(output),
                Some(Resolution::Fail(message)) => TicketAction::Fail(message),
                Some(Resolution::Rerun(())) => TicketAction::Rerun,
                Some(Resolution::StepOutput(step)) => {
                    TicketAction::StepOutput { path: step.path, output: step.output_json }
                }
                None => {
                    return Err(invalid(
                        "No resolution is given.",
                        "Set `output_json`, `fail`, `rerun` or `step_output`.",
                    ));
                }
            };
            self.0.tickets.resolve(&caller, &request.ticket_id, action, request.note).await.map(ticket::of)
        })
        .await
    }
}

//! Resolves any number of tickets, in as many requests as a router's limits call for.

use skillet_proto::v1::{self, ResolveTicketRequest, TicketResult, resolve_ticket_request::Resolution};
use skillet_skill::{Code, Problem, Retry};

use crate::client::Client;

const BATCH_TICKETS: usize = 100;
/// Well under the 4 MiB of a gRPC request, with room for the ids and notes.
const BATCH_BYTES: usize = 1 << 20;

impl Client {
    /// Returns one result for each request, in the same order.
    pub async fn resolve_tickets(
        &self,
        requests: Vec<ResolveTicketRequest>,
        dry_run: bool,
    ) -> Vec<TicketResult> {
        let mut results = Vec::new();
        let mut outage = None;
        for resolutions in batches(requests) {
            let ids: Vec<String> = resolutions.iter().map(|request| request.ticket_id.clone()).collect();
            // Each batch would be retried for seconds, so an outage fails the remaining ones at once.
            let response = match outage.clone() {
                Some(problem) => Err(problem),
                None => self.send(v1::ResolveTicketsRequest { resolutions, dry_run }).await,
            };
            match response {
                Ok(response) => results.extend(response.results),
                Err(problem) => {
                    results.extend(ids.iter().map(|id| failed_resolution(id, problem.clone())));
                    outage = Some(problem).filter(|problem| problem.code == Code::UNAVAILABLE);
                }
            }
        }
        results
    }
}

/// The result for a ticket about which no router has answered.
pub fn failed_resolution(
    ticket_id: &str,
    Problem { code, message, fix, retry, .. }: Problem,
) -> TicketResult {
    let retry = match retry {
        Retry::SameId => v1::Retry::SameId,
        Retry::NewId => v1::Retry::NewId,
        Retry::Never => v1::Retry::Never,
    };
    let problem = v1::Problem { code: code.to_string(), message, fix, retry: retry.into() };
    TicketResult { ticket_id: ticket_id.into(), problem: Some(problem), invocation: None }
}

/// A request that is too large for any batch is sent alone, so that its refusal stops no other.
fn batches(requests: Vec<ResolveTicketRequest>) -> Vec<Vec<ResolveTicketRequest>> {
    let mut batches: Vec<Vec<ResolveTicketRequest>> = Vec::new();
    let mut bytes = 0;
    for request in requests {
        let size = request.note.len()
            + match &request.resolution {
                Some(
                    Resolution::OutputJson(text) | Resolution::WholeOutputJson(text) | Resolution::Fail(text),
                ) => text.len(),
                Some(Resolution::StepOutput(step)) => step.path.len() + step.output_json.len(),
                Some(Resolution::Rerun(())) | None => 0,
            };
        bytes += size;
        match batches.last_mut().filter(|batch| batch.len() < BATCH_TICKETS && bytes <= BATCH_BYTES) {
            Some(batch) => batch.push(request),
            None => {
                batches.push(vec![request]);
                bytes = size;
            }
        }
    }
    batches
}

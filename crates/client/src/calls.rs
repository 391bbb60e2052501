//! Makes calls, waits for their results, and finds calls and tickets by any of their ids.

use std::time::Duration;

use skillet_proto::v1::{
    self, Invocation, State, get_invocation_request::Id, get_ticket_request, read_output_request,
};
use skillet_skill::{Code, Problem, Retry};
use tokio::time::Instant;

use crate::client::Client;

/// The longest wait of one long poll. A router does not answer early when a call gets a ticket, so this bounds
/// how late a waiting caller hears of one.
const POLL_TIME: Duration = Duration::from_secs(2);
const INVOCATION_PREFIX: &str = "inv_";
const TICKET_PREFIX: &str = "tkt_";

impl Client {
    /// Makes a call, and waits for its result for one long poll, but not past `deadline`. Continue with [`Self::wait`].
    pub async fn invoke(&self, request: v1::InvokeRequest, deadline: Instant) -> Result<Invocation, Problem> {
        let wait = || poll_time(deadline).try_into().ok();
        self.retry(|| self.send_once(v1::InvokeRequest { wait: wait(), ..request.clone() })).await
    }

    /// Waits until the call has finished, it asks for a new confirmation, or `deadline` has passed, also through a
    /// router's restart.
    /// `on_ticket` gets the id of each ticket that the call waits on.
    pub async fn wait(
        &self,
        mut call: Invocation,
        deadline: Instant,
        on_ticket: impl Fn(&str),
    ) -> Result<Invocation, Problem> {
        let mut reported_ticket = String::new();
        let asked = |call: &Invocation| call.confirmation.as_ref().map(|confirmation| confirmation.number);
        let already_asked = asked(&call);
        while call.state().is_unfinished() && asked(&call) <= already_asked && Instant::now() < deadline {
            if call.state() == State::AwaitingHuman && reported_ticket != call.ticket_id {
                reported_ticket.clone_from(&call.ticket_id);
                on_ticket(&call.ticket_id);
            }
            let poll =
                || self.send_once(get(Id::InvocationId(call.invocation_id.clone()), poll_time(deadline)));
            let latest = self.retry(poll).await?;
            call = Invocation { replayed: call.replayed, ..latest };
        }
        Ok(call)
    }

    /// Replaces an output that came back shortened with all of it.
    pub async fn read_whole_output(&self, call: &mut Invocation) -> Result<(), Problem> {
        if call.shortened.take().is_none() {
            return Ok(());
        }
        call.output_json.clear();
        let mut next_offset = Some(0);
        while let Some(offset) = next_offset {
            let id = Some(read_output_request::Id::InvocationId(call.invocation_id.clone()));
            let page = self
                .send(v1::ReadOutputRequest { id, offset, limit: u32::MAX, ..Default::default() })
                .await?;
            call.output_json.push_str(&page.text);
            next_offset = page.next_offset;
        }
        Ok(())
    }

    /// Reads a page of what `path` selects in a call's output. A `limit` of 0 stands for the default.
    pub async fn select_output(
        &self,
        id: read_output_request::Id,
        path: &str,
        offset: u64,
        limit: u32,
    ) -> Result<v1::ReadOutputResponse, Problem> {
        let request = v1::ReadOutputRequest {
            id: Some(id),
            offset,
            limit,
            path: Some(path.into()),
            ..Default::default()
        };
        // An older router ignores the path, and would seem to have selected the start of the output.
        Some(self.send(request).await?).filter(|page| page.selection.is_some()).ok_or_else(|| {
            let fix = "Read the whole output, or have an operator upgrade the router.";
            Problem::new(Code::REQUEST_INVALID, "This router cannot select by a path.", fix, Retry::Never)
        })
    }

    /// Finds a call by its invocation id or its request id. Any text can be a request id, even one that looks like
    /// an invocation id, so the request id is tried last.
    pub async fn find_call(&self, id: &str) -> Result<Invocation, Problem> {
        if id.starts_with(INVOCATION_PREFIX) {
            match self.send(get(Id::InvocationId(id.into()), Duration::ZERO)).await {
                Err(problem) if problem.code == Code::INVOCATION_NOT_FOUND => {}
                found => return found,
            }
        }
        self.send(get(Id::RequestId(id.into()), Duration::ZERO)).await
    }

    /// Finds a ticket by its own id, or by the invocation id or request id of its call.
    pub async fn find_ticket(&self, id: &str) -> Result<v1::Ticket, Problem> {
        use get_ticket_request::Id;
        let get = |id| self.send(v1::GetTicketRequest { id: Some(id) });
        let likeliest = match id {
            _ if id.starts_with(TICKET_PREFIX) => Id::TicketId(id.into()),
            _ if id.starts_with(INVOCATION_PREFIX) => Id::InvocationId(id.into()),
            _ => return get(Id::RequestId(id.into())).await,
        };
        match get(likeliest).await {
            Err(missing) if missing.code == Code::TICKET_NOT_FOUND => {
                let by_request_id = get(Id::RequestId(id.into())).await;
                by_request_id.map_err(|problem| if problem.code == missing.code { missing } else { problem })
            }
            found => found,
        }
    }
}

fn get(id: Id, wait: Duration) -> v1::GetInvocationRequest {
    v1::GetInvocationRequest { id: Some(id), wait: wait.try_into().ok(), ..Default::default() }
}

fn poll_time(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now()).min(POLL_TIME)
}

//! Selects tickets by the flags that `tickets` and `tickets resolve` share.
//!
//! The filter is applied here and not by the router, because an older router would ignore it, and every open ticket
//! would then be resolved.

use jiff::Timestamp;
use skillet_client::Client;
use skillet_proto::v1::{self, Invocation, ListTicketsResponse};
use skillet_skill::Problem;

use crate::args::TicketFilter;

impl TicketFilter {
    /// Lists the open tickets that match, and the calls to confirm that do. Those have no cause.
    pub(super) async fn list(&self, client: &Client) -> Result<ListTicketsResponse, Problem> {
        let mut listed = client.list_all(v1::ListTicketsRequest::default()).await?;
        listed.tickets.retain(|ticket| {
            let cause = ticket.cause.as_ref().map_or("", |cause| &cause.code);
            ticket.invocation.as_ref().is_some_and(|call| self.matches(call, cause, ticket.opened_at))
        });
        listed.confirmations.retain(|call| self.matches(call, "", call.accepted_at));
        Ok(listed)
    }

    fn matches(&self, call: &Invocation, cause: &str, opened_at: Option<prost_types::Timestamp>) -> bool {
        let is_its_skill =
            |skill: &str| skill == call.skill || skill == format!("{}@{}", call.skill, call.version);
        let is_in_time =
            |at| self.since.is_none_or(|since| since <= at) && self.until.is_none_or(|until| at < until);
        self.skill.as_deref().is_none_or(is_its_skill)
            && self.cause.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(cause))
            && self.caller.as_ref().is_none_or(|caller| *caller == call.caller)
            && moment(opened_at).is_some_and(is_in_time)
    }
}

/// Returns the earliest `--until` that selects all of `tickets`, and so none that opens later.
pub(super) fn just_after(tickets: &[v1::Ticket]) -> Option<Timestamp> {
    let latest = tickets.iter().filter_map(|ticket| moment(ticket.opened_at)).max()?;
    Timestamp::from_nanosecond(latest.as_nanosecond() + 1).ok()
}

fn moment(at: Option<prost_types::Timestamp>) -> Option<Timestamp> {
    Timestamp::new(at?.seconds, at?.nanos).ok()
}

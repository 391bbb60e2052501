//! Whether a new call needs confirmation, and who may answer what a call asks of a person.

use jiff::Timestamp;
use skillet_engine::{Answer, Call, ConfirmationRequest, Intervention, Record, Signature};
use skillet_isolate::skills as isolated;
use skillet_skill::{Code, Confirm, Confirmations, Demand, Problem, Retry};

use super::resolution::TicketAction;
use crate::{
    access::{Caller, Role},
    problems::invalid,
};

/// The limit on what a person writes about a call, a ticket or a key.
pub(super) const MAX_REASON_CHARS: usize = 1000;

/// What a person says to a request for confirmation.
#[derive(Default)]
pub struct Decision {
    /// The number of the request. Without it, a confirmation is of the first request, and a refusal of the open one.
    pub number: Option<u32>,
    pub reason: String,
}

/// Evaluates the conditions of the call's own skill, and leaves in the call those of the skills that it calls.
pub(super) async fn demand_at_start(
    call: &mut Call,
    Confirmations { always, mut conditions }: Confirmations,
    owner: &str,
) -> Result<Demand, Problem> {
    let mut demand = always;
    if conditions.cover(&call.pin.name) {
        let globals = call.scope();
        let holds = |scope, when| isolated::holds_for_request(owner, scope, when);
        // Boxed, so that the future of every call does not carry the room for this path.
        let raised = Box::pin(conditions.raise(demand, &call.pin.name, &globals, &call.arguments, holds));
        demand = raised.await.map_err(|failure| {
            let code =
                if failure.problem.code == Code::OVERLOADED { Code::OVERLOADED } else { Code::UNAVAILABLE };
            Problem::new(code, failure.problem.message, "Send it again shortly.", Retry::SameId)
        })?;
    }
    conditions.retain(|skill| call.skills.keys().any(|called| called.name == *skill));
    call.conditions = conditions;
    call.pin.confirm = demand.by;
    Ok(demand)
}

pub(super) fn signature(caller: &Caller, reason: &str, at: Timestamp) -> Result<Signature, Problem> {
    if reason.chars().count() > MAX_REASON_CHARS {
        return Err(invalid(format!("The reason is over {MAX_REASON_CHARS} characters."), "Shorten it."));
    }
    Ok(Signature { by: caller.name.clone(), at, reason: reason.trim().into() })
}

/// An approver reads a call that waits for staff, or has done so, and no other.
pub(super) fn concerns_approver(caller: &Caller, record: &Record) -> bool {
    caller.has_role(Role::Approver) && (record.ticket.is_some() || record.has_asked_an_operator())
}

/// The record that a request is answered with, which must not be stored. Only staff read tickets, and so their notes.
/// An end user learns what was done and when, but not by whom or why.
pub(super) fn as_seen_by(caller: &Caller, mut record: Record) -> Record {
    for entry in record.history.iter_mut().filter(|_| !caller.has_role(Role::Approver)) {
        let (by, reason) = match entry {
            Intervention::Resolve { resolution, .. } => {
                resolution.note.clear();
                (&mut resolution.by, &mut resolution.note)
            }
            Intervention::Confirm(Answer { signature, .. })
            | Intervention::Decline(Answer { signature, .. })
            | Intervention::Cancel(signature) => (&mut signature.by, &mut signature.reason),
        };
        if caller.subject.is_some() {
            by.clear();
            reason.clear();
        }
    }
    record
}

pub(super) fn check_confirmer(
    caller: &Caller,
    call: &Call,
    request: &ConfirmationRequest,
) -> Result<(), Problem> {
    const ACTION: &str = "confirm this call";
    if request.demand.by == Confirm::Caller {
        if call.caller != caller.name {
            return Err(caller.denied(ACTION, "Only its own caller can."));
        }
        if call.subject != caller.subject {
            let problem = caller.denied(ACTION, "Only a request with the call's subject can.");
            let fix = "Have the end user agree, and confirm with their subject.".into();
            return Err(Problem { fix, ..problem });
        }
        return Ok(());
    }
    caller.require_role(&[Role::Approver, Role::Operator], ACTION)?;
    check_not_involved(caller, call, ACTION)
}

/// An operator may settle the ticket of its own call, but not have it go on if someone else had to approve it. A rerun
/// repeats the approved work, and a step's output can change what the later steps do.
pub(super) fn check_resolver(
    caller: &Caller,
    record: &Record,
    action: &TicketAction,
    note: &str,
) -> Result<(), Problem> {
    let goes_on = matches!(action, TicketAction::Rerun | TicketAction::StepOutput { .. });
    if !caller.has_role(Role::Operator) || (goes_on && record.has_asked_an_operator()) {
        check_not_involved(caller, &record.call, "resolve this ticket")?;
    }
    if goes_on { record.check_room_to_go_on(note) } else { Ok(()) }
}

fn check_not_involved(caller: &Caller, call: &Call, action: &str) -> Result<(), Problem> {
    let why = match &caller.name {
        _ if !caller.is_listed => return Ok(()),
        name if *name == call.caller => "It made the call itself.",
        name if Some(name) == call.subject.as_ref() => "It is the call's subject.",
        _ => return Ok(()),
    };
    Err(Problem { fix: "Ask another approver or operator.".into(), ..caller.denied(action, why) })
}

//! What became of each ticket that was resolved in bulk.

use itertools::Itertools;
use serde_json::{Value, json};
use skillet_proto::v1::{State, TicketResult};
use skillet_skill::{Code, Problem, Retry};

use super::format::{array, body, optional, problem};
use crate::report::Report;

pub struct TicketOutcome {
    /// The id as the user gave it.
    pub id: String,
    pub result: TicketResult,
}

pub fn report(outcomes: &[TicketOutcome], dry_run: bool) -> Report {
    let verb = if dry_run { "would resolve" } else { "resolved" };
    let failed = outcomes.iter().filter(|outcome| outcome.result.problem.is_some()).count();
    let resolved = outcomes.len() - failed;
    let total = match (outcomes.len(), dry_run) {
        (0, _) => "No open ticket was selected.".into(),
        (_, true) => format!("{resolved} would be resolved, and {failed} would not. Nothing was changed."),
        (_, false) => format!("{resolved} resolved, {failed} not resolved."),
    };
    let text = outcomes.iter().map(|outcome| line(outcome, verb, dry_run)).chain([total]).join("\n");
    let results = array(outcomes, json);
    let report = Report::done(
        json!({"dry_run": dry_run, "resolved": resolved, "failed": failed, "results": results}),
        text,
    );
    if failed == 0 {
        return report;
    }
    let message = format!("{failed} of {} tickets could not be resolved.", outcomes.len());
    let fix = "Each has its own problem. Repeating a resolution by its ticket id is safe.";
    report.and_failure(Problem::new(Code::COMMAND_FAILED, message, fix, Retry::SameId)).with_stderr("")
}

fn line(TicketOutcome { id, result }: &TicketOutcome, verb: &str, dry_run: bool) -> String {
    let line = match (&result.problem, &result.invocation) {
        (None, Some(call)) => {
            let now = match call.ticket_id == result.ticket_id {
                true if dry_run => String::new(),
                true => format!("  now {}", call.state().label()),
                false => format!("  has another ticket, {}", call.ticket_id),
            };
            let keeps_a_key = call.state() == State::Failed && call.once_keys.iter().any(|key| key.kept);
            let now = if keeps_a_key { now + ", and keeps its key" } else { now };
            format!("{verb}  {}  {}  {}{now}", result.ticket_id, call.skill, call.request_id)
        }
        (problem, _) => format!("not resolved  {id}  {}", problem.clone().unwrap_or_default()),
    };
    // A request id can be any text, and must not look like another ticket's line.
    line.replace(['\r', '\n'], " ")
}

fn json(TicketOutcome { id, result }: &TicketOutcome) -> Value {
    let call = result.invocation.as_ref();
    json!({
        "id": id,
        "ticket_id": optional(&result.ticket_id),
        "problem": problem(result.problem.as_ref()),
        "invocation_id": call.map(|call| &call.invocation_id),
        "invocation_state": call.map(|call| call.state().label()),
        "request_id": call.map(|call| &call.request_id),
        "skill": call.map(|call| &call.skill),
        "once_keys": call.map(|call| array(&call.once_keys, body::<skillet_http_api::OnceKey, _>)),
        "latest_ticket_id": call.map(|call| &call.ticket_id),
    })
}

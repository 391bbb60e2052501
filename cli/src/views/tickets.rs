//! Tickets, and the calls that wait for confirmation.

use itertools::Itertools;
use serde_json::{Value, json};
use skillet_proto::{
    v1::{ListTicketsResponse, Resolution, Ticket, Webhook},
    visible_json,
};

use super::{
    format::{array, body, cells, clock, detail, embedded, listing, optional, problem, time},
    invocation, once, people, sent_requests, steps,
};
use crate::report::Report;

pub fn list(ListTicketsResponse { tickets, confirmations, .. }: &ListTicketsResponse) -> Report {
    let rows = tickets.iter().map(|ticket| {
        let skill = ticket.invocation.as_ref().map_or("", |call| &call.skill);
        let cause = ticket.cause.as_ref().map_or("", |cause| &cause.code);
        let webhook = ticket.webhook.as_ref().map_or("", |webhook| &webhook.state).replace('_', " ");
        cells([&ticket.ticket_id, &clock(ticket.opened_at), &skill, &cause, &webhook])
    });
    let open = listing(["TICKET", "OPENED", "SKILL", "CAUSE", "WEBHOOK"], rows);
    let mut parts = vec![open.unwrap_or("No open tickets.".into())];
    let rows = confirmations.iter().map(|call| {
        let asked = call.confirmation.clone().unwrap_or_default();
        let step = optional(&asked.step).unwrap_or("-");
        cells([&call.invocation_id, &call.skill, &clock(asked.expires_at), &asked.number, &step])
    });
    parts.extend(listing(["TO CONFIRM", "SKILL", "EXPIRES", "NUMBER", "STEP"], rows));
    let json =
        json!({"tickets": array(tickets, json), "confirmations": array(confirmations, invocation::json)});
    Report::done(json, parts.join("\n\n"))
}

pub fn show(ticket: &Ticket) -> Report {
    let call = ticket.invocation.clone().unwrap_or_default();
    let output = match (ticket.steps_in_doubt.first(), ticket.unfinished_steps.last()) {
        (Some(step), _) => format!("--step {step} --output JSON"),
        (None, Some(step)) => format!("--output JSON [--step {step}]"),
        (None, None) => "--output JSON".into(),
    };
    let next = format!("skillet tickets resolve {} ({output} | --fail MESSAGE | --rerun)", ticket.ticket_id);
    let cancellations =
        call.interventions.iter().filter(|entry| ["cancel", "decline"].contains(&&*entry.action));
    let details = [
        ("cause", ticket.cause.clone().unwrap_or_default().to_string()),
        ("opened", clock(ticket.opened_at)),
        ("cancelled", cancellations.map(people::intervention_line).join("\n")),
        ("caller", ticket.caller.clone()),
        ("subject", call.subject),
        ("request id", call.request_id),
        ("invocation", call.invocation_id),
        ("query", ticket.query.clone()),
        ("arguments", visible_json(&ticket.arguments_json)),
        ("steps", steps::step_lines(&call.steps)),
        ("outputs", steps::output_lines(&call.steps)),
        ("requests", sent_requests::lines(ticket)),
        ("in doubt", ticket.steps_in_doubt.join(", ")),
        ("to come", ticket.steps_to_come.join(", ")),
        ("fallbacks", steps::fallback_lines(&call.fallbacks)),
        ("logs", ticket.logs.clone()),
        ("earlier", ticket.earlier.iter().map(earlier).join("\n")),
        ("webhook", ticket.webhook.as_ref().map(webhook).unwrap_or_default()),
        ticket.resolution.as_ref().map_or(("next", next), |closed| ("resolved", resolution(closed))),
    ];
    let head = format!("{}  {}  {}@{}", state(ticket), ticket.ticket_id, call.skill, call.version);
    let details = details.iter().filter_map(|(label, value)| detail(label, value));
    Report::done(json(ticket), [head].into_iter().chain(details).join("\n"))
}

pub fn resolved(ticket: &Ticket) -> Report {
    let call = ticket.invocation.clone().unwrap_or_default();
    let now = format!("The call {} is now {}.", call.invocation_id, call.state().label());
    let mut text = format!("resolved  {}\n{now}", ticket.ticket_id);
    if call.ticket_id != ticket.ticket_id {
        text += &format!(" It has another ticket, {}.", call.ticket_id);
    }
    if call.output_json.is_empty() {
        text += &once::why_kept(&call.once_keys);
    }
    Report::done(json(ticket), text)
}

/// Each row has a ticket id, a skill, a caller and a request id.
pub fn restored(rows: Vec<[String; 4]>) -> Report {
    let tickets = array(
        &rows,
        |[ticket_id, skill, caller, request_id]| json!({"ticket_id": ticket_id, "skill": skill, "caller": caller, "request_id": request_id}),
    );
    let listed = listing(["TICKET", "SKILL", "CALLER", "REQUEST ID"], rows.into_iter());
    let listed = listed.unwrap_or("No unfinished call has irreversible work.".into());
    let text = format!("{listed}\nThe routers and workers can now start.");
    Report::done(json!({"tickets": tickets}), text)
}

fn resolution(closed: &Resolution) -> String {
    let action = format!("{} {}", closed.action, closed.step);
    format!("{} by {} at {}. {}", action.trim_end(), closed.by, clock(closed.at), closed.note)
}

fn earlier(ticket @ Ticket { ticket_id, logs, .. }: &Ticket) -> String {
    let cause = ticket.cause.clone().unwrap_or_default();
    let resolved = ticket.resolution.as_ref().map(resolution).unwrap_or_default();
    let lines = format!("{ticket_id}  {}: {}\nresolved: {resolved}\n{logs}", cause.code, cause.message);
    lines.trim_end().replace('\n', "\n  ")
}

fn state(ticket: &Ticket) -> &'static str {
    if ticket.resolution.is_some() { "resolved" } else { "open" }
}

fn webhook(Webhook { state, attempts, last_error, next_attempt_at, delivered_at }: &Webhook) -> String {
    match (state.as_str(), *next_attempt_at) {
        ("delivered", _) => format!("delivered at {}", clock(*delivered_at)),
        ("failing", None) => format!("never delivered: {last_error}"),
        ("failing", next) => format!("failing: {last_error}. Attempt {} at {}", attempts + 1, clock(next)),
        ("not_sent", _) => "not sent; a router sends it if it has --webhook".into(),
        (other, _) => other.into(),
    }
}

fn json(ticket: &Ticket) -> Value {
    let call = ticket.invocation.clone().unwrap_or_default();
    json!({
        "ticket_id": ticket.ticket_id,
        "state": state(ticket),
        "opened_at": time(ticket.opened_at),
        "cause": problem(ticket.cause.as_ref()),
        "invocation_id": call.invocation_id,
        "invocation_state": call.state().label(),
        "request_id": call.request_id,
        "caller": ticket.caller,
        "subject": optional(&call.subject),
        "skill": call.skill,
        "version": call.version,
        "query": optional(&ticket.query),
        "arguments": embedded(&ticket.arguments_json),
        "steps": array(&call.steps, body::<skillet_http_api::Step, _>),
        "requests": array(&ticket.requests, sent_requests::json),
        "requests_left_out": ticket.requests_left_out,
        "fallbacks": array(&call.fallbacks, body::<skillet_http_api::Fallback, _>),
        "logs": ticket.logs,
        "webhook": ticket.webhook.as_ref().map(|webhook| json!({
            "state": webhook.state,
            "attempts": webhook.attempts,
            "last_error": optional(&webhook.last_error),
            "next_attempt_at": time(webhook.next_attempt_at),
            "delivered_at": time(webhook.delivered_at),
        })),
        "resolution": ticket.resolution.as_ref().map(resolution_json),
        "unfinished_steps": ticket.unfinished_steps,
        "steps_in_doubt": ticket.steps_in_doubt,
        "steps_to_come": ticket.steps_to_come,
        "earlier": array(&ticket.earlier, |earlier| json!({
            "ticket_id": earlier.ticket_id,
            "opened_at": time(earlier.opened_at),
            "cause": problem(earlier.cause.as_ref()),
            "logs": earlier.logs,
            "resolution": earlier.resolution.as_ref().map(resolution_json),
        })),
    })
}

fn resolution_json(Resolution { action, step, note, by, at }: &Resolution) -> Value {
    json!({"action": action, "step": optional(step), "note": optional(note), "by": by, "at": time(*at)})
}

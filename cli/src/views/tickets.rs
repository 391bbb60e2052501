//! Tickets, and the calls that wait for confirmation.

use serde_json::{Value, json};
use skillet_proto::v1::{ListTicketsResponse, Resolution, Ticket, Webhook};

use super::{
    format::{clock, detail, embedded, optional, problem, table, time},
    invocation, steps,
};
use crate::report::Report;

pub fn list(ListTicketsResponse { tickets, confirmations, .. }: &ListTicketsResponse) -> Report {
    let rows = tickets.iter().map(|ticket| {
        let skill = ticket.invocation.as_ref().map(|call| call.skill.clone()).unwrap_or_default();
        let cause = ticket.cause.as_ref().map(|cause| cause.code.clone()).unwrap_or_default();
        let webhook =
            ticket.webhook.as_ref().map(|webhook| webhook.state.replace('_', " ")).unwrap_or_default();
        [ticket.ticket_id.clone(), clock(ticket.opened_at), skill, cause, webhook]
    });
    let mut text = match tickets.len() {
        0 => "No open tickets.".into(),
        _ => table(["TICKET", "OPENED", "SKILL", "CAUSE", "WEBHOOK"], rows),
    };
    if !confirmations.is_empty() {
        let rows = confirmations.iter().map(|call| {
            [
                call.invocation_id.clone(),
                call.skill.clone(),
                clock(call.confirmation.as_ref().and_then(|asked| asked.expires_at)),
            ]
        });
        text += &format!("\n\n{}", table(["TO CONFIRM", "SKILL", "EXPIRES"], rows));
    }
    let confirmations: Value = confirmations.iter().map(invocation::json).collect();
    Report::done(
        json!({"tickets": tickets.iter().map(json).collect::<Value>(), "confirmations": confirmations}),
        text,
    )
}

pub fn show(ticket: &Ticket) -> Report {
    let call = ticket.invocation.clone().unwrap_or_default();
    let cause = ticket.cause.clone().unwrap_or_default();
    let output = match ticket.steps_in_doubt.first() {
        Some(step) => format!("--step {step} --output JSON"),
        None => "--output JSON [--step NAME]".into(),
    };
    let next = format!("skillet tickets resolve {} ({output} | --fail MESSAGE | --rerun)", ticket.ticket_id);
    let details = [
        ("cause", format!("{} | {} | {}", cause.code, cause.message, cause.fix)),
        ("opened", clock(ticket.opened_at)),
        ("caller", ticket.caller.clone()),
        ("request id", call.request_id),
        ("invocation", call.invocation_id),
        ("query", ticket.query.clone()),
        ("arguments", ticket.arguments_json.clone()),
        ("steps", steps::step_lines(&call.steps)),
        ("in doubt", ticket.steps_in_doubt.join(", ")),
        ("to come", ticket.steps_to_come.join(", ")),
        ("fallbacks", steps::fallback_lines(&call.fallbacks)),
        ("logs", ticket.logs.clone()),
        ("earlier", ticket.earlier.iter().map(earlier).collect::<Vec<_>>().join("\n")),
        ("webhook", ticket.webhook.as_ref().map(webhook).unwrap_or_default()),
        ticket.resolution.as_ref().map_or(("next", next), |closed| ("resolved", resolution(closed))),
    ];
    let head = format!("{}  {}  {}@{}", state(ticket), ticket.ticket_id, call.skill, call.version);
    let details = details
        .iter()
        .filter(|(_, value)| !value.trim().is_empty())
        .map(|(label, value)| detail(label, value));
    Report::done(json(ticket), [head].into_iter().chain(details).collect::<Vec<_>>().join("\n"))
}

pub fn resolved(ticket: &Ticket) -> Report {
    let call = ticket.invocation.clone().unwrap_or_default();
    let mut text = format!(
        "resolved  {}\nThe call {} is now {}.",
        ticket.ticket_id,
        call.invocation_id,
        call.state().label()
    );
    if call.ticket_id != ticket.ticket_id {
        text += &format!(" It has another ticket, {}.", call.ticket_id);
    }
    Report::done(json(ticket), text)
}

/// Each row has a ticket id, a skill, a caller and a request id.
pub fn restored(rows: Vec<[String; 4]>) -> Report {
    let tickets = rows.iter().map(|[ticket_id, skill, caller, request_id]| {
        json!({"ticket_id": ticket_id, "skill": skill, "caller": caller, "request_id": request_id})
    });
    let tickets: Value = tickets.collect();
    let listed = match rows.is_empty() {
        true => "No unfinished call has irreversible work.".into(),
        false => table(["TICKET", "SKILL", "CALLER", "REQUEST ID"], rows),
    };
    let text = format!("{listed}\nThe routers and workers can now start.");
    Report::done(json!({"tickets": tickets}), text)
}

fn resolution(closed: &Resolution) -> String {
    let action = format!("{} {}", closed.action, closed.step);
    format!("{} by {} at {}. {}", action.trim_end(), closed.by, clock(closed.at), closed.note)
}

fn earlier(ticket: &Ticket) -> String {
    let cause = ticket.cause.clone().unwrap_or_default();
    let resolved = ticket.resolution.as_ref().map(resolution).unwrap_or_default();
    let lines = format!(
        "{}  {}: {}\nresolved: {resolved}\n{}",
        ticket.ticket_id, cause.code, cause.message, ticket.logs
    );
    lines.trim_end().replace('\n', "\n  ")
}

fn state(ticket: &Ticket) -> &'static str {
    if ticket.resolution.is_some() { "resolved" } else { "open" }
}

fn webhook(webhook: &Webhook) -> String {
    match (webhook.state.as_str(), webhook.next_attempt_at) {
        ("delivered", _) => format!("delivered at {}", clock(webhook.delivered_at)),
        ("failing", Some(next)) => format!(
            "failing: {}. Attempt {} at {}",
            webhook.last_error,
            webhook.attempts + 1,
            clock(Some(next))
        ),
        ("failing", None) => format!("never delivered: {}", webhook.last_error),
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
        "skill": call.skill,
        "version": call.version,
        "query": optional(&ticket.query),
        "arguments": embedded(&ticket.arguments_json),
        "steps": call.steps.iter().map(steps::step).collect::<Value>(),
        "fallbacks": call.fallbacks.iter().map(steps::fallback).collect::<Value>(),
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
        "earlier": ticket.earlier.iter().map(|earlier| json!({
            "ticket_id": earlier.ticket_id,
            "opened_at": time(earlier.opened_at),
            "cause": problem(earlier.cause.as_ref()),
            "logs": earlier.logs,
            "resolution": earlier.resolution.as_ref().map(resolution_json),
        })).collect::<Value>(),
    })
}

fn resolution_json(closed: &Resolution) -> Value {
    json!({
        "action": closed.action,
        "step": optional(&closed.step),
        "note": optional(&closed.note),
        "by": closed.by,
        "at": time(closed.at),
    })
}

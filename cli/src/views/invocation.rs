//! One call and its result.

use serde_json::{Value, json};
use skillet_proto::v1::{Invocation, State};
use skillet_skill::{Code, Problem, text::size};

use super::{
    format::{clock, duration, embedded, millis, optional, problem, time},
    routing, steps,
};
use crate::report::{Exit, Report};

pub fn report(call: &Invocation) -> Report {
    let exit = match call.state() {
        State::Succeeded | State::Degraded => Exit::Done,
        state if state.is_unfinished() => Exit::StillWaiting,
        _ => Exit::Failed,
    };
    Report { exit, ..Report::done(json(call), text(call)) }
}

/// Reports a request that made no call. Its JSON has the shape of a call, so that scripts need only one parser.
pub fn refused(request_id: &str, problem: Problem) -> Report {
    // After an outage the state is unknown, because the call may have been accepted.
    let state = if problem.code == Code::UNAVAILABLE { State::Unspecified } else { State::Rejected };
    let mut json =
        json(&Invocation { request_id: request_id.into(), state: state.into(), ..Default::default() });
    json["problem"] = json!(problem);
    Report { json, ..problem.into() }
}

pub(super) fn json(call: &Invocation) -> Value {
    json!({
        "invocation_id": optional(&call.invocation_id),
        "request_id": optional(&call.request_id),
        "caller": optional(&call.caller),
        "skill": optional(&call.skill),
        "version": optional(&call.version),
        "state": (call.state() != State::Unspecified).then(|| call.state().label()),
        "output": embedded(&call.output_json),
        "summary": optional(&call.summary),
        "problem": problem(call.problem.as_ref()),
        "repairs": call.repairs.iter().map(|repair| json!({"path": repair.path, "change": repair.change})).collect::<Value>(),
        "replayed": call.replayed,
        "attempts": call.attempts,
        "accepted_at": time(call.accepted_at),
        "finished_at": time(call.finished_at),
        "usage": call.usage.map(|usage| json!({
            "fuel": usage.fuel,
            "peak_memory_bytes": usage.peak_memory_bytes,
            "queue_wait_ms": millis(usage.queue_wait),
            "run_time_ms": millis(usage.run_time),
        })),
        "shortened": call.shortened.as_ref().map(|shortened| json!({
            "total_bytes": shortened.total_bytes,
            "cuts": shortened.cuts.iter().map(|cut| json!({"path": cut.path, "shown": cut.shown, "total": cut.total})).collect::<Value>(),
        })),
        "logs": call.logs,
        "route_id": optional(&call.route_id),
        "question": optional(&call.question),
        "candidates": routing::candidates(&call.candidates),
        "intents": routing::intents(&call.intents),
        "steps": call.steps.iter().map(steps::step).collect::<Value>(),
        "fallbacks": call.fallbacks.iter().map(steps::fallback).collect::<Value>(),
        "degraded": call.degraded.as_ref().map(|why| json!({"skill": why.skill, "message": why.message, "cause": problem(why.cause.as_ref())})),
        "ticket_id": optional(&call.ticket_id),
        "confirmation": call.confirmation.as_ref().map(|confirmation| json!({
            "by": confirmation.by,
            "arguments": embedded(&confirmation.arguments_json),
            "expires_at": time(confirmation.expires_at),
        })),
        "retry_at": time(call.retry_at),
    })
}

fn text(call: &Invocation) -> String {
    let skill = optional(&call.skill).map(|name| format!("  {name}@{}", call.version)).unwrap_or_default();
    let replayed = if call.replayed { "  (replayed)" } else { "" };
    let mut lines = vec![format!("{}{skill}{replayed}", call.state().label())];
    // With no summarizer, the summary only repeats the start of the output.
    lines.extend(optional(&call.summary).filter(|summary| *summary != call.output_json).map(String::from));
    lines.extend(
        call.problem
            .as_ref()
            .map(|problem| format!("{} | {} | {}", problem.code, problem.message, problem.fix)),
    );
    lines.extend(optional(&call.output_json).map(|output| format!("{:#}", embedded(output))));
    let mut detail = |label: &str, value: String| {
        lines.extend(optional(value.trim()).map(|_| super::format::detail(label, &value)))
    };

    detail("ask", call.question.clone());
    if let Some(confirmation) = &call.confirmation {
        detail("arguments", skillet_proto::visible_json(&confirmation.arguments_json));
        detail("expires", clock(confirmation.expires_at));
    }
    if let Some(shortened) = &call.shortened {
        detail("shortened", format!("from {}; add --full for all of it", size(shortened.total_bytes)));
        for cut in &shortened.cuts {
            detail(
                "",
                format!("{}: {} of {} shown", optional(&cut.path).unwrap_or("output"), cut.shown, cut.total),
            );
        }
    }
    for repair in &call.repairs {
        detail("repaired", format!("{}: {}", optional(&repair.path).unwrap_or("arguments"), repair.change));
    }
    detail("steps", steps::step_lines(&call.steps));
    detail("fallbacks", steps::fallback_lines(&call.fallbacks));
    for intervention in &call.interventions {
        detail(
            &intervention.action.replace('_', " "),
            format!("{} by {} at {}", intervention.step, intervention.by, clock(intervention.at))
                .trim()
                .into(),
        );
    }
    detail("retry at", clock(call.retry_at));
    detail("logs", call.logs.trim().into());
    if let Some(usage) = call.usage {
        let (ran, queued, memory) =
            (duration(usage.run_time), duration(usage.queue_wait), size(usage.peak_memory_bytes));
        detail(
            "used",
            format!(
                "{ran:.1?} running, {queued:.1?} queued, {} fuel, {memory}, attempt {}",
                usage.fuel, call.attempts
            ),
        );
    }
    if !call.invocation_id.is_empty() {
        detail("request id", call.request_id.clone());
        detail("invocation", call.invocation_id.clone());
    }
    detail("route id", call.route_id.clone());
    detail("ticket", call.ticket_id.clone());
    match call.state() {
        State::NeedsConfirmation => detail("next", format!("skillet confirm {}", call.invocation_id)),
        State::AwaitingHuman => detail("next", format!("skillet tickets show {}", call.ticket_id)),
        State::Queued | State::Running => {
            detail("next", format!("skillet get {} --wait", call.invocation_id))
        }
        _ => {}
    }
    lines.join("\n")
}

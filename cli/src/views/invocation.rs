use serde_json::{Value, json};
use skillet_proto::v1::{Invocation, State};
use skillet_router::grpc::wire;
use skillet_skill::{Code, Problem, text::size};

use super::{duration, embedded, optional, routing, time, word};
use crate::report::{Exit, Report};

pub fn report(call: &Invocation) -> Report {
    let exit = match call.state() {
        State::Succeeded => Exit::Done,
        State::Queued | State::Running => Exit::StillWaiting,
        _ => Exit::Failed,
    };
    Report { exit, ..Report::done(json(call), text(call)) }
}

/// A request that got no invocation, in the shape of one, so that scripts need only one reader.
pub fn refused(request_id: &str, problem: Problem) -> Report {
    let mut call = wire::rejected(request_id.into(), problem.clone());
    if problem.code == Code::UNAVAILABLE {
        // It may well have been accepted.
        call.set_state(State::Unspecified);
    }
    Report { json: json(&call), ..problem.into() }
}

fn json(call: &Invocation) -> Value {
    let millis = |time| duration(time).as_micros() as f64 / 1000.0;
    json!({
        "invocation_id": optional(&call.invocation_id),
        "request_id": optional(&call.request_id),
        "skill": optional(&call.skill),
        "version": optional(&call.version),
        "state": (call.state() != State::Unspecified).then(|| word(call.state().as_str_name())),
        "output": embedded(&call.output_json),
        "summary": optional(&call.summary),
        "problem": call.problem.as_ref().map(|problem| json!({
            "code": problem.code,
            "message": problem.message,
            "fix": problem.fix,
            "retry": word(problem.retry().as_str_name()),
        })),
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
    })
}

fn text(call: &Invocation) -> String {
    let skill = optional(&call.skill).map(|name| format!("  {name}@{}", call.version)).unwrap_or_default();
    let replayed = if call.replayed { "  (replayed)" } else { "" };
    let mut lines = vec![format!("{}{skill}{replayed}", word(call.state().as_str_name()))];
    // With no summarizer, the summary only repeats the start of the output.
    lines.extend(optional(&call.summary).filter(|summary| *summary != call.output_json).map(String::from));
    lines.extend(
        call.problem
            .as_ref()
            .map(|problem| format!("{} | {} | {}", problem.code, problem.message, problem.fix)),
    );
    lines.extend(optional(&call.output_json).map(|output| format!("{:#}", embedded(output))));
    let mut detail = |label: &str, value: String| {
        lines.push(format!("{label:<11} {}", value.trim_end().replace('\n', "\n            ")))
    };

    if !call.question.is_empty() {
        detail("ask", call.question.clone());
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
    if !call.logs.trim().is_empty() {
        detail("logs", call.logs.trim().into());
    }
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
    if !call.route_id.is_empty() {
        detail("route id", call.route_id.clone());
    }
    if matches!(call.state(), State::Queued | State::Running) {
        detail("next", format!("skillet get {} --wait", call.invocation_id));
    }
    lines.join("\n")
}

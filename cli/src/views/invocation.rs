//! One call and its result.

use serde_json::{Value, json};
use skillet_proto::v1::{Cut, Invocation, State, Usage};
use skillet_skill::{Code, Problem, text::size};

use super::{
    format::{body, clock, detail, duration, embedded, optional, shell_word},
    once, people, steps,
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
    let call = Invocation { request_id: request_id.into(), state: state.into(), ..Default::default() };
    let mut json = json(&call);
    json["problem"] = json!(problem);
    Report { json, ..problem.into() }
}

pub(super) fn json(call: &Invocation) -> Value {
    body::<skillet_http_api::Invocation, _>(call)
}

pub(super) fn cut_line(Cut { path, shown, total }: &Cut) -> String {
    format!("{}: {shown} of {total} shown", optional(path).unwrap_or("$"))
}

fn text(call: &Invocation) -> String {
    let skill = optional(&call.skill).map(|name| format!("  {name}@{}", call.version)).unwrap_or_default();
    let replayed = if call.replayed { "  (replayed)" } else { "" };
    let mut lines = vec![format!("{}{skill}{replayed}", call.state().label())];
    // With no summarizer, the summary only repeats the start of the output.
    lines.extend(optional(&call.summary).filter(|summary| *summary != call.output_json).map(String::from));
    lines.extend(call.problem.iter().map(ToString::to_string));
    lines.extend(optional(&call.output_json).map(|output| format!("{:#}", embedded(output))));
    let mut add = |label: &str, value: &str| lines.extend(detail(label, value));

    for file in &call.files {
        add(
            "file",
            &format!("{}  {}  {}", file.id, size(file.bytes), skillet_proto::visible_json(&file.name)),
        );
    }
    add("ask", &call.question);
    add("offered", &call.offered.join(", "));
    for (label, value) in call.confirmation.iter().flat_map(people::confirmation_details) {
        add(label, &value);
    }
    add("settings", &skillet_proto::visible_json(&call.settings_json));
    if let Some(shortened) = &call.shortened {
        add(
            "shortened",
            &format!(
                "from {}; add --full for all of it, or select with `skillet get ID --path`",
                size(shortened.total_bytes)
            ),
        );
        shortened.cuts.iter().for_each(|cut| add("", &cut_line(cut)));
    }
    for repair in &call.repairs {
        add("repaired", &format!("{}: {}", optional(&repair.path).unwrap_or("arguments"), repair.change));
    }
    add("once", &once::lines(&call.once_keys));
    if let Some(first) = call.already_done.as_ref().and_then(|held| held.first.as_ref()) {
        add("first call", &format!("{}  {}  {}", first.state().label(), first.skill, first.invocation_id));
        add(
            "its output",
            &optional(&first.output_json).map(|it| format!("{:#}", embedded(it))).unwrap_or_default(),
        );
    }
    add("steps", &steps::step_lines(&call.steps));
    add("fallbacks", &steps::fallback_lines(&call.fallbacks));
    for entry in &call.interventions {
        add(&entry.action.replace('_', " "), &people::intervention_line(entry));
    }
    add("retry at", &clock(call.retry_at));
    add("logs", call.logs.trim());
    if let Some(Usage { fuel, peak_memory_bytes, queue_wait, run_time }) = call.usage {
        let times = format!("{:.1?} running, {:.1?} queued", duration(run_time), duration(queue_wait));
        add("used", &format!("{times}, {fuel} fuel, {}, attempt {}", size(peak_memory_bytes), call.attempts));
    }
    if !call.invocation_id.is_empty() {
        add("subject", &call.subject);
        add("request id", &call.request_id);
        add("invocation", &call.invocation_id);
    }
    add("route id", &call.route_id);
    add("ticket", &call.ticket_id);
    let subject = subject_flag(&call.subject);
    if let Some(asked) = &call.confirmation {
        let subject = if asked.by == "caller" { subject.as_str() } else { "" };
        add("next", &format!("{}{subject}", people::confirm_command(&call.invocation_id, asked)));
    }
    match call.state() {
        State::AwaitingHuman => add("next", &format!("skillet tickets show {}", call.ticket_id)),
        State::Queued | State::Running => {
            add("next", &format!("skillet get {} --wait{subject}", call.invocation_id))
        }
        _ => {}
    }
    lines.join("\n")
}

/// The flag as it is typed in a shell, with a space before it. It is empty for a call with no subject.
fn subject_flag(subject: &str) -> String {
    match shell_word(subject) {
        _ if subject.is_empty() => String::new(),
        word if word == subject && !subject.starts_with('-') => format!(" --subject {word}"),
        word => format!(" --subject={word}"),
    }
}

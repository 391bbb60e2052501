//! Bar charts and a call's timeline. Bars are SVG with sizes in attributes, because the content security policy
//! allows no inline styles.

use jiff::Timestamp;
use maud::{Markup, html};
use skillet_proto::v1::{GetRouteResponse, Intervention, Invocation};

use crate::widgets::{duration, seconds, timestamp, tone};

/// Draws a bar from `start` to `end`, which are fractions of the full width.
pub fn bar(start: f64, end: f64, tone: &str) -> Markup {
    let start = start.clamp(0.0, 1.0);
    let width = (end.min(1.0) - start).max(0.0);
    html! {
        svg.bar aria-hidden="true" {
            rect.track width="100%" height="100%" {}
            rect.(tone) x={ (format!("{:.2}%", start * 100.0)) } width={ (format!("{:.2}%", width * 100.0)) } height="100%" {}
        }
    }
}

/// Times are in seconds from the call's acceptance.
struct Row {
    name: String,
    note: String,
    tone: &'static str,
    start: f64,
    length: Option<f64>,
}

/// The smallest width of a bar, so that an event with no duration is visible.
const MIN_WIDTH: f64 = 0.006;

pub fn timeline(call: &Invocation, route: Option<&GetRouteResponse>) -> Markup {
    let rows = rows(call, route);
    let total = rows.iter().map(|row| row.start + row.length.unwrap_or(0.0)).fold(1e-6, f64::max);
    html! {
        table.timeline {
            tr { th { "What" } th.number { "At" } th.number { "Took" } th.wide {} }
            @for row in &rows {
                @let start = (row.start / total).clamp(0.0, 1.0 - MIN_WIDTH);
                tr {
                    td { b { (row.name) } " " span.muted { (row.note) } }
                    td.number { (duration(row.start)) }
                    td.number { (row.length.map(duration).unwrap_or_default()) }
                    td { (bar(start, start + (row.length.unwrap_or(0.0) / total).max(MIN_WIDTH), row.tone)) }
                }
            }
        }
    }
}

pub fn action_label(intervention: &Intervention) -> String {
    match intervention.action.as_str() {
        "confirm" if intervention.step.is_empty() => "Confirmed".into(),
        "confirm" => format!("Step {} confirmed", intervention.step),
        "decline" if intervention.step.is_empty() => "Declined".into(),
        "decline" => format!("Step {} declined", intervention.step),
        "cancel" => "Cancelled".into(),
        "output" => "Output given".into(),
        "step_output" => format!("Output of {} given", intervention.step),
        "fail" => "Failed".into(),
        "rerun" => "Run again".into(),
        "restore" => "Restored from a backup".into(),
        other => other.into(),
    }
}

fn rows(call: &Invocation, route: Option<&GetRouteResponse>) -> Vec<Row> {
    let now = Timestamp::now();
    let state = call.state().label();
    let accepted = timestamp(call.accepted_at).unwrap_or(now);
    let since = |at| timestamp(at).unwrap_or(now).duration_since(accepted).as_secs_f64();
    let row = |name: &str, note: &str, tone, start, length| Row {
        name: name.into(),
        note: note.into(),
        tone,
        start,
        length,
    };

    let mut rows = Vec::from_iter(route.map(|route| row("Route", "", "plain", since(route.routed_at), None)));
    // Only the last attempt's start is stored. An earlier attempt is visible only as the fallback that ended it.
    let last = format!("Attempt {}", call.attempts);
    let earlier = match call.attempts.saturating_sub(1) {
        0 => String::new(),
        count => format!("and {count} earlier attempt(s)"),
    };
    match call.usage {
        Some(usage) => {
            let queued = since(call.queued_at.or(call.accepted_at));
            let start = queued + seconds(usage.queue_wait);
            rows.push(row("Queue", &earlier, "plain", queued, Some(start - queued)));
            rows.push(row(&last, "", tone(&state), start, Some((since(call.finished_at) - start).max(0.0))));
        }
        None => {
            let attempts = format!("{} attempt(s) so far", call.attempts);
            rows.push(row("Accepted", &attempts, "plain", 0.0, Some(since(call.finished_at))));
        }
    }
    for step in &call.steps {
        let cause = step.problem.iter().map(|problem| format!(", {}", problem.code)).collect::<String>();
        let given = call.interventions.iter().rfind(|it| it.action == "step_output" && it.step == step.path);
        let outcome =
            given.map_or(step.state.clone(), |intervention| format!("output given by {}", intervention.by));
        let note = format!("{}, {outcome}{cause}", step.r#type.replace('_', " "));
        // A step whose output a person gave gets no duration, which would mostly be the wait for that person.
        let length = step.duration.filter(|_| given.is_none()).map(|took| seconds(Some(took)));
        rows.push(row(&format!("↳ {}", step.path), &note, tone(&step.state), since(step.started_at), length));
    }
    for fallback in &call.fallbacks {
        let cause = fallback.cause.as_ref().map_or("a failure", |cause| &cause.code);
        let note = format!("{} after {cause}", fallback.step);
        rows.push(row(&format!("Fallback: {}", fallback.r#type), &note, "warn", since(fallback.at), None));
    }
    for intervention in &call.interventions {
        if intervention.awaited_since.is_some() {
            let start = since(intervention.awaited_since);
            rows.push(row("Waiting for a person", "", "warn", start, Some(since(intervention.at) - start)));
        }
        // The row goes first, so that the stable sort keeps it above the queue row that starts at the same time.
        let note = format!("by {}", intervention.by);
        rows.insert(0, row(&action_label(intervention), &note, "plain", since(intervention.at), None));
    }
    rows.sort_by(|a, b| a.start.total_cmp(&b.start));
    let end = if call.finished_at.is_some() { "Ended" } else { "Now" };
    rows.push(row(end, &state.replace('_', " "), tone(&state), since(call.finished_at), None));
    rows
}

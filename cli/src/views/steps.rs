//! A call's journal: its steps, and the fallbacks that were taken.

use serde_json::{Value, json};
use skillet_proto::v1::{Fallback, Step};
use skillet_skill::text::{clip, size};

use super::format::{clock, duration, embedded, millis, optional, problem, time};

pub fn step(step: &Step) -> Value {
    let mut fields = json!({
        "name": step.path,
        "type": step.r#type,
        "state": step.state,
        "runs": step.runs,
        "started_at": time(step.started_at),
        "duration_ms": step.duration.map(|time| millis(Some(time))),
        "problem": problem(step.problem.as_ref()),
    });
    if step.output_bytes > 0 {
        (fields["output"], fields["output_bytes"]) = (embedded(&step.output_json), step.output_bytes.into());
    }
    fields
}

pub fn fallback(taken: &Fallback) -> Value {
    json!({"type": taken.r#type, "step": optional(&taken.step), "at": time(taken.at), "cause": problem(taken.cause.as_ref())})
}

pub fn step_lines(steps: &[Step]) -> String {
    let width = steps.iter().map(|step| step.path.chars().count()).max().unwrap_or(0);
    let line = |step: &Step| {
        let took = step.duration.map(|time| format!("{:.1?}", duration(Some(time)))).unwrap_or_default();
        let notes = [
            (step.runs > 1).then(|| format!("run {}", step.runs)),
            step.problem.as_ref().map(|problem| problem.code.clone()),
            match (step.output_json.as_str(), step.output_bytes) {
                (_, 0) => None,
                ("", bytes) => Some(format!("{} of output", size(bytes))),
                (output, _) => Some(clip(output, 100).into()),
            },
        ];
        let notes: Vec<String> = notes.into_iter().flatten().collect();
        format!(
            "{:width$}  {:15}  {:10}  {took:>8}  {}",
            step.path,
            step.r#type,
            step.state,
            notes.join(", ")
        )
        .trim_end()
        .to_owned()
    };
    steps.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn fallback_lines(fallbacks: &[Fallback]) -> String {
    let line = |taken: &Fallback| {
        let what = if taken.step.contains(&taken.r#type) {
            taken.step.clone()
        } else {
            format!("{} {}", taken.r#type, taken.step)
        };
        let cause = taken.cause.clone().unwrap_or_default();
        format!("{}  {}, after {}: {}", clock(taken.at), what.trim_end(), cause.code, cause.message)
    };
    fallbacks.iter().map(line).collect::<Vec<_>>().join("\n")
}

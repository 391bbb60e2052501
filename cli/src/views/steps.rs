//! A call's journal: its steps, and the fallbacks that were taken.

use itertools::{Itertools, chain};
use skillet_proto::{
    v1::{Fallback, Step},
    visible_json,
};
use skillet_skill::text::size;

use super::format::{clock, duration, optional};

/// How much of a step's output is shown as text. `--json` has more.
const OUTPUT_CHARS: usize = 2000;

pub fn step_lines(steps: &[Step]) -> String {
    let width = steps.iter().map(|step| step.path.chars().count()).max().unwrap_or(0);
    let line = |step: &Step| {
        let took = step.duration.map(|time| format!("{:.1?}", duration(time))).unwrap_or_default();
        let run = (step.runs > 1).then(|| format!("run {}", step.runs));
        let code = step.problem.as_ref().map(|problem| problem.code.clone());
        let notes = chain!(run, code).join(", ");
        let line = format!("{:width$}  {:15}  {:10}  {took:>8}  {notes}", step.path, step.r#type, step.state);
        line.trim_end().to_owned()
    };
    steps.iter().map(line).join("\n")
}

/// Only a ticket's steps have outputs.
pub fn output_lines(steps: &[Step]) -> String {
    let line = |step: &Step| {
        let text = optional(&step.output_json).unwrap_or(&step.output_start);
        let start: String = text.chars().take(OUTPUT_CHARS).collect();
        let is_whole = !start.is_empty() && start == step.output_json;
        let start = visible_json(&start);
        match is_whole {
            true => format!("{}: {start}", step.path),
            false => format!("{}: {start}… (cut; the whole has {})", step.path, size(step.output_bytes)),
        }
    };
    steps.iter().filter(|step| step.output_bytes > 0).map(line).join("\n")
}

pub fn fallback_lines(fallbacks: &[Fallback]) -> String {
    let line = |Fallback { r#type: kind, step, at, cause }: &Fallback| {
        let what = if step.contains(kind) { step.clone() } else { format!("{kind} {step}") };
        let cause = cause.clone().unwrap_or_default();
        format!("{}  {}, after {}: {}", clock(*at), what.trim_end(), cause.code, cause.message)
    };
    fallbacks.iter().map(line).join("\n")
}

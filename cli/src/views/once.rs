//! Business keys.

use itertools::Itertools;
use serde_json::json;
use skillet_proto::v1::{Key, KeyRelease, OnceKey};

use super::format::{array, clock, detail, optional, shell_word, time};
use crate::report::Report;

pub fn report(key: &Key) -> Report {
    let json = json!({
        "skill": key.skill,
        "key": key.key,
        "state": key.state,
        "at": time(key.at),
        "expires_at": time(key.expires_at),
        "invocation_id": optional(&key.invocation_id),
        "step": optional(&key.step),
        "done_steps": key.done_steps,
        "releases": array(&key.releases, |release| json!({
            "by": release.by,
            "at": time(release.at),
            "reason": release.reason,
            "invocation_id": release.invocation_id,
            "state": release.state,
        })),
    });
    let release = |KeyRelease { by, at, reason, invocation_id, state }: &KeyRelease| {
        format!("by {by} at {}, from {invocation_id} ({state}): {reason}", clock(*at))
    };
    let details = [
        ("held by", key.invocation_id.clone()),
        ("step", key.step.clone()),
        ("done", key.done_steps.join(", ")),
        ("since", clock(key.at)),
        ("expires", clock(key.expires_at)),
        ("released", key.releases.iter().map(release).join("\n")),
    ];
    let details = details.iter().filter_map(|(label, value)| detail(label, value));
    let head = format!("{}  {}  of {}", key.state, key.key, key.skill);
    Report::done(json, [head].into_iter().chain(details).join("\n"))
}

pub(super) fn lines(keys: &[OnceKey]) -> String {
    let line =
        |it: &OnceKey| optional(&it.step).map_or(it.key.clone(), |step| format!("{} (step {step})", it.key));
    keys.iter().map(line).join("\n")
}

/// Explains the keys that a failed call has kept. A release is suggested only if nothing is known to be done, because
/// the next call would repeat that work.
pub(super) fn why_kept(keys: &[OnceKey]) -> String {
    let advice = |OnceKey { skill, key, state, done_steps, .. }: &OnceKey| {
        let advice = match (state.as_str(), done_steps.as_slice()) {
            ("in_doubt", _) => format!(
                "If none of the work was done, an operator can run:\n  skillet once release --skill {skill} --reason TEXT -- {}",
                shell_word(key)
            ),
            (_, []) => "Work under that key is done, so do any rest by hand.".into(),
            (_, steps) => format!("Done: {}. Do any rest by hand.", steps.join(", ")),
        };
        format!("\nIt keeps its key, so another call gets ALREADY_DONE. {advice}")
    };
    keys.iter().filter(|key| key.kept).map(advice).join("")
}

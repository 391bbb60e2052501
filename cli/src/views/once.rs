//! Business keys.

use itertools::Itertools;
use serde_json::{Value, json};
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
        ("since", clock(key.at)),
        ("expires", clock(key.expires_at)),
        ("released", key.releases.iter().map(release).join("\n")),
    ];
    let details = details.iter().filter_map(|(label, value)| detail(label, value));
    let head = format!("{}  {}  of {}", key.state, key.key, key.skill);
    Report::done(json, [head].into_iter().chain(details).join("\n"))
}

pub(super) fn json(OnceKey { skill, key, step, kept }: &OnceKey) -> Value {
    json!({"skill": skill, "key": key, "step": optional(step), "kept": kept})
}

pub(super) fn lines(keys: &[OnceKey]) -> String {
    let line =
        |it: &OnceKey| optional(&it.step).map_or(it.key.clone(), |step| format!("{} (step {step})", it.key));
    keys.iter().map(line).join("\n")
}

/// Says how to free the keys that a failed call has kept.
pub(super) fn how_to_release(keys: &[OnceKey]) -> String {
    let advice = |OnceKey { skill, key, .. }: &OnceKey| {
        let quoted = shell_word(key);
        format!(
            "\nIt keeps its key, so another call gets ALREADY_DONE. If the work may be done again, an operator can run:\n  \
             skillet once release --skill {skill} --reason TEXT -- {quoted}"
        )
    };
    keys.iter().filter(|key| key.kept).map(advice).join("")
}

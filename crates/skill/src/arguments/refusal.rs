//! Builds the problem for invalid arguments, with enough detail for a model to correct them in one attempt.

use itertools::Itertools;
use serde_json::Value;

use super::names::{Suspicion, UnknownName};
use crate::{
    Code, Manifest, Problem, Retry, json,
    schema::Violation,
    text::{clip, nearest, size},
};

const MAX_NAMES_COMPARED: usize = 50;

pub(super) fn refuse(
    manifest: &Manifest,
    sent: &Value,
    (mut violations, more): (Vec<Violation>, bool),
    unknown: &[UnknownName],
) -> Problem {
    let properties = &manifest.input_schema.as_value()["properties"];
    let undeclared = || json::keys(sent).filter(|key| properties.get(key).is_none()).take(MAX_NAMES_COMPARED);
    let known = json::keys(properties).join(", ");
    let is_renamed_to = |path: &str| {
        unknown.iter().any(|one| matches!(&one.suspicion, Suspicion::Misspelt(meant) if meant == path))
    };
    let correction = |Violation { path, missing, .. }: &Violation| {
        let about = describe(&properties[path]);
        match nearest(path, undeclared()).first() {
            Some(name) if *missing => format!("Rename `{}` to `{path}`{about}.", clip(name, 80)),
            _ if *missing => format!("Add `{path}`{about}."),
            _ if path.is_empty() => format!("Follow the skill's schema, whose arguments are: {known}."),
            _ => format!("Correct `{path}`{about}."),
        }
    };
    let corrections = violations.iter().filter(|violation| !is_renamed_to(&violation.path)).map(correction);
    let fix = unknown.iter().map(UnknownName::fix).chain(corrections).dedup().join(" ");
    let is_incomplete = violations.iter().any(|violation| violation.missing && !violation.in_union);
    let code = if is_incomplete { Code::PARAM_MISSING } else { Code::PARAM_INVALID };
    violations.extend(unknown.iter().map(|one| {
        let what = match &one.suspicion {
            Suspicion::Misspelt(meant) => format!("there is no such field, but there is `{meant}`"),
            Suspicion::Wrapper | Suspicion::Unrelated(_) => "there is no such field".into(),
        };
        Violation::saying(&one.path, &what)
    }));
    let message =
        format!("The arguments do not fit `{}`: {}.", manifest.name, Violation::join(&violations, more));
    Problem::new(code, message, fix, Retry::SameId)
}

/// Gives a parameter's type and description in brackets, so that the model need not fetch the schema.
fn describe(property: &Value) -> String {
    let parts: Vec<&str> = ["type", "description"].iter().filter_map(|key| property[key].as_str()).collect();
    if parts.is_empty() {
        String::new()
    } else {
        format!(" ({})", clip(parts.join(": ").trim_end_matches('.'), 200))
    }
}

pub(super) fn check_size(bytes: usize, limit: usize) -> Result<(), Problem> {
    if bytes <= limit {
        return Ok(());
    }
    let message = format!("The arguments come to {bytes} bytes, over the limit of {}.", size(limit as u64));
    let fix = "Send less, or split the work over several calls.";
    Err(Problem::new(Code::REQUEST_TOO_LARGE, message, fix, Retry::SameId))
}

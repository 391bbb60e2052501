//! Builds the problem for invalid arguments, with enough detail for a model to correct them in one attempt.

use serde_json::Value;

use super::names::{Suspicion, UnknownName};
use crate::{
    Code, Manifest, Problem, Retry,
    schema::Violation,
    text::{clip, nearest},
};

const MAX_NAMES_COMPARED: usize = 50;

pub(super) fn refuse(
    manifest: &Manifest,
    sent: &Value,
    (mut violations, more): (Vec<Violation>, bool),
    unknown: &[UnknownName],
) -> Problem {
    let properties = &manifest.input_schema.as_value()["properties"];
    let undeclared = || {
        sent.as_object().into_iter().flat_map(|map| map.keys()).filter(|key| properties.get(key).is_none())
    };
    let is_renamed_to = |path: &str| {
        unknown.iter().any(|one| matches!(&one.suspicion, Suspicion::Misspelt(meant) if meant == path))
    };
    let corrections = violations.iter().filter(|violation| !is_renamed_to(&violation.path)).map(
        |Violation { path, missing, .. }| {
            let about = describe(&properties[path]);
            match nearest(path, undeclared().take(MAX_NAMES_COMPARED).map(String::as_str)).first() {
                Some(name) if *missing => format!("Rename `{}` to `{path}`{about}.", clip(name, 80)),
                _ if *missing => format!("Add `{path}`{about}."),
                _ if path.is_empty() => {
                    let known: Vec<&str> =
                        properties.as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect();
                    format!("Follow the skill's schema, whose arguments are: {}.", known.join(", "))
                }
                _ => format!("Correct `{path}`{about}."),
            }
        },
    );
    let mut steps: Vec<String> = unknown.iter().map(UnknownName::fix).chain(corrections).collect();
    steps.dedup();
    let code = if violations.iter().any(|violation| violation.missing && !violation.in_union) {
        Code::PARAM_MISSING
    } else {
        Code::PARAM_INVALID
    };
    violations.extend(unknown.iter().map(|one| {
        let what = match &one.suspicion {
            Suspicion::Misspelt(meant) => format!("there is no such field, but there is `{meant}`"),
            Suspicion::Wrapper | Suspicion::Unrelated(_) => "there is no such field".into(),
        };
        Violation::saying(&one.path, &what)
    }));
    let message =
        format!("The arguments do not fit `{}`: {}.", manifest.name, Violation::join(&violations, more));
    Problem::new(code, message, steps.join(" "), Retry::SameId)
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

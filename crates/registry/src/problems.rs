//! The problems that several of the registry's rules report.

use skillet_skill::{
    Code, Name, Problem, Retry,
    text::{clip, nearest},
};

/// Reports that no skill is named `name`, and suggests the closest of the `known` names.
pub fn unknown_skill<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Problem {
    let fix = match nearest(name, known).as_slice() {
        [] => "Route the request to find a skill, or list the skills.".into(),
        near => format!("Did you mean `{}`?", near.join("` or `")),
    };
    let message = format!("No skill is named `{}`.", clip(name, 80));
    Problem::new(Code::SKILL_NOT_FOUND, message, fix, Retry::SameId)
}

pub fn internal_skill(name: &Name) -> Problem {
    let message = format!("`{name}` can only be called by other skills.");
    let fix = "Route the request to find the skill that uses it.";
    Problem::new(Code::SKILL_INTERNAL, message, fix, Retry::SameId)
}

pub(crate) fn invalid(message: impl AsRef<str>, fix: impl AsRef<str>) -> Problem {
    Problem::new(Code::REQUEST_INVALID, message, fix, Retry::SameId)
}

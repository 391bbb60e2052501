//! The problems that several of the registry's rules report, and the masking of hidden skills' names in messages.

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

/// A request that can be corrected and sent again under the same id.
pub fn invalid(message: impl AsRef<str>, fix: impl AsRef<str>) -> Problem {
    Problem::new(Code::REQUEST_INVALID, message, fix, Retry::SameId)
}

/// Says whether the reader of a message may know that a skill exists.
pub type CanSee<'a> = &'a (dyn Fn(&Name) -> bool + Sync);

/// The text that replaces the name of a hidden skill.
pub const HIDDEN_SKILL: &str = "a skill that this caller may not see";

/// Replaces each word of `message` that is the name of one of `skills` and is hidden from the reader.
pub fn mask_hidden(message: &str, skills: &[Name], can_see: CanSee) -> String {
    let ends_a_name = |c: char| !c.is_alphanumeric() && !"_-".contains(c);
    let mask = |part: &str| {
        let word = part.trim_end_matches(ends_a_name);
        match skills.iter().any(|skill| skill.as_str() == word && !can_see(skill)) {
            true => format!("[{HIDDEN_SKILL}]{}", &part[word.len()..]),
            false => part.into(),
        }
    };
    message.split_inclusive(ends_a_name).map(mask).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_of_hidden_skills_are_masked() {
        let skills = ["pay", "tax"].map(|name| name.parse().unwrap());
        let masked = mask_hidden("`pay`, pay_later and tax", &skills, &|skill| skill.as_str() == "tax");
        assert_eq!(masked, format!("`[{HIDDEN_SKILL}]`, pay_later and tax"));
    }
}

//! Keeps the names of skills that a caller may not see out of the messages that the caller reads.

use skillet_skill::Name;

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

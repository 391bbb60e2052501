//! Tells a request that says to use a skill, as "run send_email" does, from one that only speaks of its name, as
//! "write a test for sendEmail" does. Ranking finds the skill for both.

use std::{ops::Range, sync::LazyLock};

use itertools::Itertools;
use regex::Regex;
use skillet_skill::Name;

use super::{action::SkillAction, request::RequestedActions};
use crate::words::{
    acts::Agreement,
    cues::Cue,
    lexicon::words,
    names::normalised,
    passages::{Stance, passages},
    pattern,
    terms::{fold, tokens},
};

/// The request is read again for each place that has the name.
const MAX_PLACES: usize = 4;
/// Stands for the name, whose own words would otherwise be read as part of the sentence.
const PLACEHOLDER: &str = "x";
const VERBS_OF_USE: &str = "use|call|run|invoke|execute|trigger|start|try|ask";
const CHINESE_VERBS_OF_USE: &str = "[使调]?用|运行|执行|通过";

/// Returns the name as it is written, if the request has it and nowhere says to use it.
pub(super) fn only_mentioned(request: &str, name: &Name, action: &SkillAction) -> Option<String> {
    let request = fold(request);
    let places = places(&request, &normalised(name.as_str()));
    let is_used = |place: &Range<usize>| is_used(&request[..place.start], &request[place.end..], action);
    places.first().filter(|_| !places.iter().any(is_used)).map(|place| request[place.clone()].into())
}

/// Whether these are only the words that go with a skill's name, as in "run the … skill".
pub(super) fn only_say_to_use(words: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(format!(
            r"(?i)^(?:(?:{VERBS_OF_USE}|using|via|skill|tool|{CHINESE_VERBS_OF_USE}|技能|工具)\s*)+$"
        ))
    });
    WORDS.is_match(words)
}

/// The runs of words that spell a normalised name.
fn places(request: &str, name: &str) -> Vec<Range<usize>> {
    let words = tokens(request).into_iter().map(|word| (normalised(&request[word.span.clone()]), word.span));
    let words = words.collect_vec();
    let starting_at = |at: usize| {
        let mut rest = name;
        for (word, span) in words[at..].iter().take(name.len()) {
            rest = rest.strip_prefix(word)?;
            if rest.is_empty() {
                return Some(words[at].1.start..span.end);
            }
        }
        None
    };
    (0..words.len()).filter_map(starting_at).take(MAX_PLACES).collect()
}

fn is_used(before: &str, after: &str, action: &SkillAction) -> bool {
    static USING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(format!(
            r#"(?i)(?:(?-u:\b)(?:{VERBS_OF_USE}|(?<by>using|via|through)|(?<with>with))\s+(?:the\s+)?(?:(?:skill|tool)\s+)?|(?:{CHINESE_VERBS_OF_USE})(?:一下)?(?:技能|工具)?\s*)[`"'“]?$"#,
        ))
    });
    let asks_at = |before: &str, verb: &str| {
        let text = format!("{before} {verb}{PLACEHOLDER} {after}");
        let passage = passages(&text).into_iter().find(|passage| passage.span().end > before.len());
        passage.is_some_and(|passage| matches!(passage.stance, Stance::Request | Stance::Fragment))
    };
    let Some(using) = USING.captures(before) else {
        // A name that opens the request is the command itself.
        let opens = words(before).iter().all(|word| !word.is_content() && !word.is(&[Cue::Preposition]));
        return opens && asks_at(before, "");
    };
    let before = &before[..using.get_match().start()];
    let names_the_action = || RequestedActions::of(before).agreement(action) == Agreement::Agrees;
    let commands = || passages(before).iter().any(|passage| passage.stance == Stance::Request);
    match (using.name("by"), using.name("with")) {
        (None, None) => asks_at(before, "use the "),
        // "Replace it with createUser" has no use for the skill.
        (_, Some(_)) => names_the_action(),
        (Some(_), _) => names_the_action() || commands(),
    }
}

#[cfg(test)]
mod tests {
    use skillet_skill::Manifest;

    use super::*;

    #[test]
    fn a_name_is_used_only_if_the_request_opens_with_it_or_says_to_use_it() {
        let skill =
            Manifest::parse(b"name: create_user\nversion: 1.0.0\ndescription: Creates a user.").unwrap();
        let action = SkillAction::of(&skill);
        let used = "create_user|create user|please create_user Ann|run create_user|can you use `create_user` for Ann?|\
            try the create user skill on Ann|Ann starts today, so call createUser|create an account with create_user|\
            onboard our intern using create-user|请用create_user添加张三|调用一下create_user|\
            create_user failed, run create_user again|make an account for Ann";
        let mentioned = "write a test for createUser|create a test for createUser|grep for createUser in the code|\
            rename createUser to addUser|replace addUser with createUser|document create_user|create_user?|\
            what does `create_user` do?|how do I use create_user?|did you run create_user|don't run create_user|\
            the create_user tool is broken|给create_user写个测试|create_user是干什么的|怎么用create_user";
        let cases = [(used, false), (mentioned, true)].into_iter();
        let cases = cases.flat_map(|(requests, wanted)| requests.split('|').map(move |it| (it, wanted)));
        let wrong = cases
            .filter(|(request, wanted)| only_mentioned(request, &skill.name, &action).is_some() != *wanted);
        assert_eq!(wrong.collect_vec(), []);
    }
}

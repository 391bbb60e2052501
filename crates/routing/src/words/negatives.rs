//! Finds what a skill says it is not for.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

const MAX_PHRASES: usize = 12;
const STOPS: [char; 4] = ['.', '!', '?', '。'];

/// The pattern with which a negative statement opens.
const NEGATION: &str = r"(?:(?:it|this(?: skill| tool)?)(?: is|'s)? )?(?:(?:not|never)(?: suitable| intended| meant| designed| to be used)? for|(?:do not|don['’]t|never) use(?: it| this(?: skill| tool)?)?(?: for| to| when| if| on| with)?|does(?: not|n['’]t)|cannot)\b|(?:也|但|本技能|该技能)?(?:不要|不能|不可|请勿|不)(?:适?用[于来]|适用|适合|支持|负责|处理)";

/// Splits a folded description into what the skill does and its negative statements.
pub(crate) fn split(description: &str) -> (String, Vec<&str>) {
    static NEGATIVE: LazyLock<Regex> = LazyLock::new(|| {
        let start = r"(?:^|[.!?;:,(\n。—–]|\s-\s|\bbut\b)\s*(?:but |and )?";
        pattern(format!(r"(?i){start}((?:{NEGATION})(?:[^.!?)\n。]|\.\w|\., )*)"))
    });
    let mut positive = String::new();
    let mut negative_parts = Vec::new();
    let mut at = 0;
    for negative in NEGATIVE.captures_iter(description).filter_map(|found| found.get(1)) {
        // "Cannot log in?" describes the user.
        if !description[negative.end()..].starts_with('?') {
            positive.push_str(description[at..negative.start()].trim_end_matches([' ', ',', ';']));
            negative_parts.push(negative.as_str());
            // A negative statement that is a whole sentence is removed with its full stop.
            let is_sentence = positive.is_empty() || positive.ends_with(STOPS);
            let rest = &description[negative.end()..];
            at = description.len() - rest.strip_prefix(STOPS).filter(|_| is_sentence).unwrap_or(rest).len();
        }
    }
    positive.push_str(&description[at..]);
    (positive, negative_parts)
}

/// Returns the things that a folded negative statement lists. The negation is removed, since an embedding model
/// would ignore it, and so are pointers to other skills.
pub(crate) fn phrases(negative: &str) -> Vec<String> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            format!("(?i){NEGATION}"),
            r"(?i)(?:^|[;,.。(]|\s-\s|—)\s*(?:for (?:that|those|these|them),? )?(?:(?:use|see|try|prefer|call)\b|请用|请使用|改用|应使用)[^.;。\n]*".into(),
            r"(?i)[,;、。\n()]|\.(?:\s|$)|\b(?:or|nor)\b|或者|或|以及".into(),
        ]
        .map(pattern)
    });
    let [opening, pointer, separator] = &*PATTERNS;
    let listed = pointer.replace_all(negative, ";");
    let listed = opening.replace_all(&listed, ";");
    let phrases = separator.split(&listed).map(|phrase| {
        ["and ", "for ", "not "].iter().fold(phrase.trim(), |phrase, word| phrase.trim_start_matches(word))
    });
    let phrases = phrases.filter(|phrase| phrase.contains(char::is_alphanumeric) && *phrase != "and");
    phrases.take(MAX_PHRASES).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn negative_statements_are_split_from_the_description() {
        for (description, positive, negative_parts) in [
            ("Lists files. Do NOT use for deleting them. Fast.", "Lists files. Fast.", "deleting them"),
            ("Forecasts, not for past weather or PM2.5", "Forecasts", "past weather|PM2.5"),
            ("查询天气,不适用于空气质量、历史天气。", "查询天气。", "空气质量|历史天气"),
            ("Cannot log in? Resets a password.", "Cannot log in? Resets a password.", ""),
            ("Finds rows that do not use an index.", "Finds rows that do not use an index.", ""),
        ] {
            let (kept, negatives) = split(description);
            let phrases: Vec<String> = negatives.into_iter().flat_map(phrases).collect();
            assert_eq!((&*kept, &*phrases.join("|")), (positive, negative_parts));
        }
    }

    #[test]
    fn a_pointer_to_another_skill_is_no_part_of_the_negative_statement() {
        assert_eq!(
            phrases("Not for past weather or air quality; use aqi_query for that."),
            ["past weather", "air quality"]
        );
        assert_eq!(phrases("不用于会议纪要,请使用 meeting_summary。"), ["会议纪要"]);
    }
}

//! Finds what a skill says it is not for.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

const MOST_PHRASES: usize = 12;
const STOPS: [char; 4] = ['.', '!', '?', '。'];

/// How a denial opens.
const DENIAL: &str = r"(?:(?:it|this(?: skill| tool)?)(?: is|'s)? )?(?:(?:not|never)(?: suitable| intended| meant| designed| to be used)? for|(?:do not|don['’]t|never) use(?: it| this(?: skill| tool)?)?(?: for| to| when| if| on| with)?|does(?: not|n['’]t)|cannot)\b|(?:也|但|本技能|该技能)?(?:不要|不能|不可|请勿|不)(?:适?用[于来]|适用|适合|支持|负责|处理)";

/// Parts a folded description into what it offers and what it denies.
pub(crate) fn split(description: &str) -> (String, Vec<&str>) {
    static DENIED: LazyLock<Regex> = LazyLock::new(|| {
        let start = r"(?:^|[.!?;:,(\n。—–]|\s-\s|\bbut\b)\s*(?:but |and )?";
        pattern(&format!(r"(?i){start}((?:{DENIAL})(?:[^.!?)\n。]|\.\w|\., )*)"))
    });
    let (mut offered, mut denied, mut at) = (String::new(), Vec::new(), 0);
    for denial in DENIED.captures_iter(description).filter_map(|found| found.get(1)) {
        // "Cannot log in?" describes the user.
        if !description[denial.end()..].starts_with('?') {
            offered.push_str(description[at..denial.start()].trim_end_matches([' ', ',', ';']));
            denied.push(denial.as_str());
            // A denial that is a whole sentence takes its full stop along.
            let is_sentence = offered.is_empty() || offered.ends_with(STOPS);
            let rest = &description[denial.end()..];
            at = description.len() - rest.strip_prefix(STOPS).filter(|_| is_sentence).unwrap_or(rest).len();
        }
    }
    offered.push_str(&description[at..]);
    (offered, denied)
}

/// The things that a folded denial lists, without its negation, which a model would not weigh, and
/// without its pointers to other skills.
pub(crate) fn phrases(denial: &str) -> Vec<String> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            format!("(?i){DENIAL}"),
            r"(?i)(?:^|[;,.。(]|\s-\s|—)\s*(?:for (?:that|those|these|them),? )?(?:(?:use|see|try|prefer|call)\b|请用|请使用|改用|应使用)[^.;。\n]*".into(),
            r"(?i)[,;、。\n()]|\.(?:\s|$)|\b(?:or|nor)\b|或者|或|以及".into(),
        ]
        .map(|source| pattern(&source))
    });
    let [opening, pointer, separator] = &*PATTERNS;
    let listed = pointer.replace_all(denial, ";");
    let listed = opening.replace_all(&listed, ";");
    let phrases = separator.split(&listed).map(|phrase| {
        ["and ", "for ", "not "].iter().fold(phrase.trim(), |phrase, word| phrase.trim_start_matches(word))
    });
    let phrases = phrases.filter(|phrase| phrase.contains(char::is_alphanumeric) && *phrase != "and");
    phrases.take(MOST_PHRASES).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn denials_leave_the_description() {
        for (description, offered, denied) in [
            ("Lists files. Do NOT use for deleting them. Fast.", "Lists files. Fast.", "deleting them"),
            ("Forecasts, not for past weather or PM2.5", "Forecasts", "past weather|PM2.5"),
            ("查询天气,不适用于空气质量、历史天气。", "查询天气。", "空气质量|历史天气"),
            ("Cannot log in? Resets a password.", "Cannot log in? Resets a password.", ""),
            ("Finds rows that do not use an index.", "Finds rows that do not use an index.", ""),
        ] {
            let (kept, denials) = split(description);
            let phrases: Vec<String> = denials.into_iter().flat_map(phrases).collect();
            assert_eq!((&*kept, &*phrases.join("|")), (offered, denied));
        }
    }

    #[test]
    fn a_pointer_to_another_skill_is_no_part_of_the_denial() {
        assert_eq!(
            phrases("Not for past weather or air quality; use aqi_query for that."),
            ["past weather", "air quality"]
        );
        assert_eq!(phrases("不用于会议纪要,请使用 meeting_summary。"), ["会议纪要"]);
    }
}

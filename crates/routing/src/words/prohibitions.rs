//! The parts of a request that forbid something, as in "list them, don't delete them".

use std::sync::LazyLock;

use regex::Regex;

use super::{
    pattern,
    terms::{is_stop_word, tokens},
};

const OPENING: &str = r"(?i)^(?:(?:and|also|then|but|please),?\s+)*(?:do not|don['’]t|never|no need|not(?:\s+(?:the|a|an|my|our)\b))\b|^(?:但是?|而)?[请請]?(?:不要|别|別|不用|无需|無需|不必)";
/// Words that turn the same opening into a reminder, a remark or another word.
const HARMLESS: &str = r"(?i)^(?:\s*(?:forget|mind|know|understand|remember|recogni[sz]e|see|have|think|like|care|worry|hesitate|been|got|received)\b|忘|人|的|名|墅|处|處|紧|緊|客[气氣]|[谢謝])";

/// Returns what a folded text forbids, if it opens with a prohibition.
pub(crate) fn forbidden_by(text: &str) -> Option<&str> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| [OPENING, HARMLESS].map(pattern));
    let [opening, harmless] = &*PATTERNS;
    let text = text.trim();
    Some(&text[opening.find(text)?.end()..]).filter(|rest| !harmless.is_match(rest))
}

/// Splits a folded request into what it asks for and its prohibitions.
pub(crate) fn split(request: &str) -> (String, Vec<&str>) {
    static BOUNDARY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)[,:;.。!?\n](?<after>)|(?<before>\sbut\s|但)"));
    let cuts =
        BOUNDARY.captures_iter(request).filter_map(|found| found.name("after").or(found.name("before")));
    let mut start = 0;
    let parts = cuts.map(|cut| cut.start()).chain([request.len()]);
    let parts = parts.map(|end| &request[std::mem::replace(&mut start, end)..end]);
    let (dropped, kept): (Vec<&str>, Vec<&str>) = parts.partition(|part| forbidden_by(part).is_some());
    let kept = kept.concat();
    // "Don't ship my order" is a request itself.
    if tokens(&kept).iter().filter(|token| !is_stop_word(token.key)).count() < 2 {
        return (request.into(), Vec::new());
    }
    let bare = dropped.into_iter().map(|part| part.trim_matches(|c: char| !c.is_alphanumeric()));
    (kept.trim().into(), bare.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_forbidden_is_not_asked_for() {
        for (request, kept, dropped) in [
            ("count the old rows, don't delete them", "count the old rows,", "don't delete them"),
            ("count the old rows but don't delete them", "count the old rows", "but don't delete them"),
            ("don't shorten it but hide the emails", "but hide the emails", "don't shorten it"),
            ("shorten this article, not the notes", "shorten this article,", "not the notes"),
            ("不要删除,只统计数量", "只统计数量", "不要删除"),
        ] {
            assert_eq!(split(request), (kept.into(), vec![dropped]));
        }
    }

    #[test]
    fn what_only_looks_like_a_prohibition_is_kept() {
        for request in [
            "don't ship my order",
            "Don't forget to hide the numbers, the customer is waiting",
            "never mind the rest just redact it. It goes out on Monday",
            "别人的手机号要打码,明天发给王总",
            "别忘了打码,明天发给王总",
        ] {
            assert_eq!(split(request), (request.into(), vec![]));
        }
    }
}

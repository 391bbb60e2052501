//! Takes the values out of a request. In "close acme/web#808", the repository and the number say nothing about which
//! skill is wanted, and yet they make up most of the text that an embedding model reads.

use std::{ops::Range, sync::LazyLock};

use regex::{Captures, Regex};

use super::pattern;

static VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(r"https?://[!-~]+|[A-Za-z0-9_~./#@:+-]+"));
const PUNCTUATION: [char; 3] = ['.', ':', '-'];

/// Returns a folded text without its ids and numbers, and with the kind of each URL, address, path and file in its
/// place. A text of nothing but values is returned whole.
pub(crate) fn masked(text: &str) -> String {
    let replace = |found: &Captures| {
        let value = found[0].trim_end_matches(PUNCTUATION);
        kind_of(value).map_or_else(|| found[0].into(), |kind| format!("{kind}{}", &found[0][value.len()..]))
    };
    let masked = VALUE.replace_all(text, replace);
    let kept = if masked.contains(char::is_alphabetic) { &masked } else { text };
    kept.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The places of a folded text's values, and of whatever it has in quotation marks.
pub(crate) fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#""[^"]*(?:"|$)|“[^“”]*|「[^「」]*|《[^《》]*|`[^`]*(?:`|$)|\B'[^']*(?:'|$)"#)
    });
    let is_value = |text: &str| {
        text.contains(|it: char| it.is_ascii_digit() || "#@".contains(it)) || kind_of(text).is_some()
    };
    let values =
        VALUE.find_iter(text).filter(move |found| is_value(found.as_str().trim_end_matches(PUNCTUATION)));
    values.chain(QUOTED.find_iter(text)).map(|found| found.range())
}

/// Returns `None` for a word, and the empty text for a value whose kind has no name.
fn kind_of(value: &str) -> Option<&'static str> {
    static KINDS: LazyLock<[(Regex, Option<&str>); 7]> = LazyLock::new(|| {
        [
            (r"^https?://", Some("URL")),
            (r"^[^@/]+@[^@/]+\.", Some("email")),
            (r"^[~.]*/.", Some("path")),
            (r"[A-Za-z0-9]\.(?:com|org|net|io|cn|dev|ai)(?:/|$)", Some("URL")),
            (r"[A-Za-z0-9]\.[a-z]{2,4}$", Some("file")),
            // S3, k8s, PM2.5, base64 and 2FA are words, and so is "and/or".
            (r"^(?:[A-Za-z]+[0-9]{1,2}(?:\.[0-9]|[a-z])?|[0-9]{1,2}[A-Za-z]+|and/or|[A-Z]+/[A-Z]+|/)$", None),
            (r"[0-9/]", Some("")),
        ]
        .map(|(source, kind)| (pattern(source), kind))
    });
    if value.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return None;
    }
    KINDS.iter().find(|(shape, _)| shape.is_match(value)).and_then(|(_, kind)| *kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_masked_and_words_are_not() {
        for (text, expected) in [
            ("merge team/shop#41 at 9fe31ab.", "merge at ."),
            ("send notes.pdf from ~/work/q3 to lee@example.com", "send file from path to email"),
            ("open https://example.com/a?b=1 or example.org", "open URL or URL"),
            ("订单A-1093到哪了", "订单到哪了"),
            ("enable 2FA on k8s and/or S3, in C++", "enable 2FA on k8s and/or S3, in C++"),
            ("a follow-up on CI/CD: PM2.5", "a follow-up on CI/CD: PM2.5"),
            ("12 + 30", "12 + 30"),
        ] {
            assert_eq!(masked(text), expected);
        }
    }
}

//! Helpers for text that people read and write: clipping, decoding, suggestions, sizes and durations.

use std::{borrow::Cow, time::Duration};

use encoding_rs::{Encoding, UTF_8};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use serde::de::DeserializeOwned;
use serde_saphyr::{Location, UserMessageFormatter};

/// The characters that are percent-encoded in one value of a URL: all but RFC 3986's unreserved ones.
pub const NOT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Keeps the first `max_chars` characters and says how many were left out.
pub fn clip(text: &str, max_chars: usize) -> Cow<'_, str> {
    let Some((end, _)) = text.char_indices().nth(max_chars) else { return text.into() };
    let (kept, rest) = text.split_at(end);
    format!("{kept}… ({} more characters)", rest.chars().count()).into()
}

/// Bytes that are neither UTF-8 nor UTF-16 with a byte order mark.
#[derive(Debug, thiserror::Error)]
#[error("is not UTF-8 text at line {line}")]
pub struct NotText {
    pub line: u64,
}

/// Reads UTF-8, or UTF-16 with a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let (text, encoding, malformed) = UTF_8.decode(bytes);
    if !malformed {
        return Ok(text);
    }
    // The text may hold a replacement character of its own, before the one that marks the invalid bytes.
    let valid = if encoding == UTF_8 {
        &bytes[..Encoding::utf8_valid_up_to(bytes)]
    } else {
        text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().as_bytes()
    };
    Err(NotText { line: valid.iter().filter(|byte| **byte == b'\n').count() as u64 + 1 })
}

/// Decodes a text file in the same way, whichever byte order mark and line ending it was saved with.
pub fn template_text(content: &[u8]) -> Option<String> {
    let (text, _, malformed) = UTF_8.decode(content);
    (!malformed).then(|| text.replace("\r\n", "\n"))
}

/// Up to three words of `known` that `typed` may have meant, the best first.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let typed: String = typed.to_lowercase().chars().take(128).collect();
    let likeness = |name: &str| {
        let lower: String = name.to_lowercase().chars().take(128).collect();
        let contains =
            typed.len() >= 3 && lower.len() >= 3 && (lower.contains(&typed) || typed.contains(&lower));
        let likeness = strsim::normalized_damerau_levenshtein(&typed, &lower);
        if contains { likeness.max(0.6) } else { likeness }
    };
    let near = known.into_iter().map(|name| (likeness(name), name)).filter(|(likeness, _)| *likeness >= 0.6);
    near.sorted_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1))).take(3).map(|(_, name)| name).collect()
}

/// A size in binary units, such as `64.0 MiB`.
pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

/// Parses a duration such as `500ms`, `1h30m` or `30d`. A bare number means seconds.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    const TEN_YEARS: Duration = Duration::from_secs(3650 * 24 * 3600);
    let with_unit = if text.parse::<f64>().is_ok() { format!("{text}s") } else { text.into() };
    let signed = with_unit
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    let time = signed.ok().and_then(|signed| signed.try_into().ok()).filter(|time| *time <= TEN_YEARS);
    time.ok_or("write a time such as 500ms, 30s, 2h or 7d, up to ten years")
}

/// Parses a file of settings. The error gives the line and column, but quotes no line, since a line could hold a
/// secret.
pub fn from_yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    parse_yaml(text).map_err(|(why, _)| {
        why.replace("sequence start", "a list, such as [a, b],")
            .replace("mapping start", "keys and values, such as {a: 1},")
    })
}

pub(crate) fn parse_yaml<T: DeserializeOwned>(text: &str) -> Result<T, (String, Option<Location>)> {
    // Without `strict_booleans`, a field named `y` or an option `no` would become a boolean.
    let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        (error.without_snippet().render_with_formatter(&UserMessageFormatter), error.location())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_counts_characters_and_says_so() {
        assert_eq!(clip("会议纪要", 4), "会议纪要");
        assert_eq!(clip("会议纪要", 1), "会… (3 more characters)");
    }

    #[test]
    fn text_in_another_encoding_is_refused_with_its_line() {
        assert_eq!(decode(b"\xef\xbf\xbd\r\nok\nna\xefve\n").unwrap_err().line, 3);
        assert_eq!(decode(b"\xff\xfea\0\n\0\0\xd8a\0").unwrap_err().line, 2);
    }

    #[test]
    fn near_names_cover_typos_and_parts_but_not_unrelated_words() {
        let known = ["text_redact", "scan_secrets", "report_draft"];
        assert_eq!(nearest("scan_secert", known), ["scan_secrets"]);
        assert_eq!(nearest("Redact", known), ["text_redact"]);
        assert!(nearest("weather", known).is_empty());
    }
}

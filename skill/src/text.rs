//! Helpers for the wording of messages.

use std::borrow::Cow;

/// Keeps the first `max_chars` characters and says how many were left out.
pub fn clip(text: &str, max_chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max_chars) {
        None => Cow::Borrowed(text),
        Some((end, _)) => {
            let (kept, rest) = text.split_at(end);
            Cow::Owned(format!("{kept}… ({} more characters)", rest.chars().count()))
        }
    }
}

/// Up to three of `known` that `typed` may have meant, best first.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let typed: String = typed.to_lowercase().chars().take(128).collect();
    let mut scored: Vec<(f64, &str)> = known
        .into_iter()
        .map(|name| {
            let lower: String = name.to_lowercase().chars().take(128).collect();
            let contains =
                typed.len() >= 3 && lower.len() >= 3 && (lower.contains(&typed) || typed.contains(&lower));
            let likeness = strsim::normalized_damerau_levenshtein(&typed, &lower);
            (if contains { likeness.max(0.6) } else { likeness }, name)
        })
        .filter(|(likeness, _)| *likeness >= 0.6)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.into_iter().take(3).map(|(_, name)| name).collect()
}

/// A size in binary units, such as `64.0 MiB`.
pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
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
    fn near_names_cover_typos_and_parts_but_not_strangers() {
        let known = ["text_redact", "scan_secrets", "report_draft"];
        assert_eq!(nearest("scan_secert", known), ["scan_secrets"]);
        assert_eq!(nearest("Redact", known), ["text_redact"]);
        assert!(nearest("weather", known).is_empty());
    }
}

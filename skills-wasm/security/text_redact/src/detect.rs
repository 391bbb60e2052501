//! Finds personal data.

use std::ops::Range;

use secrets::{Level, Spans, View, ascii_regex};
use serde::{Deserialize, Serialize};

use crate::patterns::PATTERNS;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Secret,
    Email,
    NationalId,
    Iban,
    Card,
    Ip,
    Phone,
    Term,
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Secret => "SECRET",
            Self::Email => "EMAIL",
            Self::NationalId => "ID",
            Self::Iban => "IBAN",
            Self::Card => "CARD",
            Self::Ip => "IP",
            Self::Phone => "PHONE",
            Self::Term => "TERM",
        }
    }

    /// Returns a canonical form, which is equal for two spellings of one value.
    pub fn identity(self, value: &str) -> String {
        let value = &View::new(value, Level::Web).text;
        match self {
            Self::Secret => value.into(),
            Self::Card | Self::Iban | Self::NationalId => {
                value.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase()
            }
            Self::Phone => {
                let digits = value.replace(|c: char| !c.is_ascii_digit(), "");
                let in_china = digits.strip_prefix("0086").or(digits.strip_prefix("86"));
                in_china.filter(|mobile| mobile.len() == 11).unwrap_or(&digits).into()
            }
            Self::Email | Self::Ip | Self::Term => value.to_lowercase().replace(char::is_whitespace, ""),
        }
    }
}

pub fn find(text: &str, terms: &[String], wanted: impl Fn(Kind) -> bool) -> Spans<Kind> {
    let mut spans = Spans::default();
    if wanted(Kind::Secret) {
        for secret in secrets::find(text) {
            spans.claim(secret.bytes, Kind::Secret);
        }
    }
    let decoded = View::new(text, Level::Web);
    for (bytes, kind) in by_pattern(&decoded.text, wanted) {
        spans.claim(decoded.source(bytes), kind);
    }
    if !terms.is_empty() {
        // Both views are searched. In `C:\Users\tom`, the name appears only if `\t` is not decoded as an escape.
        for view in [decoded, View::new(text, Level::Typography)] {
            for bytes in by_term(&view.text, terms) {
                spans.claim(view.source(bytes), Kind::Term);
            }
        }
    }
    spans
}

fn by_pattern(text: &str, wanted: impl Fn(Kind) -> bool) -> Vec<(Range<usize>, Kind)> {
    // An underscore separates a number from its neighbours, as in a file name, but is part of an email address.
    let parted = text.replace('_', "|");
    let mut all = Vec::new();
    for (kind, pattern, check) in PATTERNS.iter().filter(|(kind, ..)| wanted(*kind)) {
        let regex = ascii_regex(pattern);
        let text = if *kind == Kind::Email { text } else { &parted };
        let mut from = 0;
        while let Some(found) =
            regex.captures_at(text.as_bytes(), from).and_then(|groups| groups.iter().flatten().last())
        {
            let (start, value) = (found.start(), &text[found.range()]);
            // A match can wrongly include a word after an IBAN, a number after a phone number, or a number before a
            // card number.
            let shorter = value.rmatch_indices(' ').map(|(at, _)| at);
            let shorter = shorter.take_while(|at| matches!(kind, Kind::Iban | Kind::Phone) && *at >= 10);
            let mut lengths = [value.len()].into_iter().chain(shorter);
            from = match lengths.find(|end| check(&value[..*end], &text[..start])) {
                Some(length) => {
                    all.push((start..start + length, *kind));
                    start + length
                }
                None if *kind == Kind::Ip => found.end(),
                None => start + 1,
            };
        }
    }
    all
}

/// Finds the caller's terms, longest first. A term's words may have any white space between them, such as a line
/// break.
fn by_term(text: &str, terms: &[String]) -> Vec<Range<usize>> {
    let lower = lowercase(text);
    let mut terms: Vec<String> =
        terms.iter().map(|term| lowercase(&View::new(term, Level::Typography).text)).collect();
    terms.sort_by_key(|term| std::cmp::Reverse(term.len()));
    let inside_word = |at: usize| {
        at > 0
            && lower
                .as_bytes()
                .get(at - 1..=at)
                .is_some_and(|pair| pair.iter().all(u8::is_ascii_alphanumeric))
    };
    let mut all = Vec::new();
    for term in &terms {
        let Some(first) = term.split_whitespace().next() else { continue };
        for (start, _) in lower.match_indices(first) {
            let rest = term
                .split_whitespace()
                .try_fold(&lower[start..], |rest, word| rest.trim_start().strip_prefix(word));
            let end = rest.map(|rest| lower.len() - rest.len());
            all.extend(end.filter(|end| !inside_word(start) && !inside_word(*end)).map(|end| start..end));
        }
    }
    all
}

/// Converts to lower case without moving any byte offset. The few characters whose length would change are left
/// alone.
fn lowercase(text: &str) -> String {
    let lower = |c: char| c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8());
    text.chars().map(|c| lower(c).unwrap_or(c)).collect()
}

//! Finds personal data. Numbers that have a check digit must pass it, so order numbers survive.

use std::net::{Ipv4Addr, Ipv6Addr};

use secrets::{Spans, ascii_regex};
use serde::{Deserialize, Serialize};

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

    /// The same for two spellings of one value.
    pub fn identity(self, value: &str) -> String {
        match self {
            Self::Secret => value.into(),
            Self::Card | Self::Iban => value.replace([' ', '-'], ""),
            Self::Phone => {
                let digits = value.replace(|c: char| !c.is_ascii_digit(), "");
                let in_china = digits.strip_prefix("0086").or(digits.strip_prefix("86"));
                in_china.filter(|mobile| mobile.len() == 11).unwrap_or(&digits).into()
            }
            _ => value.to_lowercase(),
        }
    }
}

const SHORTEST_IBAN: usize = 15;

type Check = fn(&str) -> bool;

/// The value is a pattern's group, if it has one. Where two overlap, the earlier wins.
const PATTERNS: [(Kind, &str, Check); 13] = [
    (Kind::Email, r"\w[\w.%+'-]*@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}", |_| true),
    (Kind::NationalId, r"\b[1-9]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]\b", is_chinese_id),
    (Kind::NationalId, r"\b\d{3}-\d\d-\d{4}\b", |ssn| !ssn.starts_with("000")),
    (Kind::Iban, r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b", is_iban),
    (Kind::Card, r"\b[2-6]\d{3}(?:\d{9,15}|[ -]\d{6}[ -]\d{4,5}|(?:[ -]\d{4}){3}[ -]\d{3})\b", passes_luhn),
    (Kind::Card, r"\b[2-6]\d{3}(?:[ -]\d{4}){3}\b", passes_luhn),
    (Kind::Ip, r"\bv?\d{1,3}(?:\.\d{1,3}){3,}\b", |ip| ip.parse::<Ipv4Addr>().is_ok()),
    (Kind::Ip, r"\b[0-9A-Fa-f]{4}:[0-9A-Fa-f:]*[0-9A-Fa-f]\b", |ip| {
        ip.parse::<Ipv6Addr>().is_ok() && ip.contains(|c: char| c.is_ascii_digit())
    }),
    (Kind::Phone, r"(?:\+86[ -]?|\b(?:0086|86)?)1[3-9]\d[ -]?\d{4}[ -]?\d{4}\b", |_| true),
    (Kind::Phone, r"\+[1-9](?:[ .()-]{0,2}\d){7,14}\b", |_| true),
    (Kind::Phone, r"(?:\([2-9]\d\d\) ?|\b[2-9]\d\d[ .-])\d{3}[.-]\d{4}\b", |_| true),
    (Kind::Phone, r"(?:\b0\d{2,3}[ -]|(?:\(|（)0\d{2,3}(?:\)|）) ?)(?:\d{7,8}|\d{4}[ -]\d{4})\b", |_| true),
    (
        Kind::Phone,
        r"(?i)(?:phone|\btel|mobile|\bcell|\bfax|电话|手机|座机|传真)(?: number|号码|号)?(?:[:.= ]|：|是)*(\d(?:[ -]?\d){6,14})\b",
        |_| true,
    ),
];

pub fn find(text: &str, terms: &[String], wanted: impl Fn(Kind) -> bool) -> Spans<Kind> {
    let mut spans = Spans::default();
    if wanted(Kind::Secret) {
        for secret in secrets::find(text) {
            spans.claim(secret.bytes, Kind::Secret);
        }
    }
    for (kind, pattern, check) in PATTERNS.iter().filter(|(kind, ..)| wanted(*kind)) {
        let regex = ascii_regex(pattern);
        let mut from = 0;
        while let Some(found) =
            regex.captures_at(text.as_bytes(), from).and_then(|groups| groups.iter().flatten().last())
        {
            let (start, value) = (found.start(), &text[found.range()]);
            // A match can take in a word after an IBAN, or a number before a card.
            let shorter = value.rmatch_indices(' ').map(|(at, _)| at);
            let shorter = shorter.take_while(|at| *kind == Kind::Iban && *at >= SHORTEST_IBAN);
            from = match [value.len()].into_iter().chain(shorter).find(|end| check(&value[..*end])) {
                Some(length) => {
                    spans.claim(start..start + length, *kind);
                    start + length
                }
                None if *kind == Kind::Card => start + 1,
                None => found.end(),
            };
        }
    }
    let lower = lowercase(text);
    let mut terms: Vec<String> =
        terms.iter().filter(|term| !term.is_empty()).map(|term| lowercase(term)).collect();
    terms.sort_by_key(|term| std::cmp::Reverse(term.len()));
    let inside_word = |at: usize| {
        at > 0
            && lower
                .as_bytes()
                .get(at - 1..=at)
                .is_some_and(|pair| pair.iter().all(u8::is_ascii_alphanumeric))
    };
    for term in &terms {
        for (at, _) in
            lower.match_indices(term).filter(|(at, _)| !inside_word(*at) && !inside_word(at + term.len()))
        {
            spans.claim(at..at + term.len(), Kind::Term);
        }
    }
    spans
}

/// Each character keeps its place, so the few whose lower case is longer or shorter stay as they are.
fn lowercase(text: &str) -> String {
    let lower = |c: char| c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8());
    text.chars().map(|c| lower(c).unwrap_or(c)).collect()
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|c| c.to_digit(10)).enumerate();
    digits.map(|(place, digit)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit }).sum::<u32>()
        % 10
        == 0
}

/// ISO 7064 MOD 11-2.
fn is_chinese_id(id: &str) -> bool {
    id.chars().fold(0, |sum, c| (sum * 2 + c.to_digit(10).unwrap_or(10)) % 11) == 1
}

/// ISO 7064 MOD 97-10.
fn is_iban(iban: &str) -> bool {
    let (country, account) = iban.split_at(4);
    let values = account.chars().chain(country.chars()).filter_map(|c| c.to_digit(36));
    values.fold(0, |sum, value| (sum * if value < 10 { 10 } else { 100 } + value) % 97) == 1
}

//! The patterns of personal data. A number with a check digit must pass its check, so that order numbers are not
//! redacted.

use std::net::Ipv6Addr;

use crate::detect::Kind;

/// A further check of a match. It takes the value, and the text before the value.
type Check = fn(&str, &str) -> bool;

/// A pattern for a letter or digit in the Latin, Greek, Cyrillic or Armenian script.
macro_rules! letter {
    () => {
        r"(?:[A-Za-z0-9]|[\xC3-\xD5][\x80-\xBF])"
    };
}

/// A pattern for what stands between a label and its number, in prose or in JSON.
macro_rules! labelled {
    () => {
        r#"(?:[ |-]?(?:number|num|no|nr)|号码|号)?(?:[:.=#> \t"']|：|是| is | at | me | on )*"#
    };
}

/// The value is the pattern's capture group, if it has one. Where two patterns overlap, the earlier one wins.
#[rustfmt::skip]
pub const PATTERNS: &[(Kind, &str, Check)] = &[
    // Chinese has no spaces, so Chinese characters count as an address's name only if the name has nothing else.
    (Kind::Email, concat!(
        "(?:(?:_|", letter!(), r")(?:[_.%+'-]|", letter!(), r")*|(?:[\xE4-\xE9][\x80-\xBF]{2}){1,4})(?:@| ?[\[(]at[\])] ?)",
        "(?:(?:-|", letter!(), r")+\.)+(?:xn--[a-z0-9]+|[A-Za-z]{2,}|(?:[\xC3-\xD5][\x80-\xBF]){2,})"), any),
    (Kind::NationalId, r"\b[1-9]\d{5}[ -]?(?:19|20)\d\d ?[01]\d[0-3]\d[ -]?\d{3}[\dXx]\b", is_chinese_id),
    (Kind::NationalId, r"\b\d{3}-\d\d-\d{4}\b", |ssn, _| !ssn.starts_with("000")),
    (Kind::NationalId, concat!(r"(?i)(?:\bssn|social[ |]security)", labelled!(), r"(\d{3}[ .]?\d\d[ .]?\d{4})\b"), any),
    (Kind::NationalId, concat!("(?i)(?:passport|护照)", labelled!(), r"([A-Z]{0,2}\d{6,9})\b"), any),
    // Britain's National Insurance number.
    (Kind::NationalId, r"\b[A-CEGHJ-PR-TW-Z]{2}(?: \d\d \d\d \d\d |\d{6})[A-D]\b", any),
    (Kind::Iban, r"(?i)\b[A-Z]{2}\d\d(?:[ -]?[A-Z0-9]{4}){2,7}(?:[ -]?[A-Z0-9]{1,3})?\b", is_iban),
    (Kind::Card, r"\b[2-6]\d{3}(?:\d{9,15}|[ -]\d{6}[ -]\d{4,5}|(?:[ -]\d{4}){3}[ -]\d{3})\b", passes_luhn),
    (Kind::Card, r"\b[2-6]\d{3}(?:(?:[ .\t-]|  | - )\d{4}){3}\b", passes_luhn),
    (Kind::Ip, r"\bv?\d{1,3}(?:\.\d{1,3}){3,}\b", |ip, _| {
        ip.split('.').count() == 4 && ip.split('.').all(|part| part.parse::<u8>().is_ok())
    }),
    (Kind::Ip, r"\b[0-9A-Fa-f]{4}:[0-9A-Fa-f:]*[0-9A-Fa-f]\b", |ip, _| {
        ip.parse::<Ipv6Addr>().is_ok() && ip.contains(|c: char| c.is_ascii_digit())
    }),
    (Kind::Phone, r"(?:\+86[ -]?|\b(?:0086|86)?)1[3-9]\d[ .-]?\d{4}[ .-]?\d{4}\b", |_, before| !continues_number(before)),
    (Kind::Phone, r"(?:\(\+[1-9]\d{0,2}\)|\+[1-9])(?:[ ./()-]{0,3}\d){7,14}\b", any),
    (Kind::Phone, r"(?:\b1[ .-])?(?:\([2-9]\d\d\)[ -]?\d{3}[ .-]?|\b[2-9]\d\d[ ./-]\d{3}[.-])\d{4}\b", any),
    (Kind::Phone, r"(?:\b0\d{2,3}[ -]|(?:\(|（)0\d{2,3}(?:\)|）) ?)(?:\d{7,8}|\d{4}[ -]\d{4})\b", |_, before| !continues_code(before)),
    (Kind::Phone, r"(?:\b0\d{1,4}[ ./-]{1,3}|\(0\d{1,4}\) ?)\d{1,8}(?:[ .-]\d{2,8}){0,4}\b", is_national_phone),
    (Kind::Phone, r"(?:\b8 ?)?\(\d{2,3}\) ?\d{3,5}[ -](?:\d{4}|\d\d[ -]\d\d)\b", any),
    (Kind::Phone, r"\b0[1-9]\d{8,9}\b", |_, before| !continues_code(before)),
    (Kind::Phone, concat!(
        r"(?i)(?:phone|\btel|telefono?|mobile|\bmob|\bcell|\bfax|\bcall|whatsapp|电话|手机|座机|传真|联系方式)", labelled!(),
        r"(\d(?:[ .-]?\d){6,14})\b"), |number, _| !starts_with_date(number)),
    (Kind::Phone, r"\b(?:[2-9]\d\d [2-9]\d\d \d{4}|[6-9]\d{4} \d{5})\b", stands_alone),
    (Kind::NationalId, r"\b\d{3} \d\d \d{4}\b", stands_alone),
];

fn any(_: &str, _: &str) -> bool {
    true
}

/// Whether a value would be the seconds of a time, the decimals of an amount, or the like.
fn continues_number(before: &str) -> bool {
    matches!(before.as_bytes(), [.., b'0'..=b'9', b':' | b'.'])
}

/// Whether a value continues a number, or is a later part of a date or a UUID.
fn continues_code(before: &str) -> bool {
    let Some(code) = before.strip_suffix('-') else { return continues_number(before) };
    code.bytes().rev().take(8).take_while(u8::is_ascii_hexdigit).any(|byte| byte.is_ascii_digit())
}

/// Numbers with only spaces between them are also the columns of a table or of an access log.
fn stands_alone(_: &str, before: &str) -> bool {
    !continues_number(before) && !matches!(before.as_bytes(), [.., b'0'..=b'9' | b'"', b' '])
}

/// Whether a grouped number starts with the trunk prefix 0, or the international prefix 00.
fn is_national_phone(number: &str, before: &str) -> bool {
    let groups = groups(number);
    let digits = groups.concat();
    let lengths = match digits.as_bytes() {
        [b'0', b'0', b'0', ..] => return false,
        [b'0', b'0', ..] => 11..=15,
        _ if groups.len() > 3 => 9..=12,
        _ => 10..=12,
    };
    let mut separators = number.chars().rev().filter(|c| !c.is_ascii_digit()).take(groups.len() - 2);
    let is_even = separators.next().is_none_or(|last| separators.all(|other| other == last));
    lengths.contains(&digits.len()) && is_even && !continues_code(before) && !starts_with_date(number)
}

fn starts_with_date(number: &str) -> bool {
    let is_year = |group: &str| group.len() == 4 && (group.starts_with("19") || group.starts_with("20"));
    matches!(groups(number)[..], [first, month, last, ..] if month.len() <= 2 && (is_year(first) || is_year(last)))
}

fn groups(number: &str) -> Vec<&str> {
    number.split(|c: char| !c.is_ascii_digit()).filter(|group| !group.is_empty()).collect()
}

fn passes_luhn(number: &str, _: &str) -> bool {
    let digits = number.chars().rev().filter_map(|c| c.to_digit(10)).enumerate();
    let weighted =
        digits.map(|(place, digit)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit });
    weighted.sum::<u32>() % 10 == 0
}

/// Verifies the check digit, by ISO 7064 MOD 11-2.
fn is_chinese_id(id: &str, _: &str) -> bool {
    id.chars()
        .filter(char::is_ascii_alphanumeric)
        .fold(0, |sum, c| (sum * 2 + c.to_digit(10).unwrap_or(10)) % 11)
        == 1
}

/// Verifies an IBAN by ISO 7064 MOD 97-10. One hash in 97 passes too, so lower case counts only before an all-digit
/// account.
fn is_iban(iban: &str, _: &str) -> bool {
    let Some((country, account)) = iban.split_at_checked(4) else { return false };
    let values = || account.chars().chain(country.chars()).filter_map(|c| c.to_digit(36));
    values().count() >= 15
        && (iban == iban.to_uppercase() || !account.chars().skip(5).any(char::is_alphabetic))
        && values().fold(0, |sum, value| (sum * if value < 10 { 10 } else { 100 } + value) % 97) == 1
}

//! Distinguishes a real secret from a placeholder, or from code, in the same position.

use std::ops::Range;

use regex::bytes::Captures;

use crate::patterns::Patterns;

/// Words that follow `password:` in a type, a schema or a sentence.
const NOT_PASSWORDS: &str = "string boolean number object integer unknown undefined required optional \
    nullable default enabled disabled hidden prompt incorrect invalid missing expired changed correct provided \
    encrypted plaintext bcrypt scrypt varchar secure masked option options flag argument";

#[cfg_attr(not(feature = "gitleaks"), expect(dead_code))]
pub enum Check {
    None,
    /// The value must not be a placeholder.
    Value,
    /// The value must be neither a placeholder nor code that fetches the secret.
    Assignment,
    Gitleaks {
        group: Option<usize>,
        entropy: f64,
        allowed: &'static [Allowlist],
    },
}

pub struct Allowlist {
    pub target: Target,
    pub patterns: &'static [&'static str],
    pub stopwords: &'static [&'static str],
}

/// The text that an allowlist's patterns are matched against.
#[cfg_attr(not(feature = "gitleaks"), expect(dead_code))]
pub enum Target {
    Secret,
    Match,
    Line,
}

impl Check {
    /// Returns the secret in a match, if there is one.
    pub fn secret(&self, text: &str, groups: &Captures, patterns: &mut Patterns) -> Option<Range<usize>> {
        let found = match self {
            Self::Gitleaks { group: Some(group), .. } => groups.get(*group),
            Self::Gitleaks { .. } => {
                groups.iter().skip(1).flatten().find(|group| !group.is_empty()).or(groups.get(0))
            }
            _ => groups.iter().flatten().last(),
        };
        let whole =
            |bytes: Range<usize>| text.floor_char_boundary(bytes.start)..text.ceil_char_boundary(bytes.end);
        let bytes = whole(found?.range());
        let value = &text[bytes.clone()];
        let (before, after) = line_around(text, &bytes);
        let is_secret = match self {
            Self::None => true,
            Self::Value => !is_placeholder(value) && !is_common_word(value),
            Self::Assignment if value.len() < 6 => {
                // A value this short counts only if its name clearly means a secret.
                let is_pin = value.contains(|c: char| c.is_ascii_digit())
                    && value.bytes().all(|byte| byte.is_ascii_alphanumeric());
                is_pin
                    && before
                        .trim_end_matches([' ', ':', '=', '"', '\''])
                        .to_lowercase()
                        .ends_with("password")
            }
            Self::Assignment => {
                !is_placeholder(value)
                    && (before.ends_with(['"', '\''])
                        || !is_code(value, after)
                        || is_setting(before, value, after))
            }
            Self::Gitleaks { entropy: least, allowed, .. } => {
                let matched = &text[whole(groups.get(0)?.range())];
                let allows = |list: &Allowlist| {
                    let target = match list.target {
                        Target::Secret => value,
                        Target::Match => matched,
                        Target::Line => &text[bytes.start - before.len()..bytes.end + after.len()],
                    };
                    list.patterns.iter().any(|pattern| patterns.regex(pattern).is_match(target.as_bytes()))
                        || patterns.holds_any(value, list.stopwords)
                };
                entropy(value) > *least && !is_placeholder(value) && !allowed.iter().any(allows)
            }
        };
        is_secret.then_some(bytes)
    }
}

/// Returns the text before and after the match on the same line, up to 200 bytes each way.
fn line_around<'a>(text: &'a str, bytes: &Range<usize>) -> (&'a str, &'a str) {
    let before = &text[text.ceil_char_boundary(bytes.start.saturating_sub(200))..bytes.start];
    let after = &text[bytes.end..text.floor_char_boundary(bytes.end + 200)];
    (before.rsplit(['\n', '\r']).next().unwrap_or(before), after.split(['\n', '\r']).next().unwrap_or(after))
}

fn is_placeholder(value: &str) -> bool {
    let lower = value.to_lowercase();
    let is_name = |name: &str| {
        name.chars().all(|c| c.is_ascii_uppercase() || c == '_')
            || name.chars().all(|c| c.is_ascii_lowercase() || c == '_')
    };
    value.strip_prefix(['$', '%']).is_some_and(|name| is_name(name.trim_end_matches('%')))
        || ["${", "$(", "#{", "{", "<", "%(", "[", "...", "ENC[", "ENC(", "/home/", "/run/", "/etc/", "/var/"]
            .iter()
            .any(|start| value.starts_with(start))
        || ["changeme", "change_me", "example", "placeholder", "redacted", "your_", "your-", "xxxx", "****"]
            .iter()
            .any(|word| lower.contains(word))
        || ["password", "pass", "secret"].contains(&lower.as_str())
}

fn is_common_word(value: &str) -> bool {
    NOT_PASSWORDS.split_whitespace().any(|word| word == value)
}

/// Whether the value is code, such as `os.environ[…]`, `read_token()` or `settings.api_key`.
fn is_code(value: &str, after: &str) -> bool {
    let closes = [value, after].iter().any(|text| text.contains([')', ']', '>']));
    let goes_on = value.ends_with(['(', '[']) || after.starts_with([',', '"', '\'']);
    value.contains(['(', '[', '<']) && (closes || goes_on)
        || value.chars().all(|c| c.is_ascii_alphabetic() || "._:&)}".contains(c))
}

/// Whether the line is from a configuration file, where a bare word is a value and not a variable.
fn is_setting(before: &str, value: &str, after: &str) -> bool {
    if matches!(before.as_bytes(), [.., b'A'..=b'Z', b'=']) {
        return true;
    }
    let lower = value.to_lowercase();
    let is_word = value.bytes().all(|byte| byte.is_ascii_alphabetic())
        && !is_common_word(&lower)
        && !["pass", "secret", "token"].iter().any(|word| lower.contains(word));
    let is_name =
        |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
    let ends_line = after.trim().is_empty() || after.trim_start().starts_with('#');
    let is_yaml =
        before.trim_start_matches([' ', '\t', '-']).trim_end().strip_suffix(':').is_some_and(|name| {
            let is_variable = name == name.to_uppercase();
            // A type name starts with a capital letter, and a token is never a plain word.
            is_name(name) && (is_variable || value == lower && name.to_lowercase().contains("pass"))
        });
    let assigns = before
        .trim_end()
        .strip_suffix('=')
        .map(str::trim_end)
        .filter(|name| ["pass", "pwd"].iter().any(|word| name.to_lowercase().contains(word)));
    let in_list = assigns
        .and_then(|text| text.rsplit_once([';', '?', '&']).or(text.rsplit_once(" -D")))
        .is_some_and(|(_, name)| is_name(name));
    is_word && (ends_line && (is_yaml || assigns.is_some_and(is_name)) || in_list && before.ends_with('='))
}

/// Returns the Shannon entropy, in bits per byte.
fn entropy(value: &str) -> f64 {
    let mut counts = [0_u32; 256];
    value.bytes().for_each(|byte| counts[usize::from(byte)] += 1);
    let shares =
        counts.iter().filter(|count| **count > 0).map(|count| f64::from(*count) / value.len() as f64);
    -shares.map(|share| share * share.log2()).sum::<f64>()
}

//! Translates the regular expressions of Python, Ruby and PCRE, and explains those that do not compile.

use regex_syntax::ast::{ErrorKind, parse::Parser};
use serde_json::json;

use super::options::options;
use crate::text::clip;

/// Gives a pattern from another tool as a schema can have it, or `None` if it does not compile.
pub fn usable_pattern(written: &str) -> Option<String> {
    Some(to_ecma(written)).filter(|pattern| compiles(pattern))
}

/// Rewrites what has an exact counterpart in ECMA-262, the dialect of JSON Schema.
pub(super) fn to_ecma(pattern: &str) -> String {
    let mut ecma = String::with_capacity(pattern.len());
    let mut rest = pattern;
    let mut in_class = false;
    let mut after_shorthand = false;
    // Under the flag `m`, `^` and `$` also match at each line, so they cannot stand for `\A` and `\Z`.
    let mut flags =
        pattern.split("(?").skip(1).flat_map(|group| group.chars().take_while(char::is_ascii_lowercase));
    let multiline = flags.any(|flag| flag == 'm');
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' => rest.chars().take(2).map(char::len_utf8).sum(),
            '(' if rest.starts_with("(?P<") => 4,
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        let beside_shorthand = after_shorthand || after.get(..2).is_some_and(is_shorthand);
        let at_an_end = after.starts_with(']') || ecma.ends_with('[');
        ecma.push_str(match token {
            r"\A" if !in_class && !multiline => "^",
            r"\Z" | r"\z" if !in_class && !multiline => "$",
            "(?P<" if !in_class && !pattern.contains("(?P=") => "(?<",
            "-" if in_class && beside_shorthand && !at_an_end => r"\-",
            other => other,
        });
        in_class = token == "[" || (in_class && token != "]");
        after_shorthand = is_shorthand(token);
        rest = after;
    }
    ecma
}

fn is_shorthand(token: &str) -> bool {
    [r"\d", r"\D", r"\s", r"\S", r"\w", r"\W"].contains(&token)
}

pub(super) fn compiles(pattern: &str) -> bool {
    options().build(&json!({"pattern": pattern})).is_ok()
}

/// Says why a pattern does not compile, and quotes the invalid part if it can be found.
pub(crate) fn pattern_error(pattern: &str) -> Option<String> {
    if compiles(pattern) {
        return None;
    }
    let is_supported = |kind: &ErrorKind| {
        matches!(kind, ErrorKind::UnsupportedLookAround | ErrorKind::UnsupportedBackreference)
    };
    Some(match Parser::new().parse(pattern) {
        Err(error) if !is_supported(error.kind()) => {
            let (start, end) = (error.span().start, error.span().end);
            let piece = pattern.get(start.offset..end.offset).unwrap_or_default();
            format!("{}, at `{}` (character {})", error.kind(), clip(piece, 40), start.column)
        }
        _ => format!("`{}` cannot be compiled", clip(pattern, 80)),
    })
}

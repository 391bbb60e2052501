//! Rewrites a Python or JavaScript literal as JSON.

use std::{iter::Peekable, str::Chars};

use serde_json::Value;

/// The kinds of backslash that were seen in a literal's strings.
#[derive(Default)]
pub(super) struct Backslashes {
    escape: bool,
    /// A backslash that is plain text, as in `\d`.
    text: bool,
    /// A backslash that is an escape only to Python, as in `"C:\x64"`.
    either: bool,
}

impl Backslashes {
    /// If some backslashes are not valid escapes, the others may not be meant as escapes either.
    pub fn are_ambiguous(&self) -> bool {
        self.either || (self.escape && self.text)
    }
}

/// Rewrites token by token, so that numbers keep their digits and the JSON parser checks the structure.
pub(super) fn to_json(text: &str, backslashes: &mut Backslashes) -> Option<String> {
    let mut json = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    // The stack holds each open bracket, and whether a comma has been seen inside it.
    let mut open: Vec<(char, bool)> = Vec::new();
    while let Some(c) = chars.next() {
        match c {
            '\'' | '"' => json.push_str(&Value::String(string(&mut chars, c, backslashes)?).to_string()),
            '(' | '[' | '{' => {
                open.push((c, false));
                json.push(if c == '(' { '[' } else { c });
            }
            ',' => {
                open.last_mut()?.1 = true;
                json.push(c);
            }
            ')' | ']' | '}' => {
                json.truncate(json.trim_end().len());
                let (opener, has_comma) = open.pop()?;
                // In Python, `(1)` is the number 1 and not a tuple.
                let is_grouping = c == ')' && !has_comma && !json.ends_with('[');
                if is_grouping || (opener == '(') != (c == ')') {
                    return None;
                }
                if json.ends_with(',') {
                    json.pop();
                }
                json.push(if c == ')' { ']' } else { c });
            }
            c if c.is_alphabetic() || c == '_' => {
                let rest = std::iter::from_fn(|| chars.next_if(|c| c.is_alphanumeric() || *c == '_'));
                let word: String = std::iter::once(c).chain(rest).collect();
                match word.as_str() {
                    key if chars.peek() == Some(&':') => json.push_str(&format!("\"{key}\"")),
                    "True" => json.push_str("true"),
                    "False" => json.push_str("false"),
                    "None" => json.push_str("null"),
                    other => json.push_str(other),
                }
            }
            other => json.push(other),
        }
    }
    Some(json)
}

fn string(chars: &mut Peekable<Chars>, quote: char, backslashes: &mut Backslashes) -> Option<String> {
    // The text is gathered as UTF-16, so that an escaped surrogate pair joins up.
    let mut units: Vec<u16> = Vec::new();
    loop {
        let code = match chars.next()? {
            c if c == quote => return String::from_utf16(&units).ok(),
            '\\' => {
                let mut ahead = chars.clone();
                let letter = ahead.next()?;
                let escaped = escape(letter, &mut ahead, quote);
                // Python writes `\x` and `\U` only for a character that cannot be printed.
                let is_pythons = |code: u32| quote == '\'' && !(0x20..0x7f).contains(&code);
                backslashes.either |=
                    matches!(letter, 'x' | 'U') && escaped.is_some_and(|code| !is_pythons(code));
                backslashes.escape |= escaped.is_some();
                backslashes.text |= escaped.is_none();
                if escaped.is_some() {
                    *chars = ahead;
                }
                escaped.unwrap_or('\\'.into())
            }
            c => c.into(),
        };
        match u16::try_from(code) {
            Ok(unit) => units.push(unit),
            Err(_) => units.extend_from_slice(char::from_u32(code)?.encode_utf16(&mut [0; 2])),
        }
    }
}

/// The code that a backslash and `letter` stand for, if they start an escape.
fn escape(letter: char, chars: &mut Peekable<Chars>, quote: char) -> Option<u32> {
    let mut hex = |digits| (0..digits).try_fold(0, |code, _| Some(code << 4 | chars.next()?.to_digit(16)?));
    Some(match letter {
        'n' => 0x0a,
        'r' => 0x0d,
        't' => 0x09,
        'b' => 0x08,
        'f' => 0x0c,
        'x' => hex(2)?,
        'u' => hex(4)?,
        'U' => hex(8)?,
        '\\' | '\'' | '"' => letter.into(),
        '/' if quote == '"' => letter.into(),
        _ => return None,
    })
}

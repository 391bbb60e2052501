//! A decoded view of a text for patterns to match, with a mapping back to positions in the original.

use std::ops::Range;

use unicode_normalization::char::{decompose_canonical, decompose_compatible};

/// Which encodings are decoded. Each level includes the levels before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    /// Accents, full-width forms, invisible marks, a terminal's colours, and typographic spaces, dashes and quotes.
    Typography,
    /// The backslash escapes of JSON and of string literals, however deeply they are nested.
    Backslashes,
    /// Percent-encoding, and HTML's character references.
    Web,
}

pub struct View {
    pub text: String,
    changes: Vec<Change>,
}

struct Change {
    view: Range<usize>,
    source: Range<usize>,
}

impl View {
    pub fn new(source: &str, level: Level) -> Self {
        let mut view = Self { text: String::with_capacity(source.len()), changes: Vec::new() };
        let mut at = 0;
        while at < source.len() {
            let plain = source.as_bytes()[at..]
                .iter()
                .take_while(|byte| byte.is_ascii() && !b"\\%&\x1b".contains(byte));
            let end = at + plain.count();
            view.text += &source[at..end];
            let rest = &source[end..];
            let Some(first) = rest.chars().next() else { break };
            let (meant, length) = decode(rest, level).unwrap_or((first, first.len_utf8()));
            let start = view.text.len();
            fold(meant, &mut view.text);
            at = end + length;
            if view.text[start..] != rest[..length] {
                view.changes.push(Change { view: start..view.text.len(), source: end..at });
            }
        }
        view
    }

    /// Maps a range back to the original. The range never splits an escape, so replacing it keeps JSON valid.
    pub fn source(&self, bytes: Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            let next = self.changes.partition_point(|change| change.view.end <= at);
            match (self.changes.get(next), self.changes[..next].last()) {
                (Some(change), _) if change.view.start < at => change.source.clone(),
                (_, Some(change)) => {
                    change.source.end + (at - change.view.end)..change.source.end + (at - change.view.end)
                }
                (_, None) => at..at,
            }
        };
        place(self.text.floor_char_boundary(bytes.start)).start
            ..place(self.text.ceil_char_boundary(bytes.end)).end
    }
}

fn fold(c: char, out: &mut String) {
    let follows_digit = out.ends_with(|last: char| last.is_ascii_digit());
    let push = |part: char| out.extend(Some(part).filter(|part| !matches!(part, '\u{300}'..='\u{36f}')));
    match c {
        // These full-width marks are kept, because they end a value in Chinese, whereas their ASCII forms could be
        // part of one.
        '\0'..='\x7f' | '\u{3400}'..='\u{9fff}' | '，' | '；' | '：' | '！' | '？' | '（' | '）' => {
            out.push(c)
        }
        '\u{ad}'
        | '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}'
        | '\u{feff}' => {}
        '\u{85}' | '\u{2028}' | '\u{2029}' => out.push('\n'),
        '‐'..='–' | '−' => out.push('-'),
        '—' if follows_digit => out.push('-'),
        '‘' | '’' => out.push('\''),
        '“' | '”' => out.push('"'),
        _ if c.is_whitespace() => out.push(' '),
        '！'..='～' | 'ﬀ'..='ﬆ' => decompose_compatible(c, push),
        _ => decompose_canonical(c, push),
    }
}

/// Decodes the escape at the start of `text`. Returns the character, and the escape's length in bytes.
fn decode(text: &str, level: Level) -> Option<(char, usize)> {
    let (meant, length) = match text.as_bytes().first()? {
        b'\x1b' => ('\x1b', 1),
        b'\\' if level >= Level::Backslashes => backslash(text)?,
        b'%' if level >= Level::Web => percent(text)?,
        b'&' if level >= Level::Web => reference(text)?,
        _ => return None,
    };
    Some(match text[length..].strip_prefix('[').filter(|_| meant == '\x1b') {
        Some(colour) => {
            let after = colour.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
            (' ', text.len() - after.strip_prefix(['m', 'K'])?.len())
        }
        None => (meant, length),
    })
}

fn backslash(text: &str) -> Option<(char, usize)> {
    let run = text.bytes().take(16).take_while(|byte| *byte == b'\\').count();
    let rest = &text[run..];
    let code = |digits: usize| {
        // Half of a surrogate pair is not a valid character.
        Some((char::from_u32(hex(rest.get(1..=digits)?)?).unwrap_or('\u{fffd}'), digits + 1))
    };
    let (meant, length) = match rest.chars().next()? {
        'n' => ('\n', 1),
        'r' => ('\r', 1),
        't' | 'b' | 'f' => ('\t', 1),
        literal @ ('"' | '\'' | '/') => (literal, 1),
        'u' => code(4)?,
        'x' => code(2)?,
        '0' if rest.starts_with("033") => ('\x1b', 3),
        _ => return None,
    };
    Some((meant, run + length))
}

fn percent(text: &str) -> Option<(char, usize)> {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while bytes.len() < 4 {
        rest = rest.strip_prefix('%')?;
        // A URL inside another is encoded twice.
        rest = rest.strip_prefix("25").filter(|after| after.get(..2).and_then(hex).is_some()).unwrap_or(rest);
        bytes.push(hex(rest.get(..2)?)? as u8);
        rest = &rest[2..];
        if let Ok(whole) = str::from_utf8(&bytes) {
            // In `50%13800138000`, `%13` is not an encoded control character.
            let meant = whole.chars().next().filter(|c| !c.is_control() || c.is_whitespace())?;
            return Some((meant, text.len() - rest.len()));
        }
    }
    None
}

fn reference(text: &str) -> Option<(char, usize)> {
    let end = text.bytes().take(10).position(|byte| byte == b';')?;
    let named = [
        ("quot", '"'),
        ("apos", '\''),
        ("lt", '<'),
        ("gt", '>'),
        ("amp", '&'),
        ("nbsp", ' '),
        ("commat", '@'),
    ];
    let meant = match text[1..end].strip_prefix('#') {
        Some(code) => char::from_u32(code.strip_prefix(['x', 'X']).map_or_else(|| code.parse().ok(), hex)?)?,
        None => named.iter().find(|(name, _)| *name == &text[1..end])?.1,
    };
    Some((meant, end + 1))
}

fn hex(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

//! Undoes the escapes that URLs, forms and JSON may or may not apply to any character.
//!
//! No two encoders escape the same characters, or agree on the case of hexadecimal digits, so a secret cannot be found
//! by listing its spellings alone.

use std::ops::Range;

/// Gives the text without `%XX`, `\/` and `\uXXXX`, or `None` if it has no such escape.
pub(crate) fn unescape(text: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    let mut copied = 0;
    for (range, meaning) in escapes(text) {
        plain.extend_from_slice(&text[copied..range.start]);
        plain.extend_from_slice(meaning.bytes());
        copied = range.end;
    }
    (copied > 0).then(|| {
        plain.extend_from_slice(&text[copied..]);
        plain
    })
}

/// Returns a function from an offset in the unescaped text to that in `text`. The offsets must not decrease.
pub(crate) fn original_offsets(text: &[u8]) -> impl FnMut(usize) -> usize {
    let mut escapes = escapes(text).peekable();
    let mut saved = 0;
    move |offset| {
        while let Some((range, meaning)) = escapes.next_if(|(range, _)| range.start - saved < offset) {
            saved += range.len() - meaning.bytes().len();
        }
        offset + saved
    }
}

/// The one to four bytes that an escape stands for.
struct Meaning([u8; 4], usize);

impl Meaning {
    fn bytes(&self) -> &[u8] {
        &self.0[..self.1]
    }
}

fn escapes(text: &[u8]) -> impl Iterator<Item = (Range<usize>, Meaning)> {
    // No escape has a `%` or a `\` inside it, except the second half of a surrogate pair, which means nothing alone.
    memchr::memchr2_iter(b'%', b'\\', text).filter_map(move |at| {
        let (length, meaning) = escape(&text[at..])?;
        Some((at..at + length, meaning))
    })
}

/// Reads the escape at the start of `text`, and gives its length too.
fn escape(text: &[u8]) -> Option<(usize, Meaning)> {
    let hex = |digits: Range<usize>| {
        let add = |sum: u16, digit: &u8| Some((sum << 4) | char::from(*digit).to_digit(16)? as u16);
        text.get(digits)?.iter().try_fold(0, add)
    };
    match text {
        [b'%', ..] => Some((3, Meaning([hex(1..3)? as u8, 0, 0, 0], 1))),
        [b'\\', b'/', ..] => Some((2, Meaning([b'/', 0, 0, 0], 1))),
        [b'\\', b'u', ..] => {
            let second = hex(8..12).filter(|_| text[6..].starts_with(b"\\u"));
            let character = char::decode_utf16([hex(2..6)?].into_iter().chain(second)).next()?.ok()?;
            let mut bytes = [0; 4];
            let length = character.encode_utf8(&mut bytes).len();
            Some((6 * character.len_utf16(), Meaning(bytes, length)))
        }
        _ => None,
    }
}

//! Unicode normalisation, so that texts that look the same compare as equal.

use skillet_sdk::Failure;
use unicode_normalization::UnicodeNormalization;

/// Refuses a text that contains a NUL. Such a text is probably UTF-16, which a skill would silently fail to read.
pub fn readable(text: &str, name: &str) -> Result<(), Failure> {
    let Some(at) = text.find('\0') else { return Ok(()) };
    let line = text[..at].matches('\n').count() + 1;
    Err(Failure::invalid_input(
        format!("{name} has a NUL character on line {line}, so it is binary or partly in UTF-16."),
        "Convert all of it to UTF-8 text, or remove the NUL characters.",
    ))
}

/// Converts to NFC, with plain spaces, `\n` between lines and no invisible marks. The text still looks the same.
pub fn normalize(text: &str) -> String {
    let plain = |c: char| match c {
        '\r' | '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}' => '\n',
        _ if !c.is_ascii() && c.is_whitespace() => ' ',
        _ => c,
    };
    text.replace("\r\n", "\n").chars().filter(|c| !is_invisible(*c)).map(plain).nfc().collect()
}

/// Returns a key for matching what a person types: NFKD in lower case, without accents, and with ASCII quotes and
/// dashes.
pub fn search_key(text: &str) -> String {
    let typed = |c: char| match c {
        '‘' | '’' | 'ʼ' | '′' => '\'',
        '“' | '”' | '„' | '«' | '»' | '「' | '」' => '"',
        '‐'..='―' | '−' => '-',
        'ς' => 'σ',
        _ => c,
    };
    let is_kept = |c: &char| !matches!(c, '\u{300}'..='\u{36f}') && !is_invisible(*c);
    text.nfkd().flat_map(char::to_lowercase).filter(is_kept).map(typed).nfc().collect()
}

/// Zero-width joiners do not count as invisible, because emoji and Persian need them.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

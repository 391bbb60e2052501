//! Text processing for English and Chinese, shared by the bundled skills.

mod text;

pub use text::{normalize, readable, search_key};

const ABBREVIATIONS: &str =
    "mr mrs ms dr prof st vs e.g i.e inc fig approx u.s jan feb mar apr jun jul aug sep sept oct nov dec";

pub fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

/// Returns a line without its bullet or number, and whether it had one. A checkbox is left in place.
pub fn strip_list_marker(line: &str) -> (&str, bool) {
    let line = line.trim();
    let rest = after_number(line).or_else(|| after_letters(line)).or_else(|| after_bullet(line));
    rest.map_or((line, false), |rest| (rest.trim_start(), true))
}

fn after_number(line: &str) -> Option<&str> {
    let number = line.strip_prefix(['(', '（']).unwrap_or(line);
    let rest = number.trim_start_matches(|c: char| c.is_ascii_digit() || ('０'..='９').contains(&c));
    let digits = number[..number.len() - rest.len()].chars().count();
    rest.strip_prefix(['.', ')', '、', '）', '．'])
        .filter(|rest| (1..=3).contains(&digits) && !rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// Strips a marker such as `a)` or `iv.`, or one that Word puts before a tab: `o`, `§` or `2.1`.
fn after_letters(line: &str) -> Option<&str> {
    let (marker, rest) = line.split_once([' ', '\t'])?;
    let counter = marker.strip_suffix(['.', ')']).map(|counter| counter.trim_start_matches('('));
    let is_counter = counter.is_some_and(|counter| match counter.as_bytes() {
        [letter] => letter.is_ascii_lowercase(),
        numeral => (2..=4).contains(&numeral.len()) && numeral.iter().all(|letter| b"ivx".contains(letter)),
    });
    let is_from_word = line[marker.len()..].starts_with('\t')
        && !rest.contains('\t')
        && (counter.unwrap_or(marker).chars().count() == 1 && !marker.starts_with(['☐', '☑', '☒'])
            || marker.chars().all(|c| c.is_ascii_digit() || c == '.'));
    (is_counter || is_from_word).then_some(rest)
}

fn after_bullet(line: &str) -> Option<&str> {
    // Word pastes its bullets as private-use characters, from its Symbol and Wingdings fonts.
    let is_bullet = |c: char| {
        matches!(c, '\u{f000}'..='\u{f0ff}' | '■'..='◿' | '➔'..='➿' | '①'..='⑳') || "•·‣⁃∙・❖★☆→".contains(c)
    };
    let spaced = || {
        line.strip_prefix(['-', '*', '+', '–', '—', '>']).filter(|rest| rest.starts_with(char::is_whitespace))
    };
    line.strip_prefix(is_bullet).or_else(spaced)
}

/// Splits a paragraph into sentences. Decimal points, initials and abbreviations do not end a sentence.
pub fn sentences(paragraph: &str) -> Vec<&str> {
    let mut sentences = Vec::new();
    let mut start = 0;
    for (at, mark) in paragraph.char_indices().filter(|(_, c)| ".!?。！？".contains(*c)) {
        if at < start {
            continue;
        }
        let rest = paragraph[at..].trim_start_matches(|c| ".!?。！？\"'”’」)）".contains(c));
        let before_space = rest.is_empty() || rest.starts_with(char::is_whitespace);
        let ends = match mark {
            '.' => {
                before_space
                    && !ends_in_abbreviation(&paragraph[start..at])
                    && !rest.trim_start().starts_with(char::is_lowercase)
            }
            '!' | '?' => before_space || rest.starts_with(is_han),
            _ => true,
        };
        if ends {
            let end = paragraph.len() - rest.len();
            sentences.push(paragraph[start..end].trim());
            start = end;
        }
    }
    sentences.push(paragraph[start..].trim());
    sentences.retain(|sentence| sentence.contains(char::is_alphanumeric));
    sentences
}

fn ends_in_abbreviation(text: &str) -> bool {
    let word = text.rsplit(|c: char| c.is_whitespace() || c == '(').next().unwrap_or_default();
    let initial = word.len() == 1 && word.starts_with(char::is_uppercase);
    initial || ABBREVIATIONS.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// Returns a key that is equal for `Xi'an`, `xi an` and `Xī'ān`, and for `北京` and `北京市`.
pub fn city_key(name: &str) -> String {
    let lower = search_key(name.trim());
    let bare = lower
        .strip_suffix('市')
        .filter(|rest| rest.chars().count() > 1)
        .or(lower.strip_suffix(" shi"))
        .unwrap_or(&lower);
    bare.chars().filter(|c| c.is_alphanumeric()).collect()
}

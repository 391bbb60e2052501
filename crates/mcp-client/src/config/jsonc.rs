//! Editors save their settings as JSON with comments and trailing commas.

/// Blanks out a byte order mark, comments and trailing commas. Everything else keeps its line and column.
pub(super) fn to_json(text: &str) -> Vec<u8> {
    let text = text.trim_start_matches('\u{feff}');
    let mut json = text.as_bytes().to_vec();
    let mut comma = None;
    let mut at = 0;
    while at < json.len() {
        let end_of = |mark: &str| text[at + 2..].find(mark).map_or(text.len(), |to| at + 2 + to + mark.len());
        let comment_end = match &json[at..] {
            [b'/', b'/', ..] => Some(end_of("\n")),
            [b'/', b'*', ..] => Some(end_of("*/")),
            _ => None,
        };
        if let Some(end) = comment_end {
            json[at..end].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            at = end;
            continue;
        }
        let byte = json[at];
        if let (b'}' | b']', Some(comma)) = (byte, comma) {
            json[comma] = b' ';
        }
        if !byte.is_ascii_whitespace() {
            comma = (byte == b',').then_some(at);
        }
        at += 1;
        if byte == b'"' {
            while let Some(inner) = json.get(at).filter(|inner| **inner != b'"') {
                at += if *inner == b'\\' { 2 } else { 1 };
            }
            at += 1;
        }
    }
    json
}

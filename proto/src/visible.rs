//! JSON text as a person must see it before approving it. The console, MCP and the command line all show it so.

use std::fmt::Write;

use icu_properties::{
    CodePointMapData, CodePointSetData,
    props::{BidiClass, DefaultIgnorableCodePoint, GeneralCategory, GeneralCategoryGroup},
};

/// A symbol by its category, which fonts draw as a space.
const BLANK_BRAILLE: char = '\u{2800}';

/// The same JSON value, with an escape for each character that is not drawn or that reorders others. A line ends
/// after each string with right-to-left letters, which would otherwise reverse the numbers that follow it.
pub fn visible_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    let mut is_escaped = false;
    let mut line_is_right_to_left = false;
    for (at, c) in json.char_indices() {
        if is_hidden(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(shown, "\\u{unit:04x}");
            }
        } else {
            shown.push(c);
            line_is_right_to_left |= is_right_to_left(c);
        }
        let ends_a_string = c == '"' && !is_escaped;
        if ends_a_string && std::mem::take(&mut line_is_right_to_left) {
            let rest = &json[at + 1..];
            if !(rest.starts_with('\n') || rest.starts_with(",\n")) {
                shown.push('\n');
            }
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    shown
}

fn is_hidden(c: char) -> bool {
    let undrawn = GeneralCategoryGroup::Other.union(GeneralCategoryGroup::Separator);
    !matches!(c, ' ' | '\n')
        && (undrawn.contains(CodePointMapData::<GeneralCategory>::new().get(c))
            || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
            || c == BLANK_BRAILLE)
}

fn is_right_to_left(c: char) -> bool {
    let class = CodePointMapData::<BidiClass>::new().get(c);
    [BidiClass::RightToLeft, BidiClass::ArabicLetter, BidiClass::ArabicNumber].contains(&class)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_seen_is_escaped_and_writing_is_not() {
        let hidden = "\"\u{200f}\u{200b}\u{202e}\u{61c}\u{a0}\u{2028}\u{3164}\u{fe0f}\u{85}\u{e0041}\"";
        assert_eq!(
            visible_json(hidden),
            r#""\u200f\u200b\u202e\u061c\u00a0\u2028\u3164\ufe0f\u0085\udb40\udc41""#
        );
        let writing = "{\n  \"payee\": \"张三 Zoë 🙂 שלום\",\n  \"amount\": 1.10\n}";
        assert_eq!(visible_json(writing), writing);
    }

    #[test]
    fn right_to_left_letters_reverse_no_number_after_their_string() {
        assert_eq!(visible_json(r#"["א\"\\",1,2,"b"]"#), "[\"א\\\"\\\\\"\n,1,2,\"b\"]");
    }
}

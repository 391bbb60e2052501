//! YAML as authors write it, where `{{ input.x }}` needs no quotes.

use serde_json::Value;
use serde_saphyr::UserMessageFormatter;

use super::{Fault, Faults, node::Node};
use crate::text::{clip, decode};

/// Inside `{{ … }}`, each of these is swapped for a noncharacter while the YAML is parsed.
const SYNTAX: [char; 7] = ['{', '}', '[', ']', ',', ':', '#'];
const STAND_INS: [char; 7] =
    ['\u{fdd0}', '\u{fdd1}', '\u{fdd2}', '\u{fdd3}', '\u{fdd4}', '\u{fdd5}', '\u{fdd6}'];

pub(crate) fn read(file: &str, source: &[u8]) -> Result<Value, Fault> {
    parse(file, source).map(|(node, masked)| node.into_value(&masked, &|text| swap(text, STAND_INS, SYNTAX)))
}

/// Gives each fault the line and column of its field, or of the nearest one around it that is written.
pub(crate) fn located(file: &str, source: &[u8], mut faults: Vec<Fault>) -> Faults {
    let top = parse(file, source).ok();
    for fault in &mut faults {
        if let Some(field) = &fault.field {
            let (line, column) = top.as_ref().and_then(|(node, _)| node.find(field)).unwrap_or((1, 1));
            (fault.file, fault.line, fault.column) = (file.into(), Some(line), column.try_into().ok());
        }
    }
    faults.sort_by_key(|fault| (fault.line.is_none(), fault.line, fault.column));
    Faults(faults)
}

/// With the text that its locations refer to.
fn parse(file: &str, source: &[u8]) -> Result<(Node, String), Fault> {
    let not_yaml = |cause: &str, place: Option<serde_saphyr::Location>| {
        let fix = "Save it as UTF-8, indent with spaces, give each key once, and quote text that holds `: ` or starts with `{`.";
        Fault {
            line: place.map(|place| place.line()),
            column: place.and_then(|place| place.column().try_into().ok()),
            ..Fault::in_file(file, format!("is not valid YAML: {}", clip(cause, 300)), fix)
        }
    };
    let text = decode(source)
        .map_err(|why| Fault { line: Some(why.line), ..not_yaml("it is not in UTF-8", None) })?;
    // Without `strict_booleans`, a field named `y` or an option `no` would become a boolean.
    let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true };
    let masked: String = text.split_inclusive('\n').map(mask).collect();
    let node = serde_saphyr::from_str_with_options(&masked, options).map_err(|error| {
        let cause = error.without_snippet().render_with_formatter(&UserMessageFormatter);
        not_yaml(&swap(&cause, STAND_INS, SYNTAX), error.location())
    })?;
    Ok((node, masked))
}

/// Makes each `{{ … }}` in a line plain text to YAML. In double quotes it is that already.
fn mask(mut line: &str) -> String {
    let (mut masked, mut quotes) = (String::with_capacity(line.len()), 0);
    while let Some(start) = line.find("{{") {
        let (before, rest) = line.split_at(start);
        quotes += before.replace("\\\\", "").replace("\\\"", "").matches('"').count();
        let Some(length) = (if quotes % 2 == 1 { Some(2) } else { span(rest) }) else { break };
        masked.extend([before, &swap(&rest[..length], SYNTAX, STAND_INS)]);
        line = &rest[length..];
    }
    masked + line
}

/// The length of the expression that `text` starts with, if it ends on this line.
fn span(text: &str) -> Option<usize> {
    let (mut depth, mut quote) = (0, None);
    for (at, c) in text.char_indices() {
        match (c, quote) {
            ('"' | '\'', None) => quote = Some(c),
            (_, Some(open)) => quote = Some(open).filter(|open| *open != c),
            ('{', _) => depth += 1,
            ('}', _) if depth == 1 => return Some(at + 1).filter(|end| text[..*end].ends_with("}}")),
            ('}', _) => depth -= 1,
            _ => {}
        }
    }
    None
}

fn swap(text: &str, from: [char; 7], to: [char; 7]) -> String {
    text.chars().map(|c| from.iter().position(|one| *one == c).map_or(c, |index| to[index])).collect()
}

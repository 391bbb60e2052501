//! Reads `skill.yaml` and `cases.yaml`, in which `{{ input.x }}` needs no quotes, and finds the line of each
//! diagnostic.

mod fields;
mod node;
mod values;

pub(crate) use fields::Fields;
use node::Node;
use serde_json::Value;
pub(crate) use values::*;

use crate::{
    Diagnostic, Diagnostics,
    text::{clip, decode, parse_yaml},
};

/// Inside `{{ … }}`, each of these characters is swapped for a Unicode noncharacter while the YAML is parsed.
const SYNTAX: [char; 7] = ['{', '}', '[', ']', ',', ':', '#'];
const PLACEHOLDERS: [char; 7] =
    ['\u{fdd0}', '\u{fdd1}', '\u{fdd2}', '\u{fdd3}', '\u{fdd4}', '\u{fdd5}', '\u{fdd6}'];

pub(crate) fn read(file: &str, source: &[u8]) -> Result<Value, Diagnostic> {
    parse(file, source)
        .map(|(node, masked)| node.into_value(&masked, &|text| swap(text, PLACEHOLDERS, SYNTAX)))
}

/// Fails with the diagnostics, each at its line, if there are any.
pub(crate) fn fail_if_any(file: &str, source: &[u8], found: Vec<Diagnostic>) -> Result<(), Diagnostics> {
    if found.is_empty() { Ok(()) } else { Err(locate(file, source, found)) }
}

/// Gives each diagnostic the line and column of its field. For a field that is not written, it uses the nearest
/// parent.
pub(crate) fn locate(file: &str, source: &[u8], mut diagnostics: Vec<Diagnostic>) -> Diagnostics {
    let top = parse(file, source).ok();
    for diagnostic in &mut diagnostics {
        if let Some(field) = &diagnostic.field {
            let (line, column) = top.as_ref().and_then(|(node, _)| node.find(field)).unwrap_or((1, 1));
            (diagnostic.file, diagnostic.line, diagnostic.column) =
                (file.into(), Some(line), column.try_into().ok());
        }
    }
    diagnostics.sort_by_key(|diagnostic| (diagnostic.line.is_none(), diagnostic.line, diagnostic.column));
    Diagnostics(diagnostics)
}

/// Also gives the masked text, to which the locations in the tree refer.
fn parse(file: &str, source: &[u8]) -> Result<(Node, String), Diagnostic> {
    let not_yaml = |cause: &str, place: Option<serde_saphyr::Location>| {
        let fix = "Save it as UTF-8, indent with spaces, give each key once, and quote text that holds `: ` or starts with `{`.";
        Diagnostic {
            line: place.map(|place| place.line()),
            column: place.and_then(|place| place.column().try_into().ok()),
            ..Diagnostic::in_file(file, format!("is not valid YAML: {}", clip(cause, 300)), fix)
        }
    };
    let text = decode(source).map_err(|why| not_yaml("it is not in UTF-8", None).at_line(why.line))?;
    let masked: String = text.split_inclusive('\n').map(mask).collect();
    let node =
        parse_yaml(&masked).map_err(|(why, place)| not_yaml(&swap(&why, PLACEHOLDERS, SYNTAX), place))?;
    Ok((node, masked))
}

/// Turns each `{{ … }}` in a line into plain YAML text. Inside double quotes it is plain text already.
fn mask(mut line: &str) -> String {
    let mut masked = String::with_capacity(line.len());
    let mut quotes = 0;
    while let Some(start) = line.find("{{") {
        let (before, rest) = line.split_at(start);
        quotes += before.replace("\\\\", "").replace("\\\"", "").matches('"').count();
        let Some(length) = (if quotes % 2 == 1 { Some(2) } else { expression_length(rest) }) else { break };
        masked.extend([before, &swap(&rest[..length], SYNTAX, PLACEHOLDERS)]);
        line = &rest[length..];
    }
    masked + line
}

/// The length of the expression that `text` starts with, if it ends on this line.
fn expression_length(text: &str) -> Option<usize> {
    let mut depth = 0;
    let mut quote = None;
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

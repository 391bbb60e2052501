//! Adds a case to the text of `cases.yaml`, and leaves the rest as its author wrote it.

use serde_json::Value;

use super::{CASES_FILE, parse};
use crate::{Diagnostic, Diagnostics, template_text, yaml};

/// `note` becomes a comment, and `expect` is one line of YAML.
pub fn append(
    source: &[u8],
    name: &str,
    note: &str,
    arguments: &str,
    subject: Option<&str>,
    settings_json: Option<&str>,
    expect: &str,
) -> Result<String, Diagnostics> {
    let before = parse(source)?;
    if before.iter().any(|case| case.name == name) {
        let message = format!("has a case named `{name}` already");
        return Err(Diagnostic::in_file(CASES_FILE, message, "Give --name another.").into());
    }
    let text = template_text(source).unwrap_or_default();
    // YAML reads some JSON in its own way. In quotes, the arguments stay as they were sent.
    let survives = yaml::read(CASES_FILE, arguments.as_bytes())
        .is_ok_and(|read| serde_json::from_str::<Value>(arguments).is_ok_and(|sent| sent == read));
    let arguments = if survives { arguments.into() } else { quoted(arguments) };
    let mut entry = vec![
        format!("# {}", note.replace(needs_escaping, " ")),
        format!("- name: {}", quoted(name)),
        "  tier: edge".into(),
        format!("  arguments: {arguments}"),
        format!("  expect: {expect}"),
    ];
    let subject = subject.map(|subject| format!("subject: {}", quoted(subject)));
    let settings = settings_json.map(|json| format!("settings: {}", escaped(json)));
    let given: Vec<String> = subject.into_iter().chain(settings).collect();
    entry.splice(4..4, (!given.is_empty()).then(|| format!("  given: {{{}}}", given.join(", "))));

    let mut lines: Vec<String> = text.trim_end_matches('\n').lines().map(String::from).collect();
    let start = lines.iter().position(|line| line.starts_with("cases:")).unwrap_or_else(|| {
        lines.push("cases:".into());
        lines.len() - 1
    });
    if before.is_empty() {
        lines[start] = "cases:".into();
    }
    let is_a_key = |line: &String| line.starts_with(char::is_alphabetic);
    let end = lines.iter().skip(start + 1).position(is_a_key).map_or(lines.len(), |after| start + 1 + after);
    let indent =
        lines[start..end].iter().find_map(|line| line.find('-').filter(|at| line[..*at].trim().is_empty()));
    lines.splice(end..end, entry.iter().map(|line| format!("{}{line}", " ".repeat(indent.unwrap_or(2)))));
    let ending = if source.contains(&b'\r') { "\r\n" } else { "\n" };
    let longer = lines.join(ending) + ending;
    if parse(longer.as_bytes()).is_ok_and(|after| after.len() == before.len() + 1) {
        return Ok(longer);
    }
    let why = match lines[start].contains('[') {
        true => "has its cases in [ ], to which none can be added",
        false => "has no room for another case",
    };
    Err(Diagnostic::in_file(CASES_FILE, why, format!("Add it yourself:\n{}", entry.join("\n"))).into())
}

/// Whether YAML forbids this character in a text, although JSON allows it.
fn needs_escaping(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn quoted(text: &str) -> String {
    escaped(&Value::from(text).to_string())
}

/// Makes compact JSON fit for YAML.
fn escaped(json: &str) -> String {
    let escape = |c: char| if needs_escaping(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    json.chars().map(escape).collect()
}

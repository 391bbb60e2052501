//! Generates a manifest from the front matter of a `SKILL.md`.
//!
//! Other tools read front matter loosely, so much of it is not valid YAML. Each key is therefore read by itself, and
//! only if Skillet has a use for it.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::INSTRUCTIONS_FILE;
use crate::{Diagnostic, Diagnostics, Manifest, Name, text::decode, yaml};

/// The keys under `metadata` that mean the same as in `skill.yaml`.
const AS_IN_A_MANIFEST: [&str; 5] = ["author", "domain", "examples", "negative_description", "trigger_hint"];

/// The key that marks a skill which a model must not choose by itself.
const MANUAL_ONLY: &str = "disable-model-invocation";

struct Entry {
    line: u64,
    /// The text after the colon, with its continuation lines.
    value: String,
}

/// Gives the text of a `skill.yaml`. That text is part of the package's digest, so the same file must always give the
/// same bytes.
pub(crate) fn manifest_source(content: &[u8], folder_name: &str) -> Result<Vec<u8>, Diagnostics> {
    let text = decode(content).map_err(|why| Diagnostic::not_utf8(INSTRUCTIONS_FILE).at_line(why.line))?;
    let text = text.replace("\r\n", "\n");
    let fix = "Start it with a line `---`, then `name: …` and `description: …`, then `---` again.";
    let (front, _) = split(&text).ok_or_else(|| at_line(1, "has no front matter", fix))?;
    let entries = entries(front, 1)?;
    let read = |key: &str| entries.get(key).map(|entry| entry.read(key)).transpose();

    let description = entries.get("description").map(Entry::prose).transpose()?;
    let written = read("name")?.filter(|name| !name.is_null()).unwrap_or(folder_name.into());
    let folded = written.as_str().and_then(|name| Name::fold(name).or_else(|| Name::fold(folder_name)));
    let name = folded.map_or(written, |name| name.as_str().into());
    let metadata = entries.get("metadata").map(Entry::metadata).transpose()?.unwrap_or_default();
    let version = metadata.get("version").cloned().or(read("version")?);
    let version = version.filter(|version| !version.is_null()).unwrap_or("1".into());

    let mut keys = Map::from_iter([("name".into(), name), ("version".into(), padded(version))]);
    keys.extend(description.map(|text| ("description".into(), text)));
    let copied = |key: &str, from: &str| Some((key.to_owned(), metadata.get(from)?.clone()));
    keys.extend(AS_IN_A_MANIFEST.iter().filter_map(|key| copied(key, key)));
    // The Agent Skills format allows only text under `metadata`, so the examples are its lines.
    if let Some(Value::String(lines)) = keys.get("examples") {
        keys["examples"] = lines.lines().filter(|line| !line.trim().is_empty()).collect();
    }
    let notes =
        Map::from_iter(copied("why", "change_why").into_iter().chain(copied("impact", "change_impact")));
    if !notes.is_empty() {
        keys.insert("change".into(), notes.into());
    }
    if let Some(entry) = entries.get(MANUAL_ONLY).filter(|entry| !entry.value.is_empty()) {
        match entry.read(MANUAL_ONLY)?.to_string().trim_matches('"').to_lowercase().as_str() {
            "true" | "yes" | "on" => drop(keys.insert("routable".into(), false.into())),
            "false" | "no" | "off" | "null" => {}
            _ => {
                let message = format!("`{MANUAL_ONLY}` is unclear");
                return Err(at_line(entry.line, &message, "Use `true` or `false`.").into());
            }
        }
    }
    keys.insert("execution".into(), json!({"instructions": INSTRUCTIONS_FILE}));

    let placed = |found: Diagnostic| {
        let entry = found.field.as_deref().and_then(|field| entries.get(field)).or(entries.get("metadata"));
        Diagnostic { file: INSTRUCTIONS_FILE.into(), line: entry.map(|entry| entry.line), ..found }
    };
    Manifest::from_json(keys.clone())
        .map_err(|diagnostics| Diagnostics(diagnostics.0.into_iter().map(placed).collect()))?;
    Ok(format!("{:#}\n", Value::Object(keys)).into_bytes())
}

/// Splits the file into everything before the closing `---`, and the body after it.
pub(super) fn split(text: &str) -> Option<(&str, &str)> {
    let mut end = 0;
    let lines = text.split_inclusive('\n').map(|line| {
        end += line.len();
        (line.trim_end(), end - line.len(), end)
    });
    let mut lines = lines.filter(|(line, ..)| !line.is_empty());
    lines.next().filter(|(line, ..)| *line == "---")?;
    lines.find(|(line, ..)| *line == "---").map(|(_, start, end)| (&text[..start], &text[end..]))
}

fn entries(front: &str, first_line: u64) -> Result<BTreeMap<&str, Entry>, Diagnostic> {
    let mut entries = BTreeMap::new();
    let mut open = "";
    for (line, text) in (first_line..).zip(front.lines()).filter(|(_, text)| !text.starts_with('#')) {
        let is_key = |key: &str| {
            key.starts_with(|c: char| c.is_ascii_alphabetic())
                && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let keyed = text.split_once([':', '：']).map(|(key, value)| (key.trim_end(), value));
        match keyed.filter(|(key, value)| is_key(key) && !value.starts_with("//")) {
            Some((key, value)) => {
                if entries.insert(key, Entry { line, value: value.trim().into() }).is_some() {
                    return Err(at_line(line, &format!("gives `{key}` twice"), "Keep one."));
                }
                open = key;
            }
            None => entries.get_mut(open).into_iter().for_each(|entry| entry.value.extend(["\n", text])),
        }
    }
    Ok(entries)
}

impl Entry {
    fn read(&self, key: &str) -> Result<Value, Diagnostic> {
        let written = format!("{key}: {}\n", self.value);
        let source: String = written.split_inclusive('\n').map(keep_version_as_text).collect();
        let moved = |found: Diagnostic| Diagnostic {
            line: found.line.map(|line| self.line + line.saturating_sub(1)),
            ..found
        };
        Ok(yaml::read(INSTRUCTIONS_FILE, source.as_bytes()).map_err(moved)?[key].take())
    }

    /// Reads each key under `metadata` by itself, and drops those with no value.
    fn metadata(&self) -> Result<Map<String, Value>, Diagnostic> {
        let mut keys = Map::new();
        if self.value.trim_start().starts_with('{') {
            keys = self.read("metadata")?.as_object().cloned().unwrap_or_default();
        } else {
            let first = self.value.lines().skip(1).find(|line| !line.trim().is_empty()).unwrap_or_default();
            let indent = &first[..first.len() - first.trim_start().len()];
            let lines = self.value.lines().map(|line| line.strip_prefix(indent).unwrap_or(line)).join("\n");
            for (key, entry) in entries(&lines, self.line)? {
                let as_yaml = entry.read(key);
                let value = match key {
                    "version" => as_yaml?,
                    _ => as_yaml.ok().filter(Value::is_array).or(entry.prose().ok()).unwrap_or_default(),
                };
                keys.insert(key.into(), value);
            }
        }
        keys.retain(|_, value| !value.is_null() && value != "");
        Ok(keys)
    }

    /// Reads the value as text. Unless it is quoted or a block scalar, any `: ` or ` #` in it is part of the text.
    fn prose(&self) -> Result<Value, Diagnostic> {
        let as_written = || self.value.split_whitespace().join(" ").into();
        match self.value.trim_start().chars().next() {
            Some('|' | '>') => self.read("description"),
            Some('"' | '\'') => {
                Ok(self.read("description").ok().filter(Value::is_string).unwrap_or_else(as_written))
            }
            _ => Ok(as_written()),
        }
    }
}

/// Quotes a version, since YAML would read 1.10 as 1.1.
fn keep_version_as_text(line: &str) -> String {
    let Some((before, after)) = line.split_once("version:") else { return line.into() };
    let after = after.trim_start_matches(' ');
    let (number, rest) = after.split_at(after.find([' ', '\n', ',', '}']).unwrap_or(after.len()));
    let is_key = before.trim().is_empty()
        || (before.starts_with("metadata:") && before.trim_end().ends_with(['{', ',']));
    match is_key && number.starts_with(|c: char| c.is_ascii_digit()) {
        true => format!("{before}version: {}{rest}", Value::from(number)),
        false => line.into(),
    }
}

/// Normalises a version such as `v1.02-beta` to `1.2.0-beta`. Anything else is left for the manifest's reader to
/// refuse.
fn padded(version: Value) -> Value {
    let written = version.as_str().unwrap_or_default().trim().trim_start_matches('v');
    let (core, rest) = written.split_at(written.find(['-', '+']).unwrap_or(written.len()));
    match core.split('.').map(str::parse).collect::<Result<Vec<u64>, _>>().as_deref() {
        Ok([major]) => format!("{major}.0.0{rest}").into(),
        Ok([major, minor]) => format!("{major}.{minor}.0{rest}").into(),
        Ok([major, minor, patch]) => format!("{major}.{minor}.{patch}{rest}").into(),
        _ => version,
    }
}

fn at_line(line: u64, message: &str, fix: &str) -> Diagnostic {
    Diagnostic::in_file(INSTRUCTIONS_FILE, message, fix).at_line(line)
}

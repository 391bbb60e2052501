//! Folders in the Agent Skills format: `SKILL.md`, and the resource files beside it.

mod front_matter;
mod leaks;
mod listing;
#[cfg(test)]
mod properties;
mod resources;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use bytes::Bytes;
pub(crate) use front_matter::manifest_source;
pub use listing::is_clutter;
pub(crate) use resources::{check, read_all};
use serde_json::{Value, json};

use crate::{
    Code, MANIFEST_FILE, Manifest, Problem, Retry, Schema, template_text,
    text::{clip, nearest},
};

pub const INSTRUCTIONS_FILE: &str = "SKILL.md";

pub(crate) const SUMMARY: &str = "The text of {{ output.file }}.";

pub(crate) fn input_schema() -> Schema {
    let about = "Leave it out to get the skill's instructions. Then, one of the resources that they list.";
    Schema::new(
        json!({"type": "object", "properties": {"file": {"type": "string", "description": about, "maxLength": 255}}}),
    )
}

/// Of a package's files, those that a caller may read: none, unless one of them is `SKILL.md`.
pub fn readable<'a, File>(manifest: &Manifest, files: &'a BTreeMap<String, File>) -> Vec<&'a str> {
    let components = manifest.components();
    let paths = files.keys().map(String::as_str).filter(|_| files.contains_key(INSTRUCTIONS_FILE));
    paths.filter(|path| *path != MANIFEST_FILE && !components.contains(path)).collect()
}

/// The one of `readable` that `wanted` means, written as a link in the instructions would have it.
pub fn find<'a>(readable: &[&'a str], wanted: &str) -> Result<&'a str, Problem> {
    let path = Some(wanted.trim().trim_start_matches("./"))
        .filter(|path| !path.is_empty())
        .unwrap_or(INSTRUCTIONS_FILE);
    readable.iter().copied().find(|known| *known == path).ok_or_else(|| {
        let fix = match nearest(path, readable.iter().copied()).first() {
            _ if readable.is_empty() => "It has no instructions. Go by its description.".into(),
            Some(near) => format!("Did you mean `{near}`?"),
            None => "Name one of the resources that come with its instructions.".into(),
        };
        Problem::new(
            Code::RESOURCE_NOT_FOUND,
            format!("The skill has no file `{}`.", clip(path, 255)),
            fix,
            Retry::NewId,
        )
    })
}

/// The output of a call to a skill that only has instructions.
pub fn output(readable: &BTreeMap<String, Bytes>, arguments: &Value) -> Result<Value, Problem> {
    let paths: Vec<&str> = readable.keys().map(String::as_str).collect();
    let path = find(&paths, arguments["file"].as_str().unwrap_or_default())?;
    let text = template_text(&readable[path]).ok_or_else(|| not_text(path))?;
    if path != INSTRUCTIONS_FILE {
        return Ok(json!({"file": path, "text": text}));
    }
    let body = front_matter::split(&text).map_or(text.as_str(), |(_, body)| body);
    let resources: Vec<&str> = paths.into_iter().filter(|other| *other != path).collect();
    Ok(json!({"file": path, "instructions": body.trim(), "resources": resources}))
}

pub fn not_text(path: &str) -> Problem {
    let fix = "Go on without it. A program can fetch its bytes with ReadResource.";
    Problem::new(Code::PARAM_INVALID, format!("`{path}` is not text in UTF-8."), fix, Retry::Never)
}
